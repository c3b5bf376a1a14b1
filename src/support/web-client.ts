import type { Agent } from 'node:http';
import { createAgent } from './agent.js';
import { machineAuthorities } from './authorities.js';
import { FluxstrapError } from './errors.js';
import { describeFault, type HttpReply, type HttpRequest, sendHttp } from './http.js';
import { attemptsAtFirstContact } from './http-faults.js';
import { remember } from './remember.js';
import type { Failure } from './retry.js';

export interface WebSettings extends Pick<HttpRequest, 'signal' | 'idleTimeoutMs'> {
  /** For network errors from a server that has answered before. */
  readonly maxAttempts: number;
  /** PEM. It is trusted in addition to the machine's authorities. */
  readonly certificateAuthority?: string | undefined;
  /** Allows redirects from https to http, and without `certificateAuthority` any certificate. */
  readonly insecure?: boolean | undefined;
}

export interface WebRequest<T> extends Pick<HttpRequest, 'method' | 'headers' | 'body'> {
  /** Sees each redirect before it is followed. If it returns false, the redirect itself is the reply. */
  shouldFollow?(target: URL): boolean;
  /** `url` is where the redirects ended. A body that it leaves unread is discarded. */
  read(reply: HttpReply, url: URL): Promise<T>;
  /** Makes the error for a redirect that must not be followed, or for the network error `cause`. */
  explain(url: URL, detail: string, cause?: unknown): FluxstrapError;
}

/**
 * Makes one attempt at a request, and follows its redirects. The Authorization header goes only to the origin of
 * `start`: not to a subdomain, another port or another scheme. User info in a URL is never sent.
 */
export type WebClient = <T>(start: URL, request: WebRequest<T>) => Promise<T | Failure>;

const maxRedirects = 10;

/** For release sites, registries and Git hosts. Its sockets close when the signal aborts. */
export function createWebClient(settings: WebSettings): WebClient {
  const { signal, idleTimeoutMs, maxAttempts, certificateAuthority, insecure } = settings;
  const agents = new Map<string, Agent>();
  const answered = new Set<string>();
  const newAgent = (url: URL): Agent => {
    const ca = certificateAuthority && [certificateAuthority, ...machineAuthorities()];
    return createAgent(url, { signal, tls: ca ? { ca } : insecure ? { rejectUnauthorized: false } : undefined });
  };

  return async (start, { shouldFollow = () => true, read, explain, ...request }) => {
    for (let url = withoutLogin(start), redirects = 0; ; redirects++) {
      const headers = url.origin === start.origin ? request.headers : { ...request.headers, authorization: undefined };
      let reply: HttpReply | undefined;
      try {
        const agent = remember(agents, url.origin, () => newAgent(url));
        reply = await sendHttp(url, { ...request, headers, agent, signal, idleTimeoutMs });
        answered.add(url.origin);
        if (!isRedirect(reply.status, request.method)) return await read(reply, url);

        const target = resolveLink(url, reply.headers.location, insecure);
        if (typeof target === 'string') throw explain(url, `It redirects to ${target}.`);
        if (redirects >= maxRedirects) throw explain(url, `It redirects more than ${maxRedirects} times.`);
        if (!shouldFollow(target)) return await read(reply, url);
        url = target;
      } catch (cause) {
        signal.throwIfAborted();
        if (cause instanceof FluxstrapError) throw cause;
        const attempts = answered.has(url.origin) ? maxAttempts : attemptsAtFirstContact(cause);
        return { error: explain(url, describeFault(cause), cause), attempts };
      } finally {
        reply?.chunks.destroy();
      }
    }
  };
}

/** The address that a server at `from` links to. If it is not safe to follow, a description of it for the error. */
export function resolveLink(from: URL, link: string | undefined, allowsDowngrade = false): URL | string {
  const target = link && URL.canParse(link, from.href) ? new URL(link, from) : undefined;
  if (!target || !/^https?:$/.test(target.protocol)) return 'no http(s) address';
  const isDowngrade = from.protocol === 'https:' && target.protocol === 'http:';
  return isDowngrade && !allowsDowngrade ? `${target.origin}, which is not encrypted` : withoutLogin(target);
}

/** A request is repeated with its method and body, but a 303 asks for a GET. */
function isRedirect(status: number, method: string): boolean {
  return [301, 302, 307, 308].includes(status) || (status === 303 && method === 'GET');
}

function withoutLogin(url: URL): URL {
  return Object.assign(new URL(url), { username: '', password: '' });
}
