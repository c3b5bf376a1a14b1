import { createPrivateKey, type KeyObject, sign } from 'node:crypto';
import { invalidOption } from '../spec/problems.js';
import { numberAt, textAt } from '../support/data.js';
import type { Operation } from '../support/operation.js';
import { type HostAccess, openProject, route } from './project.js';

export interface GithubApp extends Omit<HostAccess, 'type' | 'token'> {
  readonly appId: string;
  /** If unset, it is looked up from the repository. */
  readonly installationId?: string | undefined;
  readonly privateKey: string;
}

export interface InstallationToken {
  readonly token: string;
  /** In milliseconds since 1970. */
  readonly expiresAt: number;
}

const field = 'git.githubApp';

/** A token that reaches the one repository, with the App's permissions, for about an hour. */
export async function mintInstallationToken(app: GithubApp, operation: Operation): Promise<InstallationToken> {
  const { appId, repository } = app;
  const { api, name, path: project } = openProject({ ...app, type: 'github', token: signedJwt(app) }, operation);
  const action = {
    doing: `log in as the App ${appId} for ${repository}`,
    field,
    remedy: `Check that the IDs and the key in \`${field}\` are one App's, that it is installed on the repository, and that this machine's clock is right.`,
  };
  const lookUp = async (): Promise<string> => {
    const installation = await api.send(action, 'GET', `${project}/installation`);
    return String(api.expect(action, numberAt(installation, 'id')));
  };

  const installationId = app.installationId ?? (await lookUp());
  const path = route`/app/installations/${installationId}/access_tokens`;
  const minted = await api.send(action, 'POST', path, { repositories: [name] });
  return {
    token: api.expect(action, textAt(minted, 'token')),
    expiresAt: api.expect(action, Date.parse(textAt(minted, 'expires_at') ?? '') || undefined),
  };
}

/** GitHub takes a JWT that lasts ten minutes at most. A minute at each end allows for clock skew. */
function signedJwt({ appId, privateKey }: GithubApp): string {
  const now = Math.floor(Date.now() / 1000);
  const content = [
    { alg: 'RS256', typ: 'JWT' },
    { iat: now - 60, exp: now + 540, iss: appId },
  ]
    .map((part) => Buffer.from(JSON.stringify(part)).toString('base64url'))
    .join('.');
  return `${content}.${sign('sha256', Buffer.from(content), rsaKey(privateKey)).toString('base64url')}`;
}

function rsaKey(text: string): KeyObject {
  try {
    const key = createPrivateKey({ key: text, passphrase: '' });
    if (key.asymmetricKeyType === 'rsa') return key;
  } catch {
    // OpenSSL's message for a bad key is not helpful.
  }
  const remedy = "Use the PEM file from the App's settings on GitHub.";
  throw invalidOption(`${field}.privateKey`, 'is not an unencrypted RSA private key', remedy);
}
