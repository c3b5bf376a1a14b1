import { Chains } from '../../flux/chain.js';
import type { Freshness, Move } from '../../git/types.js';
import { listAt, textAt } from '../../support/data.js';
import type { Explanation } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import { Lease } from '../execute/lease.js';
import type { Facts } from '../model/facts.js';
import { isHealthy } from '../model/health.js';
import type { Files } from '../model/prior.js';
import { isVital, unprotectedWarning } from '../model/protection.js';
import { only, stepsOf } from '../model/step.js';
import { unreadyAmong } from '../model/workloads.js';
import { listFluxObjects } from '../observe/workloads.js';
import type { Write } from '../steps/context.js';
import type { ObjectChange } from '../views/object-changes.js';
import { objectChanges } from '../views/object-changes.js';
import { changedObjects, deletionsOf, logWrites, writesOfPlan } from '../views/writes.js';
import type { PlanInputs, Run } from './method.js';

export interface DryRun {
  readonly version: string;
  /** Every write that a run would make, in its order. */
  readonly steps: readonly Write[];
  /** The paths that a commit would change. */
  readonly files: readonly string[];
  /** The objects that would be created, changed or deleted. */
  readonly objects: readonly string[];
  /** The objects that Flux would prune because of it. */
  readonly deletions: readonly string[];
  /** The release and each option that would change, a line each. */
  readonly changes: readonly string[];
  readonly healthy: boolean;
  readonly unprotected: Explanation | undefined;
  readonly contents: Contents;
}

/** The input for a diff. Secrets in it are not masked. */
export interface Contents {
  /** All our files, before and after the commit. */
  readonly before: Files;
  readonly after: Files;
  /** `before` has the files at their new paths already. */
  readonly move?: Move | undefined;
  readonly changes: readonly ObjectChange[];
  /** Whether variables are filled from a Secret, whose values may then be in any object. */
  readonly fillsFromSecret: boolean;
}

/** Plans and guards as converging does, and writes nothing. */
export async function dryRun(run: Run, inputs: PlanInputs, freshness?: Freshness): Promise<DryRun> {
  const { operation } = run;
  const { facts, plan, forecast, version, files, describeChanges } = await run.plan(inputs, freshness);
  const steps = stepsOf(plan);
  const migrated = new Set(only('migrate', steps).map(({ ref }) => describeObject(ref)));
  if (migrated.size > 0) {
    const summary = 'Stored objects would first be migrated, as their CRDs drop an API version';
    operation.report({ type: 'warning', summary, detail: [...migrated].join('\n') });
  }

  const writes = writesOfPlan(plan);
  logWrites(writes, 'Planned', operation);
  return {
    version,
    steps: writes,
    files: plan.commit?.withdraws ? [] : [...(plan.commit?.files.keys() ?? [])],
    unprotected: facts && unprotectedWarning(facts.spec.install, liveVitalObjects(facts)),
    objects: changedObjects(steps),
    deletions: deletionsOf(forecast),
    changes: describeChanges(),
    healthy: facts !== undefined && isHealthy(facts.install, facts.live) && (await areWorkloadsReady(run, facts)),
    contents: {
      ...files,
      move: plan.commit?.move,
      changes: objectChanges(steps),
      fillsFromSecret:
        (facts !== undefined && rootFillsFromSecret(facts)) || only('apply', steps).some((step) => step.mask),
    },
  };
}

function liveVitalObjects({ install, live }: Facts): KubeObject[] {
  return install.objects.flatMap((each) => (isVital(each, install) && live.find(each)) || []);
}

async function areWorkloadsReady({ cluster, operation, spec }: Run, { install }: Facts): Promise<boolean> {
  const { waitFor = [] } = spec.install;
  if (waitFor.length === 0) return true;
  // A run that is under way, or has died, may not have brought its change to every reader.
  if (await new Lease({ cluster, operation }, spec.install.namespace).isTaken()) return false;
  return unreadyAmong(waitFor, install.root, new Chains(await listFluxObjects(cluster, waitFor))).length === 0;
}

function rootFillsFromSecret({ install, live }: Facts): boolean {
  const sources = [install.root, ...live.roots].flatMap((root) => listAt(root, 'spec', 'postBuild', 'substituteFrom'));
  return sources.some((source) => textAt(source, 'kind') === 'Secret');
}
