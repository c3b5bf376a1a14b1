import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { type Authority, createAuthority } from './certificates.js';
import type { Connection } from './kube-api.js';

/** Each party has a user of its own, so that the audit log tells them apart. */
const groupOfUser = {
  admin: 'system:masters',
  nobody: 'nobodies',
  lab: 'system:masters',
  'stand-in': 'system:masters',
  'system:kube-controller-manager': 'system:masters',
};

type User = keyof typeof groupOfUser;

export interface Credentials {
  readonly authority: Authority;
  /** The flags that give kube-apiserver its certificates, keys and users. */
  readonly serverFlags: readonly string[];
  connection(user: User): Connection;
  /** The path of that user's kubeconfig, whose one context is `lab`. */
  kubeconfig(user: User): string;
}

export async function writeCredentials(dir: string, url: string): Promise<Credentials> {
  const authority = createAuthority();
  const secret = randomUUID();
  const users = Object.keys(groupOfUser) as User[];
  const connection = (user: User): Connection => ({ url, ca: authority.ca, token: `${users.indexOf(user)}-${secret}` });
  const kubeconfig = (user: User): string => join(dir, `${user.replace('system:', '')}.kubeconfig`);
  for (const user of users) await writeFile(kubeconfig(user), kubeconfigFor(user, connection(user)), { mode: 0o600 });

  const serving = authority.serverCertificate();
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const signingKey = privateKey.export({ type: 'sec1', format: 'pem' });
  const files = {
    'client-ca-file': authority.ca,
    'tls-cert-file': serving.cert,
    'tls-private-key-file': serving.key,
    'service-account-key-file': signingKey,
    'service-account-signing-key-file': signingKey,
    'token-auth-file': users.map((user) => `${connection(user).token},${user},${user},${groupOfUser[user]}\n`).join(''),
  };
  for (const [flag, content] of Object.entries(files)) await writeFile(join(dir, flag), content, { mode: 0o600 });
  const serverFlags = Object.keys(files).map((flag) => `--${flag}=${join(dir, flag)}`);
  return { authority, serverFlags, connection, kubeconfig };
}

export function kubeconfigFor(user: string, { url, ca, token }: Connection): string {
  const cluster = { server: url, 'certificate-authority-data': Buffer.from(ca).toString('base64') };
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'lab', cluster }],
    users: [{ name: user, user: { token } }],
    contexts: [{ name: 'lab', context: { cluster: 'lab', user } }],
    'current-context': 'lab',
  };
  return dump(config, { lineWidth: -1 });
}
