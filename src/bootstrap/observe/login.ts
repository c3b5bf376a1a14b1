import { generateKey } from '../../git/ssh/generate.js';
import { loadPrivateKey, type PrivateKey } from '../../git/ssh/keys.js';
import { formatKnownHosts, hostNameOf, keysFor, trustsAny } from '../../git/ssh/known-hosts.js';
import type { HostTrust } from '../../git/types.js';
import type { Spec } from '../../spec/spec.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { type StoredSsh, storedSshIn } from './stored-ssh.js';

interface Parts {
  readonly configuredKey: PrivateKey | undefined;
  readonly held: StoredSsh;
  /** The held key must not be kept. */
  readonly replacesKey: boolean;
  trust(): Promise<HostTrust>;
}

/** The cluster's own SSH login. Nothing is generated or scanned until it is asked for, which a destroy never does. */
export class ClusterSsh {
  readonly #spec: Spec;
  readonly #parts: Parts;
  #key: Promise<PrivateKey> | undefined;
  #replacesKey: boolean;

  constructor(spec: Spec, parts: Parts) {
    this.#spec = spec;
    this.#parts = parts;
    this.#replacesKey = parts.replacesKey;
  }

  get keyOrigin(): 'configured' | 'kept' | 'generated' {
    if (this.#parts.configuredKey) return 'configured';
    return this.#parts.held.identity && !this.#replacesKey ? 'kept' : 'generated';
  }

  replaceKey(): void {
    this.#replacesKey = true;
    this.#key = undefined;
  }

  key(): Promise<PrivateKey> {
    this.#key ??= this.#findKey();
    return this.#key;
  }

  hostTrust(): Promise<HostTrust> {
    return this.#parts.trust();
  }

  keepsKeyOf(secret: KubeObject | undefined): boolean {
    return this.keyOrigin !== 'configured' && !this.#replacesKey && storedSshIn(secret).identity !== undefined;
  }

  /** Whatever means the same as ours keeps its bytes, so that another tool's Secret is no drift. */
  async secretData(secret: KubeObject | undefined): Promise<Record<string, string | null>> {
    const live = storedSshIn(secret);
    const knownHosts = await this.#knownHosts(live.knownHosts ?? '');
    if (this.keepsKeyOf(secret)) return { known_hosts: knownHosts };
    const { publicLine, forFlux } = await this.key();
    return {
      identity: keepIfSame(live.identity, forFlux.identity),
      'identity.pub': live.publicKey?.startsWith(publicLine) ? live.publicKey : `${publicLine}\n`,
      password: forFlux.passphrase ?? null,
      known_hosts: knownHosts,
    };
  }

  async #findKey(): Promise<PrivateKey> {
    const { configuredKey, held } = this.#parts;
    if (configuredKey) return configuredKey;
    if (!held.identity || this.#replacesKey) return generateKey(this.#spec.git.generatedKey);
    return loadPrivateKey(held.identity, held.password, 'identity').catch((cause: FluxstrapError) => {
      throw new FluxstrapError('refused', {
        summary: "The SSH key in the cluster's Secret cannot be read",
        detail: cause.detail ?? cause.summary,
        remedy: 'Set `git.ssh.privateKey`, or remove identity from the Secret to get a new key.',
      });
    });
  }

  async #knownHosts(live: string): Promise<string> {
    const { url, login } = this.#spec.git.clusterAccess;
    const name = hostNameOf(url);
    // Flux offers the key types of every line to any host, so the lines of other hosts stay only for submodules.
    const { recurseSubmodules } = this.#spec.install;
    const isNeeded = (line: string): unknown => line.trim() && (recurseSubmodules || keysFor(line, name).length > 0);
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
    if (trustsAny(keysFor(live, name))) return live;
    return neededOf(live) + formatKnownHosts(name, (await this.hostTrust()).keys);
  }
}

function keepIfSame(live: string | undefined, wanted: string): string {
  return live !== undefined && live.replaceAll('\r\n', '\n').trimEnd() === wanted.trimEnd() ? live : wanted;
}
