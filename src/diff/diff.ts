import { fetcherOf } from '../flux/source/fetch.js';
import { openLocalGit } from '../git/local/commands.js';
import type { MergeRequest } from '../git/local/request.js';
import { openRequest } from '../git/local/request.js';
import { GitRemotes } from '../git/remotes.js';
import type { DiffSpec, RequestSpec } from '../spec/diff.js';
import { syncFile } from '../spec/flux.js';
import type { KubernetesSpec } from '../spec/kubernetes.js';
import { InvalidOptionsError, problem } from '../spec/problems.js';
import { cleanPath } from '../spec/repository-path.js';
import { FluxstrapError, invalidInput } from '../support/errors.js';
import type { Operation, RunControls } from '../support/operation.js';
import { runOperation } from '../support/operation.js';
import { withScratch } from '../support/scratch.js';
import { createSlots } from '../support/slots.js';
import { counted } from '../support/wording.js';
import { branchOf, Checker } from './check.js';
import type { ClusterDiff, DiffResult } from './result.js';
import { noEffects } from './result.js';
import type { Target } from './targets.js';
import { findTargets, targetAt } from './targets.js';

/** What merging a change will do to each cluster. It changes nothing in the checkout, in Git or in a cluster. */

/** One result of a diff. With `kubernetes`, its cluster decides which of the candidates it is. */
export interface Planned {
  readonly candidates: readonly Target[];
  readonly kubernetes?: KubernetesSpec | undefined;
}

const defaultConcurrency = 16;

export function diffRepository(spec: DiffSpec, controls: RunControls): Promise<DiffResult> {
  return runDiff(spec, controls, async (request) => {
    const { variables, kubernetes } = spec;
    const found = await findTargets(request);
    const named = spec.paths?.map((given) => {
      const path = cleanPath(given);
      if (![request.base, request.merged].some(({ entries }) => entries.get(path)?.type === 'folder'))
        throw new InvalidOptionsError([
          problem(
            'paths',
            `names ./${path}, which is no folder of the repository`,
            'Give it from the top of the repository.',
          ),
        ]);
      return found.find((target) => target.path === path) ?? targetAt(path, { hasVariables: variables !== undefined });
    });
    const targets = (named?.length ? named : found).map((target) => ({ ...target, variables }));
    if (kubernetes) return [{ candidates: targets, kubernetes }];
    if (targets.length > 0) return targets.map((target) => ({ candidates: [target] }));
    throw invalidInput(
      `The repository has no ${syncFile}, and so no cluster to check`,
      'Name the folder that a cluster syncs in `paths`.',
    );
  });
}

/** `plan` chooses the clusters. If there are several, an error in one becomes its result. */
export function runDiff(
  spec: RequestSpec,
  controls: RunControls,
  plan: (request: MergeRequest) => Promise<readonly Planned[]>,
  concurrency = defaultConcurrency,
): Promise<DiffResult> {
  const remotes = new GitRemotes();
  const work = async (operation: Operation, scratch: string): Promise<DiffResult> => {
    operation.report({ type: 'step', message: 'Reading the checkout' });
    const request = await openRequest(await openLocalGit(spec.directory, scratch, operation.signal), spec, operation);
    const planned = await plan(request);
    operation.report({ type: 'step', message: `Checking ${counted(planned.length, 'cluster')}` });
    const checker = new Checker(request, spec, fetcherOf(remotes, spec.cacheDir, operation));
    // A base that no cluster follows, such as another request's branch, is on its way to all of them.
    const followed = planned.flatMap(({ candidates }) => candidates.map(({ source }) => branchOf(source)));
    const branch = followed.includes(request.baseBranch) ? request.baseBranch : undefined;
    const withSlot = createSlots(concurrency);
    const check = ({ candidates, kubernetes }: Planned): Promise<ClusterDiff> =>
      withSlot(operation.signal, () => checker.check(candidates, kubernetes, branch)).catch((error: unknown) => {
        const [target] = candidates;
        if (!target || planned.length === 1 || !(error instanceof FluxstrapError) || operation.signal.aborted)
          throw error;
        const { code, summary, detail, remedy } = error;
        return {
          name: target.name,
          path: target.path,
          isLive: false,
          ok: false,
          ...noEffects,
          error: { code, summary, detail, remedy },
        };
      });
    const clusters = await Promise.all(planned.map(check));
    return { ok: clusters.every(({ ok }) => ok), clusters };
  };
  return runOperation(controls, (operation) => withScratch((scratch) => work(operation, scratch))).finally(() =>
    remotes.close(),
  );
}
