import type { Files } from '../../model/prior.js';
import type { GitRead } from '../model/connections.js';
import type { Leftovers } from '../plan/review.js';
import { sideBranchOf } from '../plan/review.js';
import { editsBetween, readFiles } from '../render/files.js';
import { hasOpenRequest } from './host.js';

/** What is left of an earlier proposal. The side branch costs a fetch, so without `isThorough` only an open request counts. */
export async function findLeftovers(reader: GitRead, existing: Files, isThorough: boolean): Promise<Leftovers> {
  const { spec, branch, operation } = reader;
  const isOpen = await hasOpenRequest(reader);
  const side =
    isOpen || isThorough ? await branch.snapshotOf(`refs/heads/${sideBranchOf(spec)}`, operation) : undefined;
  return {
    hasOpenRequest: isOpen,
    undo: side && editsBetween(await readFiles(side, spec.install, existing.values()), existing),
  };
}
