import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { plainHostKeyAlgorithms } from '../../spec/git-login.js';
import { hostOf } from '../../support/address.js';
import { type Operation, withOwnSignal } from '../../support/operation.js';
import { runProgram } from '../../support/program.js';
import { withScratch } from '../../support/scratch.js';
import { checkDiskSpace } from '../disk-space.js';
import { faultOf, GitFault, TrustError } from '../fault.js';
import type { Answer } from '../transport.js';
import type { HostKey, HostTrust } from '../types.js';
import { algorithmsFor, hostNameOf, keysFor, keyTypeOf } from './known-hosts.js';
import { fingerprintOf } from './public-key.js';
import { knownHostsFile, openRoute, type Route, sshEnvironment } from './route.js';
import { destinationOf, UserConfig } from './user-config.js';

export interface HostQuery {
  readonly url: string;
  readonly algorithms: readonly string[] | undefined;
  /** Whether the user's own known_hosts, where it has the server, takes the place of a scan. */
  readonly asksUser: boolean;
}

const noLogin = { credential: 'no login', loginAdvice: (): string => 'Check your login at the jump host or proxy.' };

/** Learns a server's keys. ssh-keyscan is of no use here, as it knows neither proxies nor the user's configuration. */
export async function discoverHostKeys(query: HostQuery, operation: Operation): Promise<HostTrust> {
  const url = new URL(query.url);
  const config = await UserConfig.read(url, operation.signal);
  const known = query.asksUser ? await config.knownKeys() : [];
  if (algorithmsFor(known, query.algorithms).length > 0) return { keys: known, origin: 'user' };

  return withOwnSignal(operation.signal, async (signal) => {
    const route = await openRoute(url, config, signal);
    const families = byFamily(query.algorithms ?? plainHostKeyAlgorithms);
    const results = await Promise.all(families.map((family) => handshake(url, route, family, signal)));
    const keys = keysIn(results, query.url);
    const fingerprints = keys.map(({ publicLine }) => fingerprintOf(publicLine)).join(', ');
    operation.report({ type: 'done', message: `Trusting ${hostNameOf(query.url)} on first use: ${fingerprints}` });
    return { keys: [...keys, ...known.filter(({ marker }) => marker === '@revoked')], origin: 'scan' };
  });
}

interface Handshake {
  readonly keys: readonly HostKey[];
  readonly answer: Answer;
}

/** A handshake shows one key, and a server has one of each family. */
function byFamily(algorithms: readonly string[]): string[][] {
  const familyOf = (name: string): string => keyTypeOf(name).replace(/-nistp\d+$/, '');
  return [...new Set(algorithms.map(familyOf))].map((family) => algorithms.filter((name) => familyOf(name) === family));
}

/** Offers no credential, so the login always fails, but ssh has saved the host key by then. */
function handshake(url: URL, route: Route, algorithms: readonly string[], signal: AbortSignal): Promise<Handshake> {
  return withScratch(async (cwd) => {
    const options = route.argumentsWith({
      StrictHostKeyChecking: 'accept-new',
      HostKeyAlgorithms: algorithms.join(','),
      PreferredAuthentications: 'none',
    });
    const env = { ...process.env, ...sshEnvironment };
    const { stderr } = await runProgram('ssh', [...options, ...destinationOf(url), 'true'], { signal, cwd, env });
    const written = await readFile(join(cwd, knownHostsFile), 'utf8').catch(() => '');
    // ssh does not report a failure to save the key.
    if (!written) await checkDiskSpace('', cwd, undefined);
    return { keys: keysFor(written, hostOf(url)), answer: route.answerIn(stderr) };
  });
}

/** Fails unless every handshake gave a key or showed that there is none: a partial list would be kept for good. */
function keysIn(results: readonly Handshake[], url: string): HostKey[] {
  const failed = results.find(({ keys, answer }) => keys.length === 0 && !answer.text.includes('no matching host key'));
  if (failed) {
    const fault = faultOf(failed.answer, { url, access: 'read', transport: noLogin, reachedBefore: false });
    throw new GitFault(fault.kind, fault.code, {
      summary: `Could not get the host keys of ${url}`,
      detail: fault.detail,
      remedy:
        'Check the address, the network and your proxy settings. For a host that only the cluster can reach, set `git.ssh.knownHosts`.',
    });
  }
  const keys = results.flatMap((result) => result.keys);
  if (keys.length > 0) return keys;
  throw new TrustError('git', {
    summary: `${url} has no host key of an accepted type`,
    detail: results[0]?.answer.text.trim(),
    remedy: 'Add one of the algorithms that it offers to `git.ssh.hostkeyAlgos`.',
  });
}
