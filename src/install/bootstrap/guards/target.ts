import { pathOf } from '../../../flux/objects.js';
import { describeOrigin, refOf, sameOrigin } from '../../../flux/source/origin.js';
import { howToMove } from '../../../spec/repository-path.js';
import type { Spec } from '../../../spec/spec.js';
import type { FluxstrapError } from '../../../support/errors.js';
import type { KubeObject } from '../../../support/kube-object.js';
import { guardPath } from '../../guards/owner.js';
import type { Finding } from '../../model/finding.js';
import { unlessForced } from '../../model/finding.js';
import type { SyncedInstall } from '../../model/install.js';
import { recordOf } from '../../model/record.js';
import { isOurRepository } from '../model/connections.js';
import type { GitFacts } from '../model/facts.js';

/** Refuses a cluster that syncs another path than the configured one, unless it is being moved. */
export function* guardSyncedPath(facts: GitFacts): Iterable<Finding> {
  const { spec, live, server, draft } = facts;
  // In a change-over from a direct install, a new path is for the forecast to judge.
  if (recordOf(facts)) return;
  const { committed, movedPaths = [] } = facts;
  const { moveFrom, syncFolder } = spec.install;
  const left = [...movedPaths, ...(draft.move ? [moveFrom] : [])];
  const staying = live.roots.filter((root) => !left.includes(pathOf(root)));
  const guard = (roots: readonly KubeObject[], advice: string): FluxstrapError[] =>
    guardPath(roots, pathOf(committed.root), server, advice);
  yield* guard(
    staying.filter((root) => pathOf(root) !== moveFrom),
    howToMove,
  );
  const copied = staying.filter((root) => pathOf(root) === moveFrom);
  const advice = `./${syncFolder} holds a Flux already. If that is a copy for this cluster, set \`force\`.`;
  yield* guard(copied, advice).map((finding) => unlessForced(spec.install, finding));
  if (draft.move && live.roots.length === 0) {
    yield unlessForced(spec.install, {
      summary: `No Flux on ${server} syncs ./${draft.move.from}, so that may be another cluster's folder`,
      remedy: 'Check that this is the right cluster. If it was rebuilt, set `force`.',
      field: 'moveFrom',
    });
  }
}

/** Refuses to destroy a Flux that syncs another repository or branch, where it may well have the same path. */
export function* guardOrigin(
  spec: Spec,
  sources: readonly KubeObject[],
  install: SyncedInstall | undefined,
  server: string,
): Iterable<Finding> {
  const isOurs = (source: KubeObject): boolean => {
    const ref = refOf(source);
    const isOtherBranch = ref.startsWith('refs/heads/') && ref !== `refs/heads/${spec.git.branch}`;
    return (install && sameOrigin(source, install.source)) || (isOurRepository(spec.git, source) && !isOtherBranch);
  };
  const other = sources.find((source) => !isOurs(source));
  if (!other) return;
  yield unlessForced(spec.install, {
    summary: `The Flux on ${server} follows ${describeOrigin(other)}`,
    remedy: 'Check that this is the right cluster. If it is, set `git.url` and `git.branch` to what it follows.',
  });
}
