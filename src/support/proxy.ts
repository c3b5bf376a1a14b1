import http from 'node:http';
import https from 'node:https';
import { BlockList, isIP } from 'node:net';
import { trustContext } from './authorities.js';
import { FluxstrapError } from './errors.js';
import { hostOf, portOf, tunnellingAgent } from './tunnel.js';

export interface AgentSettings {
  /** The agent's sockets close when it aborts. */
  readonly signal: AbortSignal;
  /** From `chooseProxy`. Without one the agent connects directly. */
  readonly proxy?: URL | undefined;
  /** For the connection to the target, not to the proxy. */
  readonly tls?: https.AgentOptions | undefined;
  /** After how many milliseconds without a request a socket closes. Never, if unset. */
  readonly idleSocketTimeoutMs?: number | undefined;
}

/** A keep-alive agent for URLs with the scheme of `target`. */
export function createAgent(target: URL, { signal, proxy, tls, idleSocketTimeoutMs }: AgentSettings): http.Agent {
  signal.throwIfAborted();
  const secure = target.protocol === 'https:';
  const options = {
    keepAlive: true,
    timeout: idleSocketTimeoutMs,
    ...(secure && { ...tls, secureContext: tls?.secureContext ?? trustContext({ ca: tls?.ca }) }),
  };
  const Direct = secure ? https.Agent : http.Agent;
  const agent = proxy ? tunnellingAgent(proxy, secure, options) : new Direct(options);
  signal.addEventListener('abort', () => agent.destroy(), { once: true });
  return agent;
}

/** The explicit proxy, else the one that Go programs would take from the environment, else none. */
export function chooseProxy(target: URL, explicit?: string, env: NodeJS.ProcessEnv = process.env): URL | undefined {
  if (explicit) return parseProxy(explicit, 'The proxy URL');
  const names = target.protocol === 'https:' ? ['HTTPS_PROXY', 'https_proxy'] : ['HTTP_PROXY', 'http_proxy'];
  const name = names.find((candidate) => env[candidate]?.trim());
  if (!name || isExempt(target, env.NO_PROXY || env.no_proxy || '')) return undefined;
  return parseProxy(env[name] ?? '', name);
}

export function parseProxy(text: string, source: string): URL {
  const address = text.includes('://') ? text.trim() : `http://${text.trim()}`;
  const proxy = URL.canParse(address) ? new URL(address) : undefined;
  if (proxy?.hostname && ['http:', 'https:', 'socks5:', 'socks5h:'].includes(proxy.protocol)) return proxy;
  // The text may hold a password, so it is not quoted.
  throw new FluxstrapError('invalid-input', {
    summary: `${source} is not the address of an http, https or socks5 proxy`,
    remedy: 'Write it like http://proxy.example.com:3128, and percent-encode any user name and password.',
  });
}

function isExempt(target: URL, noProxy: string): boolean {
  const rules = noProxy.toLowerCase().split(',');
  return (
    hostOf(target) === 'localhost' ||
    ['127.0.0.0/8', '::1', ...rules].some((rule) => matches(rule.trim(), hostOf(target), portOf(target)))
  );
}

export function matches(rule: string, host: string, port: number): boolean {
  if (rule === '*') return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(rule) ?? [];
  if (network) return isInNetwork(host, network, Number(bits));

  const [, name = rule, rulePort] = /^\[(.+)\](?::(\d+))?$/.exec(rule) ?? /^([^:]+):(\d+)$/.exec(rule) ?? [];
  if (!name || (rulePort && Number(rulePort) !== port)) return false;
  if (isIP(name) || isIP(host)) return isInNetwork(host, name);
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : host === domain || host.endsWith(`.${domain}`);
}

function isInNetwork(host: string, network: string, bits?: number): boolean {
  const version = isIP(network);
  const [family, width] = version === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (!version || isIP(host) !== version || (bits ?? width) > width) return false;
  const list = new BlockList();
  list.addSubnet(network, bits ?? width, family);
  return list.check(host, family);
}
