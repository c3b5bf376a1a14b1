import type { Operation } from '../support/operation.js';
import type { BranchReader, Tip } from './branch-reader.js';
import { isFault } from './fault.js';
import { Proposal } from './proposal.js';
import type { Destination } from './publish.js';
import type { PushContent } from './repository.js';
import { withBackOff } from './retries.js';
import type { Change, Edit } from './types.js';

/**
 * Makes the branch `side` hold the main branch plus one edit, and says whether that took a push. An earlier
 * proposal becomes a parent of the new one, so that nothing is forced and the edit is all that a merge would add.
 */
export function pushSideBranch(
  { reader, repository, policy }: Destination,
  side: string,
  change: Change<Edit>,
  operation: Operation,
): Promise<boolean> {
  return withBackOff(policy, operation, async (backOff) => {
    for (let notBefore = 0; ; notBefore = performance.now()) {
      // With its parents: a protocol v0 server refuses a request by id for a commit that no ref points at.
      const former = await reader.commitAt(`refs/heads/${side}`, operation, 2);
      const tip = await reader.tip(operation, notBefore);
      const snapshot = reader.snapshotAt(tip, operation);
      const proposal = new Proposal(await change.prepare(snapshot), change, snapshot);
      if (former && isCurrent(reader, former, proposal)) return false;
      const bases = [former?.commit, tip.commit].filter((commit) => commit !== undefined);
      try {
        const build: PushContent['build'] = async (objects) =>
          (await proposal.commitOn(tip, objects, former?.commit)).commit;
        await repository.push({ bases, build }, operation, side);
        return true;
      } catch (error) {
        if (!isFault(error, 'transient', 'contention', 'refusal')) throw error;
        // If main has moved, git cannot tell that the server has our base commit, and fails to send it. That case is
        // retried.
        const isRemoteRejection = error.detail?.includes('[remote rejected]');
        if (error.kind === 'refusal' && (isRemoteRejection || (await reader.tip(operation)).commit === tip.commit))
          throw error;
        await backOff(error, tip.took);
      }
    }
  });
}

/** Whether the side branch has the edit, and the files that the edit was made from have not changed on main since. */
function isCurrent(reader: BranchReader, side: Tip, proposal: Proposal): boolean {
  const parent = side.parents.at(-1);
  if (!parent || !proposal.isAppliedIn(reader.trees, side.tree)) return false;
  const base = reader.treeOf(parent);
  // A parent that has the edit too means that a reviewer has committed on top of ours.
  return !base || proposal.holdsIn(reader.trees, base) || proposal.isAppliedIn(reader.trees, base);
}
