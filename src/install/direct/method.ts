import { fetchedSources, fetcherOf } from '../../flux/source/fetch.js';
import type { GitRemotes } from '../../git/remotes.js';
import type { Releases } from '../../manifests/releases.js';
import type { DirectSpec } from '../../spec/direct.js';
import { ownerMarkOf } from '../model/annotations.js';
import type { Probe } from '../model/facts.js';
import { unprobed } from '../model/facts.js';
import { runningVersion } from '../model/parts.js';
import type { Plan } from '../model/step.js';
import { stepsOf } from '../model/step.js';
import { clusterIdOf, readInstance } from '../observe/cluster.js';
import { observeRemoval } from '../observe/removal.js';
import { probePlan } from '../probe/probe.js';
import { serverDryRun } from '../probe/server-dry-run.js';
import { namespaceDrift, reportHealth } from '../run/inspect.js';
import type { Inspection, Method, PlanInputs, Planned, SlottedRun } from '../run/method.js';
import { planAndGuard } from '../run/method.js';
import { driftOfPlan } from '../views/writes.js';
import { changedOptions } from './changed-options.js';
import { guardDirect, guardDirectRemoval } from './guards.js';
import { discoverDirect } from './import.js';
import { observeDirect } from './observe.js';
import { planDirect } from './plan.js';
import { findRecreated } from './recreated.js';

/** Flux is applied to the cluster, and nothing is committed. */
export function directMethod(spec: DirectSpec, remotes: GitRemotes): Method {
  return {
    open: async (run) => ({
      ...run,
      spec,
      plan: (inputs) => plan(run, spec, remotes, inputs),
      async deliver(inputs, executor, admit) {
        const planned = await plan(run, spec, remotes, inputs);
        const again = await admit(planned);
        if (!again) await executor.run(planned.plan.before);
        return again ?? { planned };
      },
      inspect: (releases) => inspect(run, spec, releases),
    }),
    discover: ({ cluster }) => discoverDirect(spec, cluster),
    openDestroy: async (run, prior) => ({
      ...run,
      options: spec.install,
      async observe(cluster) {
        const { namespace, keepNamespace } = spec.install;
        // Only the Secrets that we wrote are ours.
        const removal = await observeRemoval(cluster, { namespace, keepNamespace, disableSecretCreation: true });
        return { removal, findings: guardDirectRemoval(spec, removal, cluster.server, prior) };
      },
    }),
  };
}

function plan(run: SlottedRun, spec: DirectSpec, remotes: GitRemotes, inputs: PlanInputs): Promise<Planned> {
  const { cluster, operation } = run;
  operation.report({ type: 'step', message: 'Reading the cluster' });
  return run.withSlot(async () => {
    const instance = await readInstance(cluster, spec.install.namespace);
    const [facts, clusterId] = await Promise.all([observeDirect(run, spec, instance, inputs), clusterIdOf(cluster)]);
    const { version } = facts;
    const fetcher = fetcherOf(remotes, spec.install.releaseSource.cacheDir, operation);
    const sources = fetchedSources(fetcher);
    const manifests = { before: sources, after: sources, fetcher };
    const probe = async (first: Plan): Promise<Probe> => {
      const [found, recreated] = await Promise.all([
        probePlan(run, facts, first, manifests),
        findRecreated(run, facts, stepsOf(first), manifests),
      ]);
      return { ...found, recreated };
    };
    const stages = { plan: planDirect, probe, guard: guardDirect };
    const guarded = await planAndGuard(facts, stages, inputs, operation);
    inputs.claims.claimNamespace(clusterId, facts);
    const files = { before: new Map(), after: new Map() };
    return { ...guarded, facts, version, files, describeChanges: () => changedOptions(facts) };
  });
}

/** Compares the cluster with what the options render to. An unset version means the one that runs. */
function inspect(run: SlottedRun, spec: DirectSpec, releases: Releases): Promise<Inspection> {
  const { cluster, operation } = run;
  const { namespace } = spec.install;
  operation.report({ type: 'step', message: 'Reading the cluster' });
  return run.withSlot(async () => {
    const instance = await readInstance(cluster, namespace);
    const version = runningVersion(instance.controllers);
    const found = { files: new Map(), version, owner: ownerMarkOf(instance.home) };
    const lost = namespaceDrift(namespace, instance.home);
    if (lost.length > 0) return { ...found, drift: lost, controllers: instance.controllers, sync: [] };
    const facts = await observeDirect(run, spec, instance, { releases, prior: { baseline: version } });
    // Without a server-side dry run, a field that a webhook rewrites would always count as drift.
    const edited = planDirect(facts).after.filter((step) => step.do === 'apply' && step.live);
    const drift = driftOfPlan(planDirect(facts, { ...unprobed, ...(await serverDryRun(cluster, facts.live, edited)) }));
    const health = reportHealth(facts.install, facts.live, operation);
    return { ...found, ...health, drift, version: runningVersion(health.controllers) };
  });
}
