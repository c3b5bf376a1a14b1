import { FluxstrapError } from '../support/errors.js';
import type { Writes } from './objects/edit-tree.js';

export interface Claim {
  readonly opened: number;
  closed: number;
  writes: Writes;
}

/**
 * Keeps two changes whose runs overlap from writing different content to one path. The second would silently undo
 * the first, as when two clusters are given the same folder.
 */
export class PathClaims {
  readonly #claims = new Set<Claim>();
  #clock = 0;

  open(): Claim {
    const claim = { opened: this.#clock++, closed: Number.POSITIVE_INFINITY, writes: new Map() };
    this.#claims.add(claim);
    return claim;
  }

  reserve(claim: Claim, writes: Writes): void {
    for (const other of this.#claims) {
      if (other === claim || other.closed < claim.opened) continue;
      for (const [path, blob] of writes) {
        if (!other.writes.has(path) || other.writes.get(path) === blob) continue;
        throw new FluxstrapError('refused', {
          summary: `Two changes in this run write different content to ${path}`,
          remedy: 'Give each cluster a `path` of its own.',
          field: 'path',
        });
      }
    }
    claim.writes = writes;
  }

  /** A published claim still counts for the changes that began before it ended. */
  close(claim: Claim, published: boolean): void {
    claim.closed = this.#clock++;
    if (!published) this.#claims.delete(claim);
    const oldestOpen = [...this.#claims].find(({ closed }) => closed > this.#clock)?.opened ?? this.#clock;
    for (const other of this.#claims) if (other.closed < oldestOpen) this.#claims.delete(other);
  }
}
