import { existsSync } from 'node:fs';
import { positiveDuration } from '../../spec/checks.js';
import { type RawOptions, setOption } from '../../spec/field.js';
import { parseDuration } from '../../support/duration.js';
import { invalidInput } from '../../support/errors.js';
import type { RunControls } from '../../support/operation.js';
import { localPath, pathsIn } from '../../support/text-file.js';
import { type Flag, type Flags, type FlagValues, type Invocation, option } from '../command.js';
import { optionsFrom, splitPair } from './options.js';

const defaultTimeout = '5m';
const kube = (name: string, extra?: Partial<Flag>): Flag => option(`kubernetes.${name}`, extra);

/** The flags of every command that talks to a cluster. */
export const clusterFlags: Flags = {
  namespace: option('namespace', {
    short: 'n',
    doc: "Flux's namespace; else FLUX_SYSTEM_NAMESPACE.",
  }),
  timeout: { type: 'string', default: defaultTimeout, doc: 'The deadline for the whole run.' },
  verbose: { type: 'bool', doc: 'Print each request and retry.' },
  kubeconfig: kube('configPath', { doc: 'The kubeconfig file; else KUBECONFIG, else ~/.kube/config.' }),
  context: kube('configContext'),
  cluster: kube('configContextCluster'),
  user: kube('configContextAuthInfo'),
  server: kube('host'),
  token: kube('token'),
  'certificate-authority': kube('clusterCaCertificate', { isFile: true }),
  'client-certificate': kube('clientCertificate', { isFile: true }),
  'client-key': kube('clientKey', { isFile: true }),
  'insecure-skip-tls-verify': kube('insecure'),
  'tls-server-name': kube('tlsServerName'),
  as: kube('impersonate.user'),
  'as-group': kube('impersonate.groups', { type: 'repeated' }),
  'as-uid': kube('impersonate.uid'),
  'as-user-extra': kube('impersonate.extra', {
    type: 'repeated',
    isManual: true,
    doc: 'A key=value attribute of the user to act as.',
  }),
  'disable-compression': kube('disableCompression'),
  'kube-api-qps': kube('qps'),
  'kube-api-burst': kube('burst'),
};

/** Like `optionsFrom`, with kubectl's and flux's defaults for the flags that are not given. */
export async function clusterOptionsFrom(flags: Flags, values: FlagValues): Promise<RawOptions> {
  const options = await optionsFrom(flags, values);
  options.namespace ??= process.env.FLUX_SYSTEM_NAMESPACE;
  if (!values.kubeconfig) setOption(options, 'kubernetes.configPaths', defaultKubeconfigs());
  setOption(options, 'kubernetes.inCluster', true);
  setOption(options, 'kubernetes.impersonate.extra', userExtras(values['as-user-extra']));
  return options;
}

export function controlsFrom({ flags, terminal, signal }: Invocation): RunControls {
  const timeout = String(flags.timeout ?? defaultTimeout);
  const complaint = positiveDuration(timeout);
  if (complaint) throw invalidInput(`--timeout ${complaint}`);
  return { timeout: parseDuration(timeout) ?? 0, signal, onProgress: (event) => terminal.show(event) };
}

export function defaultKubeconfigs(): string[] | undefined {
  if (process.env.KUBECONFIG) return pathsIn(process.env.KUBECONFIG);
  const path = localPath('~/.kube/config');
  return existsSync(path) ? [path] : undefined;
}

function userExtras(pairs: FlagValues[string]): Record<string, string[]> | undefined {
  if (!Array.isArray(pairs)) return undefined;
  const extras = new Map<string, string[]>();
  for (const pair of pairs) {
    const { name, text } = splitPair('as-user-extra', 'key=value', pair);
    extras.set(name, [...(extras.get(name) ?? []), text]);
  }
  return Object.fromEntries(extras);
}
