import { basename } from 'node:path';
import { listAt, textAt, valueAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { runProgram } from '../support/program.js';
import { tryParseYaml } from '../support/yaml.js';
import { bearer, type Credential, type CredentialSource, cached } from './credential.js';
import type { Endpoint } from './endpoint.js';
import { type Entry, pathIn } from './kubeconfig.js';

export interface ExecPlugin {
  readonly apiVersion: string;
  readonly command: string;
  readonly args?: readonly string[] | undefined;
  readonly env?: Readonly<Record<string, string>> | undefined;
  readonly provideClusterInfo?: boolean;
  readonly installHint?: string | undefined;
}

const apiVersions = ['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1'];
const maxStderrLength = 4000;

/** Credentials from a program that speaks Kubernetes' ExecCredential protocol. */
export function execCredentials(
  plugin: ExecPlugin,
  endpoint: Endpoint,
  cluster: Entry | undefined,
  signal: AbortSignal,
): CredentialSource {
  const { apiVersion, command, args = [] } = plugin;
  if (!apiVersions.includes(apiVersion)) {
    throw failure(plugin, `has the apiVersion "${apiVersion}"`, `Use ${apiVersions.join(' or ')}.`);
  }
  const spec = { interactive: false, cluster: plugin.provideClusterInfo ? clusterInfo(endpoint, cluster) : undefined };
  const info = JSON.stringify({ apiVersion, kind: 'ExecCredential', spec });

  return cached(async () => {
    const env = { ...process.env, ...plugin.env, KUBERNETES_EXEC_INFO: info };
    const options = { env, signal, sparesHelpers: true };
    const { status, stdout, stderr } = await runProgram(command, args, options).catch((error: unknown) => {
      if (!(error instanceof FluxstrapError) || error.code !== 'missing-program') throw error;
      throw failure(plugin, 'could not be run', plugin.installHint || error.remedy, error.detail ?? error.summary);
    });
    const complaint = stderr.trim().slice(-maxStderrLength);
    const credential = status === 0 ? readCredential(stdout, plugin) : undefined;
    if (credential) return credential;
    const problem = status === 0 ? `printed no ${apiVersion} ExecCredential` : `failed with status ${status}`;
    throw failure(plugin, problem, 'Run it by hand, logging in if it asks, then try again.', complaint);
  });
}

export function pluginIn(user: Entry): ExecPlugin | undefined {
  const exec = valueAt(user.settings, 'exec');
  if (!exec) return undefined;
  const command = textAt(exec, 'command');
  if (!command) {
    throw new FluxstrapError('invalid-input', {
      summary: `The exec plugin of "${user.name}" in ${user.file} has no command`,
      remedy: 'Correct the kubeconfig.',
    });
  }
  return {
    apiVersion: textAt(exec, 'apiVersion') ?? '',
    // A bare name is looked up on PATH.
    command: basename(command) === command ? command : pathIn(user, command),
    args: listAt(exec, 'args').map(String),
    env: Object.fromEntries(
      listAt(exec, 'env').map((item) => [textAt(item, 'name') ?? '', String(valueAt(item, 'value') ?? '')]),
    ),
    provideClusterInfo: valueAt(exec, 'provideClusterInfo') === true,
    installHint: textAt(exec, 'installHint'),
  };
}

function clusterInfo(endpoint: Endpoint, cluster: Entry | undefined): object {
  const extension = listAt(cluster?.settings, 'extensions').find(
    (item) => textAt(item, 'name') === 'client.authentication.k8s.io/exec',
  );
  return {
    server: endpoint.server,
    'tls-server-name': endpoint.serverName,
    'insecure-skip-tls-verify': endpoint.insecure || undefined,
    'certificate-authority-data': endpoint.ca && Buffer.from(endpoint.ca).toString('base64'),
    'proxy-url': endpoint.proxyUrl,
    'disable-compression': !endpoint.compression || undefined,
    config: valueAt(extension, 'extension'),
  };
}

function readCredential(output: Buffer, plugin: ExecPlugin): Credential | undefined {
  // Plugins print JSON as a rule, but YAML is allowed.
  const reply = tryParseYaml(output.toString())?.[0];
  const [token, cert, key, expiry] = ['token', 'clientCertificateData', 'clientKeyData', 'expirationTimestamp'].map(
    (field) => textAt(reply, 'status', field) || undefined,
  );
  if (textAt(reply, 'apiVersion') !== plugin.apiVersion || !(token || cert)) return undefined;
  const authorization = token && bearer(token, `the exec plugin ${plugin.command}`);
  return { authorization, cert, key, expires: Date.parse(expiry ?? '') || undefined };
}

function failure({ command }: ExecPlugin, problem: string, remedy?: string, detail?: string): FluxstrapError {
  return new FluxstrapError('cluster-login', { summary: `The exec plugin ${command} ${problem}`, detail, remedy });
}
