import type { FileSource } from '../../manifests/build.js';
import { textAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import { describeId, describeObject, type KubeObject, objectId } from '../../support/kube-object.js';
import { firstLines } from '../../support/wording.js';
import { droppedVersions, versionsOf } from '../execute/migrate.js';
import { inventoryEntries, kindOfCrd, kustomizations } from '../model/flux-objects.js';
import { tryBuildPath } from '../observe/build.js';
import type { Plan } from '../planning.js';
import type { Run } from '../run.js';

/** An object as some manifest in Git declares it. */
interface Use {
  readonly id: string;
  readonly version: string;
  readonly applier: string;
}

const maxListed = 20;

/** Refuses to drop an API version that the cluster cannot be migrated from, or that manifests in Git still use. */
export async function guardDroppedVersions(run: Run, plan: Plan, files: FileSource): Promise<void> {
  const { migrations, live } = plan;
  if (migrations.length === 0) return;
  const drops = migrations.map((crd) => ({ crd, dropped: droppedVersions(crd, live.find(crd)) }));
  for (const { crd, dropped } of drops) guardStorage(crd, live.find(crd) ?? crd, dropped);
  if (run.spec.install.force) return;

  const uses = await usesInGit(run, plan, files);
  const lines = drops.flatMap(({ crd, dropped }) => {
    const { apiVersion, kind } = kindOfCrd(live.find(crd) ?? crd);
    const suffix = `_${textAt(crd, 'spec', 'group')}_${kind}`;
    return uses
      .filter(({ id, version }) => id.endsWith(suffix) && dropped.includes(version))
      .map(({ id, version, applier }) => `${describeId(id)} is ${version} in ${applier}; use ${apiVersion}`);
  });
  if (lines.length === 0) return;
  throw new FluxstrapError('refused', {
    summary: `Flux ${plan.version} drops API versions that your manifests still use`,
    detail: firstLines(lines, maxListed),
    remedy:
      'Change their apiVersion in Git, as "flux migrate -f ." does, let Flux sync that, and run again. With `force`, those Kustomizations fail until you have.',
  });
}

/** Objects can only be moved to a version that both the running controllers and the coming ones know. */
function guardStorage(wanted: KubeObject, found: KubeObject, dropped: readonly string[]): void {
  const lost = versionsOf(found, 'storage').find(
    (name) => dropped.includes(name) && !versionsOf(wanted).includes(name),
  );
  if (!lost) return;
  throw new FluxstrapError('refused', {
    summary: `The cluster stores ${wanted.metadata.name} as ${lost}, which the wanted Flux lacks`,
    detail: `It has only ${versionsOf(wanted).join(', ')}, so the stored objects could not be read.`,
    remedy: `Set \`version\` to a release in between that has both, and go on from there: one minor release at a time always works for an upgrade.`,
    field: 'version',
  });
}

/** Inventories tell of every repository that the cluster syncs. For the root, the coming commit is newer. */
async function usesInGit(run: Run, { install, live }: Plan, files: FileSource): Promise<Use[]> {
  const { cluster } = run;
  const served = await cluster.servedKind('kustomize.toolkit.fluxcd.io', kustomizations.kind);
  const [appliers, built] = await Promise.all([
    served ? cluster.list(served) : [],
    tryBuildPath(run, files, install.root),
  ]);
  const roots = new Set(live.roots.map(objectId));
  const coming = (built ?? install.objects).map((object) => ({
    id: objectId(object),
    version: object.apiVersion.replace(/.*\//, ''),
    applier: describeObject(install.root),
  }));
  const known = new Set(coming.map(({ id }) => id));
  const applied = appliers
    .filter((applier) => !(built && roots.has(objectId(applier))))
    .flatMap((applier) => inventoryEntries(applier).map((entry) => ({ ...entry, applier: describeObject(applier) })));
  return [...coming, ...applied.filter(({ id }) => !known.has(id))];
}
