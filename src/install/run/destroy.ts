import { cleanPath } from '../../spec/repository-path.js';
import type { UninstallSpec } from '../../spec/spec.js';
import { Executor } from '../execute/executor.js';
import type { Lease } from '../execute/lease.js';
import { guardConfirmed, guardKeptWorkloads } from '../guards/deletions.js';
import { guardRights } from '../guards/guards.js';
import { guardManager, guardPath } from '../guards/owner.js';
import type { ClusterRun } from '../model/connections.js';
import { asWarning, enforce } from '../model/finding.js';
import type { PriorRun } from '../model/prior.js';
import type { Removal } from '../model/removal.js';
import type { Plan } from '../model/step.js';
import { emptyPlan, only, stepsOf } from '../model/step.js';
import { observeRemoval } from '../observe/removal.js';
import { observeTeardown } from '../observe/teardown.js';
import { planDestroy } from '../plan/removal.js';
import { lackingRights } from '../probe/probe.js';
import { probeTeardown } from '../probe/teardown.js';
import type { Write } from '../steps/context.js';
import { rightsFor } from '../steps/table.js';
import { writesOfPlan } from '../views/writes.js';
import type { DestroyRun } from './method.js';

export interface Destroyed {
  /** What was written, or in a dry run would be, in its order. */
  readonly steps: readonly Write[];
  /** The workloads among the deleted objects. */
  readonly deletions: readonly string[];
}

interface PlannedRemoval {
  readonly plan: Plan;
  /** Undefined if the cluster is gone, or the install is another resource's. */
  readonly removal?: Removal | undefined;
  readonly workloads: readonly string[];
  /** Whether the cluster is known to have synced the Flux folder. */
  readonly hasSynced?: boolean;
}

interface PlanOptions {
  readonly lease: Lease | undefined;
  readonly prior: PriorRun;
  readonly isDryRun?: boolean;
  readonly hasRemovedWorkloads?: boolean;
}

/** Plans and guards a destroy or an uninstall, and writes nothing. */
export async function dryRunDestroy(destroy: DestroyRun, prior: PriorRun, lease?: Lease): Promise<Destroyed> {
  const { plan, workloads } = await planRemoval(destroy, { lease, prior, isDryRun: true });
  return { steps: writesOfPlan(plan), deletions: workloads };
}

/** Removes Flux from the cluster, and only then our files from Git: a Flux that saw them go would prune. */
export async function runDestroy(open: () => Promise<DestroyRun>, prior: PriorRun, lease?: Lease): Promise<Destroyed> {
  let destroy = await open();
  const { operation, options } = destroy;
  operation.report({ type: 'step', message: `Reading ${destroy.repository ? 'Git and ' : ''}the cluster` });
  // This first plan runs the guards, so that not even a Lease is written to a wrong cluster.
  if (lease && !(await lease.isTaken())) {
    const { plan } = await planRemoval(destroy, { lease, prior });
    if (writesOfPlan(plan).length === 0) {
      operation.report({ type: 'done', message: 'There is nothing to remove' });
      return { steps: [], deletions: [] };
    }
  }
  if (lease && !(await lease.tryAcquire())) {
    await lease.acquire();
    destroy = await open();
  }

  const executor = new Executor({ ...destroy, lease });
  let planned = await planRemoval(destroy, { lease, prior });
  if (planned.hasSynced && destroy.repository) await lease?.markDestroying(destroy.repository.folder);
  let deletions: readonly string[] = [];
  while (planned.plan.setup.length > 0) {
    await executor.run(planned.plan.setup);
    if (only('delete', planned.plan.setup).length > 0) deletions = planned.workloads;
    planned = await planRemoval(destroy, { lease, prior, hasRemovedWorkloads: deletions.length > 0 }).catch(
      async (error: unknown) => {
        if (deletions.length === 0) await executor.release();
        throw error;
      },
    );
  }
  const { plan, removal } = planned;
  await executor.run(plan.before);
  if (removal?.whyKept) {
    const summary = `Namespace ${options.namespace} stays, because it was made elsewhere or holds what is not ours`;
    const remedy = 'Set `keepNamespace` to silence this.';
    operation.report({ type: 'warning', summary, detail: removal.whyKept, remedy });
  }
  const message = `Flux is uninstalled${deletions.length > 0 ? '' : '; the workloads keep running'}`;
  if (removal) operation.report({ type: 'done', message });
  await lease?.confirm();
  await destroy.repository?.commit(plan, executor);
  return { steps: executor.journal.writes, deletions };
}

/** An uninstall does not touch Git, so it is the same for a bootstrap and a direct install. */
export function uninstallRun(run: ClusterRun, spec: UninstallSpec): DestroyRun {
  return {
    ...run,
    options: spec,
    async observe(cluster) {
      const removal = await observeRemoval(cluster, spec);
      const findings = spec.path === undefined ? [] : guardPath(removal.roots, cleanPath(spec.path), cluster.server);
      return { removal, findings };
    },
  };
}

async function planRemoval(
  destroy: DestroyRun,
  { lease, prior, isDryRun, hasRemovedWorkloads }: PlanOptions,
): Promise<PlannedRemoval> {
  const { cluster, operation, options, repository } = destroy;
  if (!cluster) return { plan: (await repository?.plan(true)) ?? emptyPlan, workloads: [] };
  const { removal, findings } = await destroy.observe(cluster);
  if (prior.respectsOwner && removal.owner !== undefined && removal.owner !== prior.owner) {
    const summary = `The Flux in ${options.namespace} stays, since another resource has adopted it`;
    const detail = repository && `So does ${repository.folder} in Git.`;
    operation.report({ type: 'warning', summary, detail, remedy: 'To remove it, destroy that resource.' });
    return { plan: emptyPlan, workloads: [] };
  }
  enforce([...guardManager(removal.controllers), ...findings], operation.report);

  const removesWorkloads = options.onDestroy === 'remove-workloads' && !hasRemovedWorkloads;
  const teardown = removesWorkloads ? await probeTeardown(cluster, await observeTeardown(cluster, removal)) : undefined;
  const hasSynced =
    removal.controllers.length + removal.roots.length > 0 ||
    (repository && (await lease?.unfinishedFolder()) === repository.folder);
  const inGit = (await repository?.plan(hasSynced === true)) ?? emptyPlan;
  const { plan, workloads } = planDestroy(removal, teardown, inGit, options.namespace);
  const lacking = [...guardRights(await lackingRights(cluster, stepsOf(plan).flatMap(rightsFor)), cluster.server)];
  // Whoever reviews a plan may have fewer rights than whoever runs it, and must still see what it deletes.
  enforce(
    [
      ...guardConfirmed(teardown, workloads, prior.confirmed),
      ...guardKeptWorkloads(teardown),
      ...(isDryRun ? lacking.map(asWarning) : lacking),
    ],
    operation.report,
  );
  return { plan, removal, workloads, hasSynced };
}
