import { textAt } from '../../support/data.js';
import { describeId, type KubeObject } from '../../support/kube-object.js';
import { firstLines } from '../../support/wording.js';
import { droppedVersions, versionsOf } from '../model/definitions.js';
import type { Facts, Probe } from '../model/facts.js';
import type { Finding } from '../model/finding.js';
import { refusal } from '../model/finding.js';
import { kindOfCrd } from '../model/flux-objects.js';
import type { Plan } from '../model/step.js';
import { only } from '../model/step.js';

const maxListed = 20;

/** Refuses to drop an API version that the cluster cannot be migrated from, or that manifests in Git still use. */
export function* guardDroppedVersions({ live, draft }: Facts, plan: Plan, { apiUses: uses }: Probe): Iterable<Finding> {
  const drops = only('migrate', plan.before).map(({ ref: crd }) => ({
    crd,
    dropped: droppedVersions(crd, live.find(crd)),
  }));
  for (const { crd, dropped } of drops) yield* guardStorage(crd, live.find(crd) ?? crd, dropped);
  const lines = drops.flatMap(({ crd, dropped }) => {
    const { apiVersion, kind } = kindOfCrd(live.find(crd) ?? crd);
    const suffix = `_${textAt(crd, 'spec', 'group')}_${kind}`;
    return uses
      .filter(({ id, version }) => id.endsWith(suffix) && dropped.includes(version))
      .map(({ id, version, applier }) => `${describeId(id)} is ${version} in ${applier}; use ${apiVersion}`);
  });
  if (lines.length === 0) return;
  yield refusal({
    summary: `Flux ${draft.version} drops API versions that your manifests still use`,
    detail: firstLines(lines, maxListed),
    remedy:
      'Change their apiVersion in Git, as "flux migrate -f ." does, let Flux sync that, and run again. With `force`, those Kustomizations fail until you have.',
  });
}

/** Objects can only be moved to a version that both the running controllers and the coming ones know. */
function* guardStorage(wanted: KubeObject, found: KubeObject, dropped: readonly string[]): Iterable<Finding> {
  const lost = versionsOf(found, 'storage').find(
    (name) => dropped.includes(name) && !versionsOf(wanted).includes(name),
  );
  if (!lost) return;
  yield refusal({
    summary: `The cluster stores ${wanted.metadata.name} as ${lost}, which the wanted Flux lacks`,
    detail: `It has only ${versionsOf(wanted).join(', ')}, so the stored objects could not be read.`,
    remedy: `Set \`version\` to a release in between that has both, and go on from there: one minor release at a time always works for an upgrade.`,
    field: 'version',
  });
}
