import { isRecord } from '../support/data.js';
import type { Operation } from '../support/operation.js';
import { remember } from '../support/remember.js';
import { type SharedWork, sharedIn } from '../support/shared-work.js';
import { type BranchActivity, BranchReader } from './branch-reader.js';
import { PathClaims } from './path-claims.js';
import { publish } from './publish.js';
import { PushQueue } from './push-queue.js';
import { Repository } from './repository.js';
import { retryRead } from './retries.js';
import { pushSideBranch } from './side-branch.js';
import { discoverHostKeys, type HostQuery } from './ssh/scan.js';
import type { HostTrust, Remote, RemoteBranch, RetryPolicy } from './types.js';

/** The remote branches of one process or run. It owns their scratch repositories, and keeps no process alive. */
export class GitRemotes {
  readonly #branches = new Map<string, RemoteBranch>();
  readonly #activity = new Map<string, BranchActivity>();
  readonly #repositories: Repository[] = [];
  readonly #discoveries = new Map<string, SharedWork<HostTrust>>();

  /** Returns the same object for equal arguments, so that its users share fetches and pushes. */
  branch(remote: Remote, retry: RetryPolicy): RemoteBranch {
    return remember(this.#branches, keyOf([remote, retry]), () => this.#open(remote, retry));
  }

  /** Discovers the keys of an SSH server that has none pinned. The first result is cached for later connections. */
  hostKeys(query: HostQuery, retry: RetryPolicy, operation: Operation): Promise<HostTrust> {
    const key = keyOf({ ...query, url: new URL(query.url).host });
    const discover = (shared: Operation): Promise<HostTrust> =>
      retryRead(retry, shared, () => discoverHostKeys(query, shared));
    return sharedIn(this.#discoveries, key, discover).join(operation);
  }

  /** Ends the commands that are still running, and removes every scratch folder. */
  async close(): Promise<void> {
    this.#branches.clear();
    await Promise.all(this.#repositories.splice(0).map((repository) => repository.close()));
  }

  #open(remote: Remote, policy: RetryPolicy): RemoteBranch {
    const place = keyOf([remote.url, remote.branch]);
    const activity = remember(this.#activity, place, () => ({ lastPushAt: 0, claims: new PathClaims() }));
    const repository = new Repository(remote);
    this.#repositories.push(repository);
    const reader = new BranchReader(remote, repository, policy, activity);
    const queue = new PushQueue(repository, reader);
    const destination = { repository, reader, policy, queue, claims: activity.claims };
    return {
      async snapshot(operation, options) {
        return reader.snapshotAt(await reader.tip(operation, options?.notBefore), operation);
      },
      async snapshotOf(ref, operation) {
        const tip = await reader.commitAt(ref, operation);
        return tip && reader.snapshotAt(tip, operation);
      },
      tags: (operation) => retryRead(policy, operation, () => repository.listRefs('tags', operation)),
      probeWrite: (operation) => retryRead(policy, operation, () => repository.probeWrite(operation)),
      propose: (side, change, operation) => pushSideBranch(destination, side, change, operation),
      publish: (change, operation, options) => publish(change, destination, operation, options?.notBefore),
    };
  }
}

/** Equal for equal data, whatever the order of its fields. */
function keyOf(data: unknown): string {
  return JSON.stringify(data, (_, value: unknown) =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
}
