import type { Snapshot } from '../git/types.js';
import { describeObject } from '../support/kube-object.js';
import { committer } from './committer.js';
import type { Delivered } from './execute/deliver.js';
import { deliver } from './execute/deliver.js';
import { Executor } from './execute/executor.js';
import { Journal } from './execute/journal.js';
import { lacksRepository } from './model/facts.js';
import { isHealthy, isReady } from './model/health.js';
import type { Install } from './model/install.js';
import type { Plan, Step } from './model/step.js';
import { isChange } from './model/step.js';
import type { Survey } from './observe/cluster.js';
import { survey } from './observe/cluster.js';
import type { PlanInputs, Planned } from './planning.js';
import { planRun } from './planning.js';
import type { Files } from './render/files.js';
import type { Reader, Run } from './run.js';
import type { Write } from './views/writes.js';
import { changedObjects, logWrites } from './views/writes.js';
import { confirmStillPublished } from './wait/still-published.js';

export interface Converged extends Delivered {
  readonly version: string;
  /** Our files, as the branch holds them. */
  readonly files: Files;
  /** What was written, in its order. */
  readonly steps: readonly Write[];
  /** The objects that were created or changed. */
  readonly applied: readonly string[];
  /** False after a warning about health, and where that was not waited for. */
  readonly healthy: boolean;
  readonly server: string;
}

/** Create, update, adopt and repair: closes whatever gap there is between the spec, Git and the cluster. */
export async function converge(
  open: () => Promise<Run>,
  inputs: PlanInputs,
  journal: Journal = new Journal(),
): Promise<Converged> {
  const run = await open();
  const { spec, cluster, operation } = run;
  const executor = new Executor(run, journal);
  const signer = await committer(run);
  operation.report({ type: 'step', message: 'Reading Git and the cluster' });
  const { planned, ...delivered } = await deliver(run, executor, signer, plannerFor(run, inputs));
  const { draft, facts, plan } = planned;
  if (plan.setup.length > 0) {
    await executor.run(plan.setup);
    // Only a new repository has more to tell. A key from a namespace that has now gone is worth keeping.
    return converge(lacksRepository(run.atHost) ? open : async () => run, inputs, journal);
  }

  await executor.run(plan.after);
  if (facts && !journal.steps.some(isChange)) operation.report({ type: 'done', message: 'The cluster is up to date' });
  await executor.run(plan.verify);
  const healthy =
    facts !== undefined && (executor.healthy ?? (isUndisturbed(plan) && isHealthy(facts.install, facts.live)));
  if (healthy && plan.verify.length === 0 && spec.install.healthCheck !== 'skip')
    operation.report({ type: 'done', message: 'Flux is running' });
  if (facts) await retireLogin(run, executor, facts.install, plan.cleanup);
  if (facts && delivered.pushed && delivered.commit && healthy)
    await confirmStillPublished(run, facts, delivered.commit);

  logWrites(journal.writes, 'Done', operation);
  return {
    ...delivered,
    version: (facts?.draft ?? draft).version,
    files: spec.git.push === 'direct' ? draft.wanted : draft.existing,
    steps: journal.writes,
    applied: changedObjects(journal.steps),
    healthy,
    server: cluster.server,
  };
}

/** Git calls it again for each tip that concerns us. The first look at the cluster runs beside the fetch. */
function plannerFor(reader: Reader, inputs: PlanInputs): (snapshot: Snapshot) => Promise<Planned> {
  const look = (): Promise<Survey> => reader.withSlot(() => survey(reader.cluster, reader.spec.install.namespace));
  let early: Promise<Survey> | undefined = look();
  early.catch(() => {});
  return async (snapshot) => {
    const known = await (early ?? look());
    early = undefined;
    return reader.withSlot(() => planRun(reader, { snapshot, known }, inputs));
  };
}

function isUndisturbed(plan: Plan): boolean {
  return (
    (!plan.commit || plan.commit.sideBranch !== undefined) && plan.deferred.length === 0 && !plan.after.some(isChange)
  );
}

async function retireLogin(
  { cluster, operation }: Run,
  executor: Executor,
  { source }: Install,
  steps: readonly Step[],
): Promise<void> {
  if (steps.length === 0) return;
  if (isReady(await cluster.get(source))) return executor.run(steps);
  const summary = `The cluster keeps its former login, since ${describeObject(source)} does not yet work with the new one`;
  operation.report({ type: 'warning', summary, remedy: 'Run again once it does.' });
}
