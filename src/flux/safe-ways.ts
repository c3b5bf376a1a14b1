import { patternOf } from '../spec/object-patterns.js';
import { textAt } from '../support/data.js';
import type { KubeObject } from '../support/kube-object.js';
import { describeObject, objectId } from '../support/kube-object.js';
import { firstNames } from '../support/wording.js';
import type { Change, Comparison, Deletion } from './compare.js';
import { allDeletions, needsConsent } from './consent.js';
import { installedOf, targetOf } from './helm/release.js';
import { helmReleases, isKind, noPruning } from './objects.js';

/** How to make a move or a rename without the deletions that it would cause. */
interface SafeWay {
  readonly summary: string;
  /** Flux must have synced each before the next is made. */
  readonly commits: readonly string[];
}

const maxNamed = 10;

export function safeWaysOf(comparison: Comparison): SafeWay[] {
  const deletions = allDeletions(comparison).filter(needsConsent);
  const deleted = new Map(deletions.map((each) => [objectId(each.object), each]));
  const byCause = new Map<string, [Deletion, ...Deletion[]]>();
  for (const deletion of deletions) {
    const siblings = byCause.get(objectId(deletion.cause));
    if (siblings) siblings.push(deletion);
    else byCause.set(objectId(deletion.cause), [deletion]);
  }
  return [...byCause].flatMap(([id, lost]): SafeWay | SafeWay[] => {
    const [{ cause, via }] = lost;
    const own = deleted.get(id);
    // The way to keep this applier also keeps all that it has applied.
    if (own?.returnsWith) return [];
    if (via === 'uninstall') return renameRelease(cause, comparison.changes) ?? [];
    const moved = lost.filter((each) => each.via === 'prune' && each.returnsWith && objectId(each.returnsWith) !== id);
    const successor = moved[0]?.returnsWith;
    if (!successor) return [];
    return own ? renameKustomization(cause, successor) : moveObjects(moved, cause, successor);
  });
}

export function describeSafeWay({ summary, commits }: SafeWay): string {
  const steps = commits.map((commit, index) => `  ${index + 1}. ${commit}`);
  return [`${summary}, make these commits, and let Flux sync each:`, ...steps].join('\n');
}

function moveObjects(moved: readonly Deletion[], from: KubeObject, to: KubeObject): SafeWay {
  const names = moved.map(({ object }) => describeObject(object));
  return {
    summary: `To move objects from ${describeObject(from)} to ${describeObject(to)} without loss`,
    commits: [
      `Where they are now, add the annotation ${noPruning}: disabled to ${firstNames(names, maxNamed)}.`,
      'Move them, with that annotation.',
      'Remove the annotation.',
    ],
  };
}

function renameKustomization(from: KubeObject, to: KubeObject): SafeWay {
  const hasPolicy = ![undefined, 'MirrorPrune'].includes(textAt(from, 'spec', 'deletionPolicy'));
  return {
    summary: `To replace ${describeObject(from)} with ${describeObject(to)} without loss`,
    commits: [
      `Set ${hasPolicy ? 'spec.deletionPolicy: Orphan' : 'spec.prune: false'} on ${describeObject(from)}.`,
      `Replace it. Only the old object is then deleted, which the pattern ${patternOf(from)} allows.`,
    ],
  };
}

function renameRelease(from: KubeObject, changes: readonly Change[]): SafeWay | undefined {
  const chartOf = ({ spec }: KubeObject): unknown =>
    textAt(spec, 'chart', 'spec', 'chart') ?? textAt(spec, 'chartRef', 'name');
  const to = changes.find(
    ({ before, after }) => !before && after && isKind(after, helmReleases) && chartOf(after) === chartOf(from),
  )?.after;
  if (!to || objectId(to) === objectId(from)) return undefined;
  const { name, namespace, storageNamespace } = installedOf(from) ?? targetOf(from);
  const target = targetOf(to);
  const settings = [
    `spec.releaseName: ${name}`,
    ...(target.namespace === namespace ? [] : [`spec.targetNamespace: ${namespace}`]),
    ...(target.storageNamespace === storageNamespace ? [] : [`spec.storageNamespace: ${storageNamespace}`]),
  ];
  return {
    summary: `To replace ${describeObject(from)} with ${describeObject(to)} without loss`,
    commits: [
      `Set spec.suspend: true on ${describeObject(from)}, so that deleting it uninstalls nothing.`,
      `Replace it, and give the new one ${settings.join(' and ')}. Only the old object is then deleted, which the pattern ${patternOf(from)} allows.`,
    ],
  };
}
