import { isDeepStrictEqual } from 'node:util';
import { textAt, valueAt } from '../support/data.js';
import type { KubeObject } from '../support/kube-object.js';
import { objectId } from '../support/kube-object.js';
import type { Job, Render } from './controller.js';
import { wholeSpecOf } from './fields.js';
import { dependenciesOf } from './graph.js';
import { installedOf, isSameTarget, reinstallsForChartName, targetOf } from './helm/release.js';
import { isGenerated } from './inventory.js';
import { helmReleases, isApplier, isKind, isSuspended, readyConditionOf } from './objects.js';
import type { Inputs } from './simulate.js';
import { attempt, Unrendered } from './unrendered.js';
import type { Renderer } from './world.js';

/** One Kustomization or HelmRelease in two worlds. */
export interface Pair {
  /** Undefined if it is new. */
  readonly before: Inputs | undefined;
  readonly after: Inputs;
  /** As the cluster has it. */
  readonly live: KubeObject | undefined;
  readonly isRoot: boolean;
  /** As `World.knownBuilds`. */
  readonly known?: Readonly<Record<'before' | 'after', readonly KubeObject[]>> | undefined;
}

export interface Renders {
  /** Undefined if what Flux has applied need not be what it would render without the change. */
  readonly before: Render | Unrendered | undefined;
  readonly after: Render | Unrendered;
  /** Whether both lack some objects that they share. */
  readonly isPartial?: boolean;
  /** Whether Helm uninstalls the release first. */
  readonly reinstalls?: boolean;
  /** Whether Flux keeps its former files for now, because a source is suspended or a chart's version stays the same. */
  readonly isHeldBack?: boolean;
}

/** Renders a pair, unless its inputs turn out to be equal. It compares them as cheaply as it can. */
export async function renderPair(pair: Pair, renderer: Renderer): Promise<Renders | undefined> {
  const { before, after, live, known } = pair;
  const isUnblocked = before !== undefined && unblocks(pair, before);
  const hasSameSettings =
    before?.source.address === after.source.address && (await before.settings()) === (await after.settings());
  if (hasSameSettings && before.source.edition === after.source.edition && !isUnblocked && !known) return undefined;

  const [formerJob, job] = await Promise.all([before && attempt(before.prepare), attempt(after.prepare)]);
  const former = formerJob instanceof Unrendered ? undefined : formerJob;
  const isMoved = changesTarget(pair);
  if (job instanceof Unrendered) {
    if (known && hasSameSettings && !former && ['unknown', 'failed'].includes(job.verdict))
      return { before: { objects: known.before }, after: { objects: known.after }, isPartial: true };
    return { before: formerJob instanceof Unrendered ? formerJob : undefined, after: job, reinstalls: isMoved };
  }
  if (job.digest === former?.digest && !isUnblocked && !startsForcing(pair)) return undefined;

  const isHeldBack =
    changesSource(pair) &&
    (after.source.isSuspended || (job.packaging !== undefined && job.packaging === former?.packaging));
  const reinstalls = isMoved || (await changesChartName(pair, former, job));
  const revision = installedOf(live)?.revision ?? 0;
  // A Kustomization or HelmRelease that fails, or has been suspended, may be far behind its inputs.
  const isBehind = isUnblocked || (live !== undefined && failedToApply(live));
  const render = async (without?: ReadonlySet<string>): Promise<Renders> => {
    const [was, now] = await Promise.all([
      former
        ? attempt(() => former.render(renderer, { without, isUpgrade: revision > 1 }))
        : (formerJob as Unrendered | undefined),
      attempt(() => job.render(renderer, { without, isUpgrade: revision > 0 && !reinstalls })),
    ]);
    const isTrusted = !isBehind || without !== undefined || was instanceof Unrendered;
    return {
      before: isTrusted ? was : undefined,
      after: now,
      isPartial: without !== undefined,
      reinstalls,
      isHeldBack,
    };
  };

  const own = new Set(job.parts);
  const shared = new Set(former?.parts?.filter((part) => own.has(part)));
  if (shared.size === 0 || startsForcing(pair)) return render();
  // An upgrade of Flux changes only the root's Flux folder, and should not cost a build of all else that the root applies.
  const partial = pair.isRoot && !isBehind ? await render(shared) : undefined;
  if (partial && standsAlone(partial, after.applier)) return partial;
  const whole = await render();
  if (!(whole.before instanceof Unrendered && whole.after instanceof Unrendered)) return whole;
  const fallback = partial ?? (await render(shared));
  return fallback.before instanceof Unrendered ? whole : fallback;
}

/** Whether Flux has failed to build or apply, so that the inventory is from an earlier revision. */
export function failedToApply(applier: KubeObject): boolean {
  const ready = readyConditionOf(applier);
  const reasons = /^(BuildFailed|ReconciliationFailed|PruneFailed|(Upgrade|Install|Rollback)(Failed|Succeeded))$/;
  return textAt(ready, 'status') === 'False' && reasons.test(textAt(ready, 'reason') ?? '');
}

/**
 * Whether the change may let Flux catch up with what is committed already. Any change may mend an applier or a source that
 * fails, even one of a field that cannot affect its objects.
 */
function unblocks({ after: { applier, source }, live, isRoot }: Pair, before: Inputs): boolean {
  if (!live) return false;
  const former = before.applier;
  const differs = (partOf: (each: KubeObject) => unknown): boolean =>
    !isDeepStrictEqual(partOf(former), partOf(applier));
  const resumes = !isRoot && isSuspended(former) && !isSuspended(applier);
  const isMended = Boolean(before.source.failing) && before.source.failing !== source.failing;
  const fetchesAgain = !source.isSuspended && (before.source.isSuspended || isMended);
  const stopsWaiting = textAt(readyConditionOf(live), 'reason') === 'DependencyNotReady' && differs(dependenciesOf);
  return resumes || fetchesAgain || stopsWaiting || (failedToApply(live) && differs(wholeSpecOf));
}

export function startsForcing({ before, after }: Pair): boolean {
  return valueAt(after.applier, 'spec', 'force') === true && valueAt(before?.applier, 'spec', 'force') !== true;
}

export function changesSource({ before, after: { source } }: Pair): boolean {
  return before !== undefined && (before.source.address !== source.address || before.source.edition !== source.edition);
}

function changesTarget({ before, after, live }: Pair): boolean {
  if (!live || !isKind(live, helmReleases)) return false;
  const target = targetOf(after.applier);
  const formers = [installedOf(live) ?? targetOf(live), targetOf(before?.applier ?? live)];
  return formers.every((former) => !isSameTarget(former, target));
}

async function changesChartName({ after, live }: Pair, former: Job | undefined, job: Job): Promise<boolean> {
  if (!live || !job.chartName || !reinstallsForChartName(after.applier)) return false;
  const [was, now] = await Promise.all([former?.chartName && attempt(former.chartName), attempt(job.chartName)]);
  const formers = [was, installedOf(live)?.chartName].filter((name) => typeof name === 'string');
  return typeof now === 'string' && formers.length > 0 && !formers.includes(now);
}

/** Whether a partial build drops nothing, and has nothing that the rest of the build could refer to or change. */
function standsAlone({ before, after }: Renders, root: KubeObject): boolean {
  if (!before || before instanceof Unrendered || after instanceof Unrendered) return false;
  const staying = new Set(after.objects.map(objectId));
  const isInert = (object: KubeObject): boolean =>
    !isGenerated(object) && (!isApplier(object) || objectId(object) === objectId(root));
  return before.objects.every((object) => staying.has(objectId(object))) && after.objects.every(isInert);
}
