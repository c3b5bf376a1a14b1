import { BlockList, isIP } from 'node:net';
import { type Address, addressOf } from './address.js';
import { FluxstrapError } from './errors.js';

/** The explicit proxy, else the one that Go programs would take from the environment, else none. */
export function chooseProxy(target: URL, explicit?: string): URL | undefined {
  if (explicit) return parseProxy(explicit, 'The proxy URL');
  const names = target.protocol === 'https:' ? ['HTTPS_PROXY', 'https_proxy'] : ['HTTP_PROXY', 'http_proxy'];
  const address = addressOf(target);
  const isLoopback = address.host === 'localhost' || ['127.0.0.0/8', '::1'].some((rule) => matches(rule, address));
  return isLoopback ? undefined : proxyInEnvironment(names, address);
}

/** The proxy in the first of these variables that is set, unless NO_PROXY exempts the target. */
export function proxyInEnvironment(names: readonly string[], target: Address): URL | undefined {
  const { env } = process;
  const name = names.find((candidate) => env[candidate]?.trim());
  const exemptions = (env.NO_PROXY || env.no_proxy || '').toLowerCase().split(',');
  if (!name || exemptions.some((rule) => matches(rule.trim(), target))) return undefined;
  return parseProxy(env[name] ?? '', name);
}

function parseProxy(text: string, source: string): URL {
  const address = text.includes('://') ? text.trim() : `http://${text.trim()}`;
  const proxy = URL.canParse(address) ? new URL(address) : undefined;
  if (proxy?.hostname && ['http:', 'https:', 'socks5:', 'socks5h:'].includes(proxy.protocol)) return proxy;
  // The text may hold a password, so it is not quoted.
  throw new FluxstrapError('invalid-input', {
    summary: `${source} is not the address of an http, https or socks5 proxy`,
    remedy: 'Write it like http://proxy.example.com:3128, and percent-encode any user name and password.',
  });
}

/** Go's rules for NO_PROXY, which kubectl follows. Unlike those of npm's packages, they include CIDR ranges. */
function matches(rule: string, { host, port }: Address): boolean {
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
