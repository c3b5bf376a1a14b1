import { textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { isUntrustedCertificate } from '../support/http-faults.js';
import { parseJson } from '../support/json.js';
import type { Operation } from '../support/operation.js';
import { type Challenge, findLogin, parseChallenge } from './login.js';
import { type ArtifactSource, parseAddress } from './source.js';
import {
  createTransport,
  describeReply,
  linkedUrl,
  pullFailure,
  type Reply,
  type Request,
  type Send,
} from './transport.js';

/** One repository of a registry. */
export interface Registry {
  readonly source: ArtifactSource;
  /** `path` is relative to the repository, or a whole URL. Undefined for a 404; any other refusal throws. */
  get(path: string, request: Pick<Request, 'accept' | 'maxBytes'>): Promise<Reply | undefined>;
}

const maxBytes = 1024 * 1024;

export async function openRegistry(source: ArtifactSource, operation: Operation): Promise<Registry> {
  const address = parseAddress(source.url);
  const login = findLogin(source.dockerConfig, address);
  const send = createTransport(source, operation);
  const { root, greeting } = await greet(source, address.host, send);

  const refusal = (reply: Reply): FluxstrapError => {
    if (reply.status !== 401 && reply.status !== 403) return pullFailure(source, describeReply(reply));
    return new FluxstrapError('registry-login', {
      summary: login ? `The login for ${source.url} was refused` : `${source.url} needs a login`,
      detail: describeReply(reply),
      remedy: `Give the source a login for ${address.host} that may pull ${address.repository}, and check that name.`,
    });
  };

  const answer = async ({ scheme, parameters }: Challenge): Promise<string | undefined> => {
    if (login?.registryToken) return `Bearer ${login.registryToken}`;
    if (scheme === 'basic') return login?.basic;
    const realm = linkedUrl(source, root, parameters.get('realm'));
    const service = parameters.get('service') ?? '';
    // A registry that maps names, as a mirror does, says in its challenge which scope it needs.
    const scopes = [...new Set([parameters.get('scope') || [], `repository:${address.repository}:pull`].flat())];
    let reply: Reply | undefined;
    if (login?.identityToken) {
      const grant = { client_id: 'fluxstrap', grant_type: 'refresh_token', refresh_token: login.identityToken };
      reply = await send(realm, {
        form: new URLSearchParams({ service, scope: scopes.join(' '), ...grant }),
        maxBytes,
      });
    }
    if (!reply || reply.status === 404) {
      realm.searchParams.set('service', service);
      for (const scope of scopes) realm.searchParams.append('scope', scope);
      reply = await send(realm, { authorization: login?.basic, maxBytes });
    }
    if (reply.status !== 200) throw refusal(reply);
    const granted = parseJson(reply.body);
    const token = textAt(granted, 'access_token') || textAt(granted, 'token');
    if (!token) throw pullFailure(source, `${realm.origin} gave no token.`);
    return `Bearer ${token}`;
  };

  let authorization: string | undefined;
  /** Blob storage may ask for a login too, and gets none. */
  const logIn = async ({ url, status, headers }: Reply): Promise<boolean> => {
    const challenge = status === 401 && url.origin === root.origin && parseChallenge(headers['www-authenticate']);
    if (!challenge) return false;
    const before = authorization;
    authorization = await answer(challenge);
    return authorization !== before;
  };
  await logIn(greeting);

  return {
    source,
    async get(path, request) {
      const url = new URL(path, `${root.href}${address.repository}/`);
      const ask = (): Promise<Reply> =>
        send(url, { ...request, authorization: url.origin === root.origin ? authorization : undefined });
      const first = await ask();
      // A token may have expired, and some registries ask for a login only now.
      const reply = (await logIn(first)) ? await ask() : first;
      if (reply.status === 404) return undefined;
      if (reply.status !== 200) throw refusal(reply);
      return reply;
    },
  };
}

/**
 * Finds the scheme, and makes sure of a registry, so that another server's 404 is not read as a missing artifact.
 * Flux falls back to HTTP at any private address; unasked, we do so only on loopback, since the login would follow.
 */
async function greet(source: ArtifactSource, host: string, send: Send): Promise<{ root: URL; greeting: Reply }> {
  const at = async (scheme: string): Promise<{ root: URL; greeting: Reply }> => {
    const root = new URL(`${scheme}://${host}/v2/`);
    const greeting = await send(root, { maxBytes });
    if (greeting.status === 200 || greeting.status === 401) return { root, greeting };
    throw pullFailure(source, describeReply(greeting), `Check that ${host} is an OCI registry.`);
  };
  try {
    return await at('https');
  } catch (error) {
    const allowsHttp = source.insecure || /^(localhost|127\.0\.0\.1|\[::1\])(:\d+)?$/.test(host);
    const lacksHttps = error instanceof FluxstrapError && error.code === 'registry' && error.cause !== undefined;
    if (!allowsHttp || !lacksHttps || isUntrustedCertificate(error.cause)) throw error;
    return at('http');
  }
}
