import type { FileSource } from '../../manifests/build.js';
import { versionOfComponents } from '../../manifests/recover.js';
import { newest } from '../../spec/flux.js';
import { FluxstrapError } from '../../support/errors.js';
import { groupOf, type KubeObject } from '../../support/kube-object.js';
import { guardDroppedVersions } from '../guards/api-versions.js';
import { kubernetesShortfall, leastKubernetes } from '../guards/kubernetes-version.js';
import { lackingOf, rightsToWait, rightsToWrite } from '../guards/rights.js';
import { crds, isKind, isTerminating, labelOf, namespaceRef } from '../model/flux-objects.js';
import { secretRefs } from '../plan/secrets.js';
import type { Plan } from '../planning.js';
import { filePaths } from '../render/files.js';
import type { ClusterRun, Run } from '../run.js';

/** Asks the cluster whether it can take a plan, so that Git does not get ahead of it. It writes nothing. */
export async function preflight(run: Run, plan: Plan, files: FileSource): Promise<void> {
  if (plan.files.size === 0 && plan.changes.apply.length === 0) return;
  const checks = [checkKubernetes(run, plan), checkRights(run, plan), guardDroppedVersions(run, plan, files)];
  // They run side by side, but the first cause is told first: an old cluster also fails the rehearsal.
  for (const result of await Promise.allSettled([...checks, rehearse(run, plan)])) {
    if (result.status === 'rejected') throw result.reason;
  }
}

/** Only a step to a more demanding release is refused. A repair or a patch release must not be held up. */
export async function checkKubernetes(
  { spec, cluster, operation }: ClusterRun & { readonly spec: Pick<Run['spec'], 'install'> },
  {
    version,
    existing,
    live,
  }: Pick<Plan, 'version' | 'existing'> & { readonly live: Pick<Plan['live'], 'controllers'> },
): Promise<void> {
  const running = newest(live.controllers.map((controller) => labelOf(controller, 'version')));
  const shortfall = version === running ? undefined : kubernetesShortfall(await cluster.version(), version);
  if (!shortfall) return;
  const inGit = versionOfComponents(existing.get(filePaths(spec.install).components) ?? '');
  const asksForMore = leastKubernetes(version) > leastKubernetes(newest([running, inGit]) ?? '');
  if (asksForMore && !spec.install.allowUnsupportedKubernetes) {
    const remedy = `${shortfall.remedy} To go on regardless, set \`allowUnsupportedKubernetes\`.`;
    throw new FluxstrapError('refused', { ...shortfall, remedy });
  }
  operation.report({ type: 'warning', ...shortfall });
}

async function checkRights({ spec, cluster }: Run, { install, live, changes }: Plan): Promise<void> {
  const absentSecrets = secretRefs(spec, install).filter((ref) => !live.find(ref));
  const created = spec.install.disableSecretCreation ? [] : absentSecrets;
  const awaited = spec.install.healthCheck === 'skip' ? [] : [...install.controllers, install.source, install.root];
  const lacking = await lackingOf(cluster, [
    ...[...changes.apply, ...created].flatMap((ref) => rightsToWrite(ref, live.find(ref) !== undefined)),
    ...[install.source, install.root].flatMap((ref) => rightsToWrite(ref, true)),
    ...[...changes.apply.filter((object) => isKind(object, crds)), ...awaited].flatMap(rightsToWait),
  ]);
  if (lacking) throw new FluxstrapError('cluster', lacking);
}

/** Lets the API server judge what it can before the push: once in Git, a bad object stops every sync. */
async function rehearse({ cluster }: Run, { files, changes, live, migrations }: Plan): Promise<void> {
  if (files.size === 0) return;
  const objects = changes.apply;
  const newSchemas = objects.filter((object) => isKind(object, crds)).map(({ metadata }) => metadata.name);
  const canJudge = (object: KubeObject): boolean => {
    const { namespace } = object.metadata;
    const found = live.find(object);
    const home = namespace === undefined ? undefined : live.find(namespaceRef(namespace));
    // Judging a CRD is slow, and a new one has no stored objects to clash with.
    const isJudgeable = namespace === undefined ? found !== undefined || !isKind(object, crds) : home !== undefined;
    if (!isJudgeable || isTerminating(home) || isTerminating(found) || migrations.includes(object)) return false;
    return !newSchemas.some((name) => name.endsWith(`.${groupOf(object)}`));
  };
  await Promise.all(objects.filter(canJudge).map((object) => cluster.apply(object, { dryRun: true })));
}
