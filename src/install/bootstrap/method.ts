import { namespaceRef, pathOf } from '../../flux/objects.js';
import type { GitRemotes } from '../../git/remotes.js';
import type { Committer, Freshness, Snapshot } from '../../git/types.js';
import { versionOfComponents } from '../../manifests/recover.js';
import type { Spec } from '../../spec/spec.js';
import { ownerMarkOf } from '../model/annotations.js';
import { withoutSlot } from '../model/connections.js';
import type { Files } from '../model/prior.js';
import type { Instance } from '../model/roots.js';
import { findRoots } from '../model/roots.js';
import { readInstance } from '../observe/cluster.js';
import { missingDrift } from '../plan/objects.js';
import { namespaceDrift, reportHealth } from '../run/inspect.js';
import type { Inspection, Method, PlanInputs, Planned } from '../run/method.js';
import { driftOfPlan } from '../views/writes.js';
import { connectBootstrap } from './connect.js';
import { bootstrapDestroyRun } from './destroy.js';
import { committer, deliver } from './execute/deliver.js';
import type { Hosts } from './hosts.js';
import type { GitRead, Readers } from './model/connections.js';
import type { PlannedBootstrap } from './model/facts.js';
import { tryBuildInstall } from './observe/build.js';
import { checkoutAfter, completeFacts, observeInstall } from './observe/facts.js';
import { discover, locateInstall } from './observe/import.js';
import { planBootstrap } from './plan/plan.js';
import { planRun } from './planning.js';
import { guessFiles, unchangedDraft } from './render/draft.js';
import { filePaths, missingFiles, readFiles } from './render/files.js';

/** Flux's manifests are committed to Git, and Flux syncs itself from there. */
export function bootstrapMethod(spec: Spec, remotes: GitRemotes, hosts: Hosts): Method {
  // A run may open its connections several times, and unlocks the signing key once.
  let unlocking: Promise<Committer> | undefined;
  const signerOf = (run: GitRead): Promise<Committer> => (unlocking ??= committer(run));
  return {
    async open(opening) {
      const run = await connectBootstrap(spec, opening, remotes, hosts);
      return {
        ...run,
        async plan(inputs, freshness) {
          // A signing key that cannot be unlocked would stop the real run.
          await signerOf(run);
          return planOnce(run, inputs, freshness);
        },
        async deliver(inputs, executor, admit) {
          const signer = await signerOf(run);
          return deliver({ run, executor, signer, plan: plannerFor(run, inputs), admit });
        },
        inspect: (_, remembered, freshness) => inspectBootstrap(run, remembered, freshness),
      };
    },
    discover: async (opening, followsBranch) =>
      discover(await connectBootstrap(await locateInstall(opening, spec, followsBranch), opening, remotes, hosts)),
    async openDestroy(opening, prior) {
      const run = await connectBootstrap(spec, { ...opening, cluster: opening.cluster }, remotes, hosts);
      return bootstrapDestroyRun(run, await signerOf(run), prior);
    },
  };
}

/** The cluster is read during the first fetch, and again for each later tip. */
function plannerFor(reader: Readers, inputs: PlanInputs): (snapshot: Snapshot) => Promise<PlannedBootstrap> {
  reader.operation.report({ type: 'step', message: 'Reading Git and the cluster' });
  const readCluster = (): Promise<Instance> =>
    reader.withSlot(() => readInstance(reader.cluster, reader.spec.install.namespace));
  let early: Promise<Instance> | undefined = readCluster();
  // A Git failure is reported first. A cluster failure is thrown later, when `early` is awaited.
  early.catch(() => {});
  return async (snapshot) => {
    const instance = await (early ?? readCluster());
    early = undefined;
    return reader.withSlot(() => planRun(reader, { snapshot, instance }, inputs));
  };
}

function planOnce(reader: Readers, inputs: PlanInputs, freshness: Freshness | undefined): Promise<Planned> {
  // The fetch starts outside the slot, so that the clusters that wait for a slot share it.
  const fetching = reader.branch.snapshot(reader.operation, freshness);
  // Reading and planning share one slot, so that a large fleet does not hold every cluster's objects at once.
  const planning = reader.withSlot(async () =>
    plannerFor({ ...reader, withSlot: withoutSlot }, inputs)(await fetching),
  );
  return Promise.all([fetching, planning]).then(([, planned]) => planned);
}

/** Compares the cluster with what Git holds. */
async function inspectBootstrap(run: Readers, remembered?: Files, freshness?: Freshness): Promise<Inspection> {
  run.operation.report({ type: 'step', message: 'Reading Git and the cluster' });
  // The fetch starts outside the slot, so that the clusters that wait for a slot share it.
  const fetching = run.branch.snapshot(run.operation, freshness);
  return (await Promise.all([fetching, run.withSlot(() => inspect(run, fetching, remembered))]))[1];
}

async function inspect(run: Readers, fetching: Promise<Snapshot>, remembered?: Files): Promise<Inspection> {
  const { spec, cluster, operation } = run;
  const { namespace, syncFolder } = spec.install;
  const [snapshot, instance] = await Promise.all([fetching, readInstance(cluster, namespace)]);
  const files = await readFiles(snapshot, spec.install, (remembered ?? (await guessFiles(spec))).values());
  const components = files.get(filePaths(spec.install).components);
  const mayHaveMoved = components === undefined || findRoots(instance).some((root) => pathOf(root) !== syncFolder);
  const found = { files, version: versionOfComponents(components ?? ''), mayHaveMoved };
  const owner = ownerMarkOf(instance.home);

  const missing = missingFiles(spec.install, files);
  const install = missing.length > 0 ? undefined : await tryBuildInstall(run, snapshot);
  if (!install || install instanceof Error) {
    const inGit = install ? [install.summary] : missing.map((path) => `${path} is missing from Git`);
    const drift = [...inGit, ...namespaceDrift(namespace, instance.home)];
    return { ...found, owner, drift, controllers: instance.controllers, sync: [] };
  }

  const draft = unchangedDraft(spec.install, files, '');
  const observed = await observeInstall(run, instance, checkoutAfter(snapshot, draft), install);
  const { live } = observed;
  const health = reportHealth({ ...install, controllers: observed.install.controllers }, live, operation);
  const home = namespaceRef(install.root.metadata.namespace ?? namespace);
  if (!live.find(home)) return { ...found, ...health, drift: [missingDrift(home, live.terminating)] };
  const facts = await completeFacts(run, { ...observed, former: install, draft });
  return { ...found, ...health, owner, drift: driftOfPlan(planBootstrap(facts)) };
}
