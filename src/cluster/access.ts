import { isIPv6 } from 'node:net';
import type { KubernetesSpec } from '../spec/kubernetes.js';
import { isRecord, listAt, textAt, valueAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import type { Operation } from '../support/operation.js';
import { type Endpoint, resolveEndpoint } from './endpoint.js';
import { type Choice, chooseFromKubeconfig } from './kubeconfig.js';
import { type Login, resolveLogin } from './login.js';

/** Everything needed to send a request. */
export interface ServerAccess {
  readonly endpoint: Endpoint;
  readonly login: Login;
  readonly impersonation: Readonly<Record<string, string[]>>;
  /** Who we are to the server, for messages. */
  readonly identity: string;
}

/** Combines the spec with its kubeconfig files. It reads files, but runs nothing and sends nothing. */
export async function resolveAccess(spec: KubernetesSpec, operation: Operation): Promise<ServerAccess> {
  const choice = (await chooseFromKubeconfig(spec)) ?? serviceAccount(spec) ?? {};
  const endpoint = await resolveEndpoint(spec, choice);
  const login = await resolveLogin(spec, choice, endpoint, operation);
  const impersonation = impersonationHeaders(spec.impersonate, choice.user?.settings);
  const [actingAs] = impersonation['impersonate-user'] ?? [];
  return { endpoint, login, impersonation, identity: `${login.description}${actingAs ? `, as "${actingAs}"` : ''}` };
}

function serviceAccount(spec: KubernetesSpec): Choice | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  // A named context means another cluster than the one that we run in.
  if (!spec.inCluster || !host || spec.host || spec.configContext || spec.configContextCluster) return undefined;
  const entry = { name: 'in-cluster service account', file: '/var/run/secrets/kubernetes.io/serviceaccount/token' };
  const server = `https://${isIPv6(host) ? `[${host}]` : host}:${port}`;
  return {
    cluster: { ...entry, settings: { server, 'certificate-authority': 'ca.crt' } },
    user: { ...entry, settings: { tokenFile: 'token' } },
  };
}

function impersonationHeaders(inline: KubernetesSpec['impersonate'], user: unknown): Record<string, string[]> {
  const extraInFile = valueAt(user, 'as-user-extra');
  const extra = { ...(isRecord(extraInFile) ? extraInFile : {}), ...inline?.extra };
  const candidates: [string, readonly unknown[]][] = [
    ['user', [inline?.user || textAt(user, 'as')]],
    ['uid', [inline?.uid || textAt(user, 'as-uid')]],
    ['group', inline?.groups?.length ? inline.groups : listAt(user, 'as-groups')],
    ...Object.keys(extra).map((key): [string, readonly unknown[]] => [`extra-${escapeKey(key)}`, listAt(extra, key)]),
  ];
  const headers = Object.fromEntries(
    candidates
      .map(([name, values]) => [`impersonate-${name}`, values.filter(Boolean).map(String)] as const)
      .filter(([, values]) => values.length > 0),
  );
  const refuse = (summary: string, remedy: string): never => {
    throw new FluxstrapError('invalid-input', { summary, remedy, field: 'kubernetes.impersonate' });
  };
  if (Object.keys(headers).length > 0 && !headers['impersonate-user']) {
    refuse('Acting as a group, UID or extra attribute needs a user', 'Set `kubernetes.impersonate.user` too.');
  }
  if (Object.values(headers).some((values) => /\p{Cc}/u.test(values.join()))) {
    refuse('The identity to act as holds a line break or control character', 'Remove it.');
  }
  return headers;
}

function escapeKey(key: string): string {
  return encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
}
