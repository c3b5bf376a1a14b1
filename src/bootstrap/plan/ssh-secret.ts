import { formatKnownHosts, hostNameOf, keysFor, trustsAny } from '../../git/ssh/known-hosts.js';
import type { Spec } from '../../spec/spec.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { SshFacts } from '../model/facts.js';
import { storedSshIn } from '../model/secret.js';

export function keepsKeyOf(ssh: SshFacts | undefined, secret: KubeObject | undefined): boolean {
  return ssh !== undefined && !ssh.replacesKey && storedSshIn(secret).identity !== undefined;
}

/** Whatever means the same as ours keeps its bytes, so that another tool's Secret is no drift. */
export function sshData(spec: Spec, ssh: SshFacts, secret: KubeObject | undefined): Record<string, string | null> {
  const live = storedSshIn(secret);
  const knownHosts = wantedKnownHosts(spec, ssh, live.knownHosts ?? '');
  if (keepsKeyOf(ssh, secret) || ssh.key instanceof Error) return { known_hosts: knownHosts };
  const { publicLine, forFlux } = ssh.key;
  const isSame = live.identity?.replaceAll('\r\n', '\n').trimEnd() === forFlux.identity.trimEnd();
  return {
    identity: (isSame && live.identity) || forFlux.identity,
    'identity.pub': live.publicKey?.startsWith(publicLine) ? live.publicKey : `${publicLine}\n`,
    password: forFlux.passphrase ?? null,
    known_hosts: knownHosts,
  };
}

function wantedKnownHosts({ git, install }: Spec, { hostKeys }: SshFacts, live: string): string {
  const { url, login } = git.clusterAccess;
  const name = hostNameOf(url);
  // Flux offers the key types of every line to any host, so the lines of other hosts stay only for submodules.
  const isNeeded = (line: string): unknown =>
    line.trim() && (install.recurseSubmodules || keysFor(line, name).length > 0);
  const neededOf = (text: string): string =>
    text
      .split('\n')
      .filter(isNeeded)
      .map((line) => `${line.trim()}\n`)
      .join('');
  if (login.kind === 'ssh' && login.pin) {
    const pinned = neededOf(login.pin.knownHosts);
    return neededOf(live) === pinned ? live : pinned;
  }
  return trustsAny(keysFor(live, name)) ? live : neededOf(live) + formatKnownHosts(name, hostKeys);
}
