import type { DeployKey, Host } from '../../hosts/host.js';
import { credentialTitle, type Spec } from '../../spec/spec.js';
import { FluxstrapError } from '../../support/errors.js';
import type { Operation } from '../../support/operation.js';

export interface Registration {
  readonly spec: Spec;
  readonly host: Host;
  readonly operation: Operation;
  /** The repository's keys when the run began. */
  readonly listed: readonly DeployKey[];
  /** The public half of the key in the cluster's Secret when the run began. */
  readonly held: string | undefined;
  /** Undefined for a cluster that is gone. */
  readonly clusterId: string | undefined;
  claim(title: string): void;
}

/** The cluster's entry among the repository's deploy keys. */
export class RegisteredKey {
  /** Undefined where only the cluster that is gone could tell. */
  readonly title: string | undefined;
  readonly #parts: Registration;
  readonly #heldEntry: DeployKey | undefined;
  readonly #readOnly: boolean;

  constructor(parts: Registration) {
    this.#parts = parts;
    this.#heldEntry = parts.listed.find(({ key }) => key === parts.held);
    this.#readOnly = parts.spec.git.deployKey === 'read-only';
    this.title = titleOf(parts.spec, parts.clusterId);
  }

  /** Whether the host gives the cluster's key other rights than are wanted. */
  get hasWrongRights(): boolean {
    return this.#heldEntry !== undefined && this.#heldEntry.readOnly !== this.#readOnly;
  }

  /** What keeps this key from being registered as wanted, if anything. */
  driftOf(publicLine: string): string | undefined {
    if (this.hasWrongRights) return `The deploy key ${this.#heldEntry?.title} is not ${this.#parts.spec.git.deployKey}`;
    return this.#heldEntry?.key === publicLine ? undefined : `The deploy key ${this.title} is missing at the host`;
  }

  claim(): void {
    if (this.title) this.#parts.claim(this.title);
  }

  /** A token that lists keys may yet be unable to change them. No key has the ID 0, so this only asks for the right. */
  async proveRights(): Promise<void> {
    await this.#parts.host.removeDeployKey('0').catch((cause: unknown) => {
      if (!(cause instanceof FluxstrapError) || cause.code !== 'host-login') throw cause;
      const { detail, remedy, field } = cause;
      const summary = `The login for the Git host cannot manage the deploy keys of ${this.#parts.spec.git.host?.repository}`;
      throw new FluxstrapError('host-login', { summary, detail, remedy, field }, { cause });
    });
  }

  /** Stale keys go first: Gitea allows a title once, and a run that dies here leaves none behind. */
  async register(key: string): Promise<void> {
    const { host, operation, listed } = this.#parts;
    const { title = '' } = this;
    const stale = new Set([...listed.filter((entry) => entry.title === title), ...this.#ourHeldEntry()]);
    await this.#remove([...stale]);
    await host.addDeployKey({ title, key, readOnly: this.#readOnly });
    operation.report({ type: 'done', message: `Registered the deploy key ${title}` });
  }

  /** A cluster that holds a key removes only that one, since its successor may have taken the title. */
  async unregister(): Promise<void> {
    const { listed, held, operation } = this.#parts;
    await this.#remove(held ? this.#ourHeldEntry() : listed.filter(({ title }) => title === this.title));
    if (this.title !== undefined) return;
    operation.report({
      type: 'warning',
      summary: "The cluster's deploy key stays at the host",
      detail: 'With `git.push` set to never, only the cluster can tell which of the keys for its path is its own.',
      remedy: 'Remove it by hand.',
    });
  }

  /** A key with somebody's own title may serve others too. A bootstrap's title may name an earlier branch or Secret. */
  #ourHeldEntry(): DeployKey[] {
    const entry = this.#heldEntry;
    return entry?.title.startsWith(`${this.#parts.spec.install.namespace}-`) ? [entry] : [];
  }

  async #remove(entries: readonly DeployKey[]): Promise<void> {
    for (const { id, title } of entries) {
      await this.#parts.host.removeDeployKey(id);
      this.#parts.operation.report({ type: 'done', message: `Removed the old deploy key ${title}` });
    }
  }
}

/** flux's title. Clusters that only follow a path may be many, so each of those adds its own identity. */
function titleOf(spec: Spec, clusterId: string | undefined): string | undefined {
  const title = credentialTitle(spec);
  return spec.git.push === 'never' ? clusterId && `${title}-${clusterId}` : title;
}
