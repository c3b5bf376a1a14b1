import { sign } from 'node:crypto';
import { once } from 'node:events';
import { request } from 'node:https';
import { json } from 'node:stream/consumers';
import { Failure } from './flux-object.js';

type Secret = Readonly<Record<string, string>>;

/** The Secret with the login that the source's provider makes of it. */
export async function providerLogin(provider: string | undefined, secret: Secret, url: string): Promise<Secret> {
  const refuse = (message: string): Failure => new Failure('InvalidProviderConfiguration', message);
  const { githubAppID: appId, githubAppInstallationID: givenId, githubAppInstallationOwner: owner } = secret;
  if (provider !== 'github') {
    if (appId) throw refuse('the Secret holds a GitHub App, but the provider is not github');
    return secret;
  }
  if (!appId || !givenId === !owner) throw refuse("the Secret needs an App, and its installation's ID or owner");
  const name = /([^/]+?)(\.git)?$/.exec(url)?.[1];
  const id = givenId ?? (await askAsApp(secret, 'GET', `/repos/${owner}/${name}/installation`)).id;
  const { token = '' } = await askAsApp(secret, 'POST', `/app/installations/${id}/access_tokens`);
  return { ...secret, username: 'x-access-token', password: token };
}

async function askAsApp(secret: Secret, method: string, path: string): Promise<Secret> {
  const { githubAppBaseURL: base = '', githubAppID: iss, githubAppPrivateKey: key = '', 'ca.crt': ca } = secret;
  if (!base.startsWith('https://127.0.0.1:')) throw new Error('the stand-in reaches only loopback');
  const now = Math.floor(Date.now() / 1000);
  const encode = (part: object): string => Buffer.from(JSON.stringify(part)).toString('base64url');
  const claims = `${encode({ alg: 'RS256' })}.${encode({ iss, iat: now - 30, exp: now + 120 })}`;
  const authorization = `Bearer ${claims}.${sign('sha256', Buffer.from(claims), key).toString('base64url')}`;
  const headers = { authorization, 'user-agent': 'stand-in' };
  const [response] = await once(request(base + path, { method, ca, headers, agent: false }).end(), 'response');
  const reply = (await json(response)) as Secret;
  if (response.statusCode >= 300) throw new Failure('AuthenticationFailed', reply.message ?? '');
  return reply;
}
