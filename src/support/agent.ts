import http from 'node:http';
import https from 'node:https';
import type { Duplex } from 'node:stream';
import { connect as connectTls } from 'node:tls';
import { addressOf } from './address.js';
import { trustContext } from './authorities.js';
import { basicLoginOf } from './basic-login.js';
import { chooseProxy } from './proxy.js';
import { connectToProxy, isSocks } from './tunnel.js';

export interface AgentSettings {
  /** The agent's sockets close when it aborts. */
  readonly signal: AbortSignal;
  /** By default, the proxy that the environment names for the target. */
  readonly proxy?: URL | undefined;
  /** For the connection to the target, not to the proxy. */
  readonly tls?: https.AgentOptions | undefined;
  /** After how many milliseconds without a request a socket closes. Never, if unset. */
  readonly idleSocketTimeoutMs?: number | undefined;
}

/** A keep-alive agent for the origin of `target`. */
export function createAgent(target: URL, settings: AgentSettings): http.Agent {
  const { signal, proxy = chooseProxy(target), tls, idleSocketTimeoutMs } = settings;
  signal.throwIfAborted();
  const options = { keepAlive: true, timeout: idleSocketTimeoutMs };
  const agent =
    target.protocol === 'https:'
      ? new https.Agent({ ...options, ...tls, secureContext: tls?.secureContext ?? trustContext({ ca: tls?.ca }) })
      : new http.Agent(options);
  signal.addEventListener('abort', () => agent.destroy(), { once: true });
  if (proxy) routeThroughProxy(agent, proxy, target, signal);
  return agent;
}

/** The methods through which Node hands an agent its work, as Node really calls them. */
interface AgentHooks {
  createConnection(options: object, done: (error: unknown, socket?: Duplex) => void): void;
  addRequest(request: http.ClientRequest, options: object): void;
}

function routeThroughProxy(agent: http.Agent, proxy: URL, target: URL, signal: AbortSignal): void {
  const hooks = agent as unknown as AgentHooks;
  const isSecure = target.protocol === 'https:';
  // HTTP proxies forward plain HTTP themselves, and many allow tunnels only to port 443.
  const needsTunnel = isSecure || isSocks(proxy);
  hooks.createConnection = (options, done) => {
    connectToProxy(proxy, needsTunnel ? addressOf(target) : undefined, signal)
      .then((socket) => (isSecure ? connectTls({ ...options, socket }) : socket))
      .then((socket) => done(null, socket), done);
  };
  if (needsTunnel) return;
  const addRequest = hooks.addRequest.bind(agent);
  const login = basicLoginOf(proxy);
  hooks.addRequest = (request, options) => {
    request.path = target.origin + request.path;
    if (login) request.setHeader('proxy-authorization', login);
    addRequest(request, options);
  };
}
