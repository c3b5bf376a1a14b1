import { applyInStages } from '../cluster/apply.js';
import { FluxstrapError } from '../support/errors.js';
import { describeObject, objectId } from '../support/kube-object.js';
import { firstNames } from '../support/wording.js';
import { awaitDeletion } from './execute/await-deletion.js';
import { type GitOutcome, publish } from './execute/deliver.js';
import { foreignObjects } from './guards/owner.js';
import { shieldFromPruning } from './model/annotations.js';
import { isTerminating, labels, namespaceRef, sourceOf } from './model/flux-objects.js';
import { markIfCreatedElsewhere } from './namespace.js';
import { observe, survey } from './observe/cluster.js';
import { handOver, otherReaders, rootsToHold } from './plan/hand-over.js';
import { dropFormerProvider, publishClusterKey } from './plan/login.js';
import { clusterChanges, isHealthy } from './plan/objects.js';
import { secretRefs, staleSecrets, writeSecret } from './plan/secrets.js';
import type { Plan } from './planning.js';
import type { Sources } from './render/draft.js';
import type { Run } from './run.js';
import { HealthWatch, requestReconcile } from './wait/health-watch.js';
import { confirmStillPublished } from './wait/still-published.js';

export interface Converged extends Omit<GitOutcome, 'plan'> {
  /** The objects that were created or changed. */
  readonly applied: readonly string[];
  /** False after a warning about health, and where that was not waited for. */
  readonly healthy: boolean;
  readonly server: string;
}

/** Create, update, adopt and repair: closes whatever gap there is between the spec, Git and the cluster. */
export async function converge(run: Run, sources: Sources): Promise<Converged> {
  const { plan, ...published } = await publish(run, sources);
  const outcome = { ...published, server: run.cluster.server };
  if (!plan) return { ...outcome, applied: [], healthy: false };
  const planned = await withoutTerminating(run, plan);
  const { install, live, changes } = planned;
  const applied = await run.withSlot(() => apply(run, planned));
  await warnOfFormerSources(run, planned);
  if (rootsToHold(install, live).length > 0) await handOver(run, install, live);
  if (run.spec.git.push !== 'direct') await shieldFromPruning(run.cluster, [live.find(install.root) ?? install.root]);
  const healthy = await checkHealth(run, planned, outcome.pushed || applied.length > 0 || changes.deferred);
  if (outcome.pushed && outcome.commit && healthy) {
    await confirmStillPublished(run, planned, outcome.commit);
  }
  return { ...outcome, applied, healthy };
}

/** Nothing can be applied over an object that is being deleted, or into such a namespace. */
async function withoutTerminating(run: Run, planned: Plan): Promise<Plan> {
  const { spec, cluster } = run;
  const { install } = planned;
  const { namespace } = spec.install;
  const others = secretRefs(spec, install);
  const refs = [namespaceRef(namespace), ...install.objects, ...others];
  const terminating = [...new Set(refs.flatMap((ref) => planned.live.find(ref) ?? []))].filter(isTerminating);
  if (terminating.length === 0) return planned;
  await awaitDeletion(run, terminating, namespace);
  const live = await observe(cluster, await survey(cluster, namespace), { install, namespace, others });
  return withoutTerminating(run, { ...planned, live, changes: clusterChanges(install, live, true) });
}

async function apply(run: Run, { install, live, changes }: Plan): Promise<string[]> {
  const { cluster, operation } = run;
  const secrets = await staleSecrets(run, install, live);
  const applied = [...changes.apply, ...secrets.map(({ ref }) => ref)].map(describeObject);
  const handsOver = rootsToHold(install, live).length > 0;
  if (applied.length > 0) operation.report({ type: 'step', message: `Applying ${applied.length} objects` });

  const namespaces = changes.apply.filter(({ kind }) => kind === 'Namespace');
  for (const namespace of namespaces) await markIfCreatedElsewhere(cluster, live.find(namespace));
  await applyInStages(cluster, namespaces);
  // Before the Deployments, so that the first image pull and the first fetch have their credentials.
  await Promise.all(secrets.map((secret) => writeSecret(cluster, secret)));
  applied.push(...(await publishClusterKey(run, { install, live })));
  await dropFormerProvider(run, { install, live });
  const rest = changes.apply.filter(
    (object) => !namespaces.includes(object) && !(handsOver && object === install.root),
  );
  await applyInStages(cluster, rest);
  for (const taken of foreignObjects(install, live)) {
    await cluster.patch(taken, { metadata: { labels: { [labels.managedBy]: null } } });
  }
  operation.report({
    type: 'done',
    message: applied.length > 0 ? `Applied ${applied.length} objects` : 'The cluster is up to date',
  });
  return applied;
}

async function warnOfFormerSources(
  { cluster, operation }: Run,
  { install, live }: Pick<Plan, 'install' | 'live'>,
): Promise<void> {
  const built = new Set(install.objects.map(objectId));
  for (const source of live.roots.flatMap((root) => live.find(sourceOf(root)) ?? [])) {
    const readers = built.has(objectId(source)) ? [] : await otherReaders(cluster, source, live);
    if (readers.length === 0) continue;
    operation.report({
      type: 'warning',
      summary: `${describeObject(source)} is now called ${install.source.metadata.name}`,
      detail: `These still name the old one: ${firstNames(readers.map(describeObject), 10)}.`,
      remedy: 'Change their sourceRef in Git. Until then their workloads keep running, but get no updates.',
    });
  }
}

async function checkHealth(run: Run, { install, live }: Plan, changed: boolean): Promise<boolean> {
  const { spec, operation } = run;
  const { healthCheck } = spec.install;
  const refresh = live.roots.length > 0 || live.find(install.source) !== undefined;
  let healthy = !changed && isHealthy(install, live);
  if (healthCheck === 'skip') {
    if (changed && refresh) await requestReconcile(run, install.source);
    return healthy;
  }
  try {
    if (!healthy) operation.report({ type: 'step', message: 'Waiting for Flux to become healthy' });
    healthy ||= await new HealthWatch(run, install).everything({ refresh });
    operation.report({ type: 'done', message: 'Flux is running' });
  } catch (error) {
    if (healthCheck !== 'warn' || !(error instanceof FluxstrapError) || error.code !== 'unhealthy') throw error;
    operation.report({ type: 'warning', summary: error.summary, detail: error.detail });
  }
  return healthy;
}
