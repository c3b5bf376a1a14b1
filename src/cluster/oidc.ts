import { createAgent } from '../support/agent.js';
import { numberAt, textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { describeFault, sendHttp } from '../support/http.js';
import { parseJson } from '../support/json.js';
import type { Operation } from '../support/operation.js';
import { basic, bearer, type Credential, type CredentialSource, cached, isSame } from './credential.js';
import { readBody } from './http.js';
import { type Entry, pemIn } from './kubeconfig.js';
import { providerOf, type Tokens, tokensOf, withTokenStore } from './oidc-store.js';

/** A token about to expire might do so on its way to the server. */
const expiryMargin = 10_000;
const idleTimeoutMs = 30_000;
const maxBytes = 1024 * 1024;

/** Credentials from a kubeconfig's `auth-provider: oidc`, refreshed and saved as kubectl does. */
export function oidcCredentials(user: Entry, operation: Operation): CredentialSource {
  const provider = providerOf(user);
  let tokens = tokensOf(user);
  let lastSeenInFile = tokens;

  return cached(async (rejected) => {
    const usable = (): Credential | undefined => {
      const credential = tokens.id ? credentialOf(tokens.id, user) : undefined;
      const spent =
        (credential?.expires ?? 0) <= Date.now() || (rejected && credential && isSame(credential, rejected));
      return spent ? undefined : credential;
    };
    return (
      usable() ??
      withTokenStore(user, operation, async (store) => {
        // Someone else may have used the refresh token meanwhile, and it may be good for one use only.
        const stored = await store.read();
        if (stored && (stored.id !== lastSeenInFile.id || stored.refresh !== lastSeenInFile.refresh)) {
          tokens = lastSeenInFile = stored;
        }
        const current = usable();
        if (current) return current;
        const fresh = await refresh(provider, tokens.refresh, operation.signal);
        tokens = fresh;
        if (await store.write(fresh)) lastSeenInFile = fresh;
        return credentialOf(fresh.id, user);
      })
    );
  });
}

function credentialOf(idToken: string, user: Entry): Credential {
  const claims = parseJson(Buffer.from(idToken.split('.')[1] ?? '', 'base64url'));
  return { authorization: bearer(idToken, user.file), expires: (numberAt(claims, 'exp') ?? 0) * 1000 - expiryMargin };
}

async function refresh(provider: Entry, refreshToken: string, signal: AbortSignal): Promise<Tokens> {
  const [issuer = '', id = '', secret = ''] = ['idp-issuer-url', 'client-id', 'client-secret'].map((key) =>
    textAt(provider.settings, key),
  );
  const ca = await pemIn(provider, 'idp-certificate-authority');
  const ask = async (address: string, form?: Record<string, string>, authorization?: string): Promise<unknown> => {
    const url = new URL(address);
    const reply = await sendHttp(url, {
      method: form ? 'POST' : 'GET',
      headers: { authorization, 'content-type': form && 'application/x-www-form-urlencoded' },
      body: form && new URLSearchParams(form).toString(),
      agent: createAgent(url, { signal, tls: { ca } }),
      signal,
      idleTimeoutMs,
    });
    return parseJson(await readBody(reply, maxBytes)) ?? { error: `HTTP ${reply.status}` };
  };

  try {
    if (!refreshToken || !issuer) throw new Error('The kubeconfig has no refresh-token, or no idp-issuer-url.');
    const discovery = await ask(`${issuer.replace(/\/$/, '')}/.well-known/openid-configuration`);
    const address = textAt(discovery, 'token_endpoint');
    if (!address || (issuer.startsWith('https:') && !address.startsWith('https:'))) {
      throw new Error(`${issuer} names no token endpoint, or one without https.`);
    }
    // Issuers differ in where they want the client's login, and many do not say.
    const grant = { grant_type: 'refresh_token', refresh_token: refreshToken };
    let reply = await ask(address, grant, basic(encodeURIComponent(id), encodeURIComponent(secret)));
    if (textAt(reply, 'error')) {
      const second = await ask(address, { ...grant, client_id: id, ...(secret && { client_secret: secret }) });
      // If the issuer accepted the first form of client login, its error is the real cause.
      if (textAt(second, 'error') !== 'invalid_client') reply = second;
    }
    const idToken = textAt(reply, 'id_token');
    if (idToken) return { id: idToken, refresh: textAt(reply, 'refresh_token') || refreshToken };
    const words = [textAt(reply, 'error') ?? 'no id_token', textAt(reply, 'error_description')].filter(Boolean);
    const masked = words.join(': ').replaceAll(refreshToken, '***');
    throw new Error(`${issuer} answered: ${secret ? masked.replaceAll(secret, '***') : masked}`);
  } catch (error) {
    signal.throwIfAborted();
    throw new FluxstrapError('cluster-login', {
      summary: `The OIDC token of "${provider.name}" in ${provider.file} is spent and could not be renewed`,
      detail: describeFault(error),
      remedy: 'Log in to the identity provider again, to put new tokens in the kubeconfig.',
    });
  }
}
