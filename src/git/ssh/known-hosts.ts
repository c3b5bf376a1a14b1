import { createHmac } from 'node:crypto';
import { certificateSuffix, hostKeyAlgorithms } from '../../spec/git-login.js';
import { hostOf } from '../../support/address.js';
import { matchesGlob } from '../../support/glob.js';
import type { HostKey } from '../types.js';

/** What known_hosts calls the server of an SSH URL. */
export function hostNameOf(url: string): string {
  const parsed = new URL(url);
  return hostName(hostOf(parsed), Number(parsed.port || 22));
}

export function hostName(host: string, port: number): string {
  return port === 22 ? host : `[${host}]:${port}`;
}

/** The entries for a host, whether by name, pattern or hash. Other lines are skipped. */
export function keysFor(knownHosts: string, name: string): HostKey[] {
  return knownHosts.split('\n').flatMap((line) => {
    const words = line.trim().split(/\s+/);
    const marker = (['@cert-authority', '@revoked'] as const).find((word) => word === words[0]);
    const [hosts = '', type, blob] = marker ? words.slice(1) : words;
    if (!blob || hosts.startsWith('#')) return [];
    // A revoked key is bad for every host, as Flux sees it.
    return marker === '@revoked' || matchesHost(hosts, name) ? [{ marker, publicLine: `${type} ${blob}` }] : [];
  });
}

export function trustsAny(keys: readonly HostKey[]): boolean {
  return keys.some(({ marker }) => marker !== '@revoked');
}

export function formatKnownHosts(name: string, keys: readonly HostKey[]): string {
  return keys.map(({ marker, publicLine }) => `${marker ? `${marker} ` : ''}${name} ${publicLine}\n`).join('');
}

/** The allowed algorithms for which a key is trusted. With any other, the right server would fail verification. */
export function algorithmsFor(keys: readonly HostKey[], allowed: readonly string[] = hostKeyAlgorithms): string[] {
  const hasAuthority = keys.some(({ marker }) => marker === '@cert-authority');
  const types = new Set(keys.filter(({ marker }) => !marker).map(({ publicLine }) => publicLine.split(' ')[0]));
  return allowed.filter((name) => (name.endsWith(certificateSuffix) && hasAuthority) || types.has(keyTypeOf(name)));
}

export function keyTypeOf(algorithm: string): string {
  return algorithm.replace(certificateSuffix, '').replace(/^rsa-sha2-\d+$/, 'ssh-rsa');
}

function matchesHost(hosts: string, name: string): boolean {
  if (hosts.startsWith('|1|')) {
    const [, , salt = '', hash] = hosts.split('|');
    return createHmac('sha1', Buffer.from(salt, 'base64')).update(name.toLowerCase()).digest('base64') === hash;
  }
  const matching = hosts
    .toLowerCase()
    .split(',')
    .filter((pattern) => matchesGlob(pattern.replace(/^!|^\[(.*)\]:22$/, '$1'), name.toLowerCase(), '?'));
  return matching.length > 0 && !matching.some((pattern) => pattern.startsWith('!'));
}
