import { isKind, kindOfCrd } from '../../flux/objects.js';
import { isAtLeast, isNewer } from '../../spec/flux.js';
import { textAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeId, describeObject } from '../../support/kube-object.js';
import { firstLines, firstNames } from '../../support/wording.js';
import { isDirect } from '../model/annotations.js';
import {
  definitionOf,
  droppedVersions,
  dropsStorage,
  migrationVersion,
  undeclaredFields,
  versionsOf,
} from '../model/definitions.js';
import type { Facts, Probe } from '../model/facts.js';
import type { Finding } from '../model/finding.js';
import { refusal, unlessForced, warning } from '../model/finding.js';
import { labelOf, runningVersion } from '../model/parts.js';
import type { Plan } from '../model/step.js';
import { only } from '../model/step.js';

const maxListed = 20;

type CrdChange = Record<'wanted' | 'found', KubeObject>;

/** Refuses to drop an API version that the cluster cannot be migrated from, or that manifests in Git still use. */
export function* guardDroppedVersions(
  facts: Facts,
  plan: Plan,
  { apiUses, unknownFields = [] }: Probe,
): Iterable<Finding> {
  const { live, version: release, spec } = facts;
  const running = runningVersion(live.controllers) ?? '';
  const isDowngrade = isNewer(running, release);
  const drops = only('migrate', plan.before).map(({ ref: wanted }) => ({ wanted, found: live.find(wanted) ?? wanted }));
  const unmigratable = drops.filter(({ wanted, found }) => !migrationVersion(wanted, found));
  if (unmigratable.length > 0) {
    yield refuseVersionJump(unmigratable, running, release);
    return;
  }

  const lines = drops.flatMap(({ wanted, found }) => {
    const [group, dropped] = [textAt(wanted, 'spec', 'group'), droppedVersions(wanted, found)];
    return apiUses
      .filter(({ id, version }) => id.endsWith(`_${group}_${kindOfCrd(found).kind}`) && dropped.includes(version))
      .map(
        ({ id, version, applier }) =>
          `${describeId(id)} is ${version} in ${applier}; use ${group}/${migrationVersion(wanted, found)}`,
      );
  });
  if (lines.length > 0) {
    yield unlessForced(spec.install, {
      summary: `Flux ${release} drops API versions that your manifests still use`,
      detail: firstLines(lines, maxListed),
      remedy: `Change their apiVersion in Git${isDowngrade ? '' : ', as "flux migrate -f ." does'}, let Flux sync that, and run again. With \`force\`, those Kustomizations fail until you have.`,
    });
  }

  if (unknownFields.length === 0) return;
  const unknown = unknownFields.map(({ object, fields }) => `${describeObject(object)}: ${firstNames(fields, 5)}`);
  const explanation = {
    summary: `Flux ${release} does not know some fields that the cluster's objects have`,
    detail: firstLines(unknown, maxListed),
    remedy: 'Remove them in Git, let Flux sync that, and run again.',
  };
  // A migration erases the unknown fields. Without one, they stay stored and are ignored.
  const erases = unknownFields.some(({ object }) =>
    drops.some(({ wanted, found }) => dropsStorage(wanted, found) && isKind(object, kindOfCrd(found))),
  );
  yield erases
    ? unlessForced(spec.install, {
        ...explanation,
        remedy: `${explanation.remedy} With \`force\`, the objects lose them.`,
      })
    : warning(explanation);
}

/** Objects can only be moved to a version that both the running controllers and the coming ones know. */
function refuseVersionJump(unmigratable: readonly CrdChange[], from: string, to: string): Finding {
  const [older, newer] = isNewer(from, to) ? [to, from] : [from, to];
  // 2.7 serves the last beta and the stable version of every kind. 2.6 is the last with the betas before those.
  const bridges = [...(isAtLeast(older, 'v2.2') ? [] : ['v2.6.4']), 'v2.7.5'].filter(
    (each) => isNewer(each, older) && isNewer(newer, each),
  );
  const route = older === from ? bridges : bridges.toReversed();
  const lines = unmigratable.map(
    ({ wanted, found }) =>
      `${wanted.metadata.name}: from ${versionsOf(found, 'served').join(', ')} to ${versionsOf(wanted, 'served').join(', ')}`,
  );
  return refusal({
    summary: `The cluster stores ${unmigratable[0]?.wanted.metadata.name} as ${versionsOf(unmigratable[0]?.found, 'storage')}, which the wanted Flux lacks`,
    detail: `The two releases have no API version in common to migrate its objects to:\n${firstLines(lines, maxListed)}`,
    remedy:
      route.length > 0
        ? `Go through ${route.join(', then ')}: set \`version\` to each in turn, and then to ${to}.`
        : 'Set `version` to a release in between, and go on from there, one minor release at a time.',
    field: 'version',
  });
}

/** Refuses objects with a kind or fields that the cluster will lack, in cases that no server-side dry run covers. */
export function* guardKinds({ version, install, spec }: Facts, plan: Plan, { unserved }: Probe): Iterable<Finding> {
  for (const { object, comesWithRoot } of unserved) {
    const name = describeObject(object);
    const explanation = {
      summary: `The cluster does not serve the kind of ${name}`,
      detail: `Flux stops at it, and syncs nothing, until the cluster has a CustomResourceDefinition for ${object.apiVersion}.`,
      remedy: `Install that first, or move the object from ${spec.install.fluxFolder} to a Kustomization that depends on it.`,
    };
    if (comesWithRoot) yield { type: 'done', message: `${name} is left to Flux, which brings its CRD` };
    else yield plan.commit || isDirect(object) ? refusal(explanation) : warning(explanation);
  }
  for (const { ref } of only('apply', plan.after)) {
    const definition = definitionOf(ref, install.objects);
    const fields = definition ? undeclaredFields(ref, definition) : [];
    if (fields.length === 0) continue;
    yield refusal({
      summary: `${describeObject(ref)} has no ${firstNames(fields, 5)} in Flux ${labelOf(definition, 'version') ?? version}`,
      remedy: 'Remove the option or the patch that sets it, or set `version` to a release that has it.',
    });
  }
}
