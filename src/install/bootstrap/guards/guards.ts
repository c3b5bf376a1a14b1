import type { Comparison, Deletion } from '../../../flux/compare.js';
import { noPruning, pathOf } from '../../../flux/objects.js';
import { describeOrigin, refOf } from '../../../flux/source/origin.js';
import type { Spec } from '../../../spec/spec.js';
import type { FluxstrapError } from '../../../support/errors.js';
import type { KubeObject } from '../../../support/kube-object.js';
import { describeObject, objectId } from '../../../support/kube-object.js';
import { firstNames } from '../../../support/wording.js';
import { consentOf, guardDeletions } from '../../guards/deletions.js';
import { guardPlan } from '../../guards/guards.js';
import { guardChangeOver, guardFluxUnchanged, guardTakeover } from '../../guards/owner.js';
import { guardFormerSource } from '../../guards/sync.js';
import { isDirect } from '../../model/annotations.js';
import { dropsStorage } from '../../model/definitions.js';
import type { Facts, Probe } from '../../model/facts.js';
import type { Finding } from '../../model/finding.js';
import { refusal, warning } from '../../model/finding.js';
import type { Install } from '../../model/install.js';
import type { PriorRun } from '../../model/prior.js';
import { isVital } from '../../model/protection.js';
import type { Plan } from '../../model/step.js';
import { only } from '../../model/step.js';
import { followsBranch, isOurRepository } from '../model/connections.js';
import type { Draft, GitFacts } from '../model/facts.js';
import { extraTestOf } from '../render/extra-files.js';
import { editsBetween, filePaths, objectsIn } from '../render/files.js';
import { guardIdlePatches } from './idle-patches.js';
import { guardLogin } from './login.js';
import { guardOverwrites, guardPatches } from './overwrites.js';

export function guardBootstrap(facts: GitFacts, plan: Plan, probe: Probe, prior: PriorRun): Iterable<Finding> {
  const { filesProblem, forecast } = probe;
  return guardPlan(facts, plan, probe, [
    ...(changesOver(facts) ? guardChangeOver('install', facts, prior, 'converge') : []),
    ...guardTakeover({ ...facts, install: facts.committed }),
    ...guardOtherRef(facts),
    ...guardOverwrites(facts, prior),
    ...guardPatches(facts),
    ...guardIdlePatches(facts),
    ...(changesOver(facts) ? guardFluxUnchanged(facts, 'kustomizationOverride') : []),
    ...(filesProblem ? [filesProblem] : []),
    ...(filesProblem instanceof Error ? [] : guardPruning(facts, forecast)),
    ...(probe.peerFindings ?? []),
    ...guardRelease(facts, plan),
    ...guardLogin(facts, plan, probe),
    ...guardFormerSource(
      facts,
      'Change their sourceRef in Git. Until then their workloads keep running, but get no updates.',
    ),
  ]);
}

function changesOver({ live }: Facts): boolean {
  return live.controllers.some(isDirect);
}

/** Checks a cluster that follows another ref than the branch that we commit to. */
function* guardOtherRef({ spec: { git }, draft, install: { source }, live }: GitFacts): Iterable<Finding> {
  const following = `${describeObject(source)} follows ${describeOrigin(source)}`;
  if (live.formerRoots.length > 0 && refOf(source) !== `refs/heads/${git.branch}`)
    yield selfPruneError(
      `${following}, where the root Kustomization keeps its old name.`,
      'Rename it while the source follows the branch.',
    );
  if (draft.files.size === 0 || !isOurRepository(git, source) || followsBranch(git, source)) return;
  yield warning({
    summary: `The cluster does not follow ${git.branch}, so this commit does not reach it`,
    detail: `${following}.`,
    remedy: 'Bring the commit there, and Flux applies it.',
  });
}

/** Checks for a release that the root would fail to apply from Git. */
function* guardRelease({ spec, version, live }: GitFacts, plan: Plan): Iterable<Finding> {
  if (!plan.commit) return;
  if (version === 'v2.9.0' && spec.install.variables) {
    yield refusal({
      summary: '`variables` cannot be used with Flux v2.9.0',
      detail: "One of its CRDs has a variable in a description, on which the root's every sync would fail.",
      remedy: 'Set `version` to v2.9.1 or later.',
      field: 'version',
    });
  }
  if (!spec.delivery.isImmediate && only('migrate', plan.before).some(({ ref }) => dropsStorage(ref, live.find(ref)))) {
    const summary = 'After the merge, Flux syncs nothing until a run has migrated its stored objects';
    yield warning({ summary, remedy: 'Run again as soon as the change is merged.' });
  }
}

/** Refuses to commit a file that the reviewed plan showed as unchanged. */
export function* guardStalePlan({ delivery }: Spec, draft: Draft, { mayChange }: PriorRun): Iterable<Finding> {
  const unplanned =
    mayChange && delivery.writesFiles
      ? [...editsBetween(draft.existing, draft.wanted).keys()].filter((path) => !mayChange.includes(path))
      : [];
  if (unplanned.length === 0) return;
  yield refusal({
    summary: 'The plan is out of date',
    detail: `It showed no change to ${firstNames(unplanned, 5)}, but Git or the cluster has moved since, and Flux ${draft.version} now needs one.`,
    remedy: 'Plan again, with a refresh, and apply that.',
  });
}

/** Refuses a run after which Flux would prune workloads, or a part of itself that it needs. */
function* guardPruning(facts: GitFacts, forecast: Comparison): Iterable<Finding> {
  const { draft, install, former } = facts;
  const spec = facts.spec.install;
  const hasDeletions = forecast.deletions.length > 0;
  const generated = new Set(hasDeletions ? objectsIn(draft.wanted, filePaths(spec).components).map(objectId) : []);
  // A deleted namespace explains the rest, so it comes first.
  const needed = forecast.deletions
    .map(({ object }) => object)
    .filter((object) => isNeeded(object, install, generated))
    .sort((a, b) => Number(b.kind === 'Namespace') - Number(a.kind === 'Namespace'));
  if (needed.length > 0) {
    yield selfPruneError(
      `It would no longer hold ${firstNames(needed.map(describeObject), 10)}.`,
      `Keep them in ${spec.fluxFolder}, and that within ./${pathOf(install.root)}. To drop a controller, change \`components\`. To manage an object elsewhere, first annotate it in Git with ${noPruning}: disabled.`,
    );
  }
  const isNeededOrInside = ({ object, cause }: Deletion): boolean => needed.includes(object) || needed.includes(cause);
  const others = { ...forecast, deletions: forecast.deletions.filter((each) => !isNeededOrInside(each)) };
  yield* guardDeletions(others, { ...consentOf(facts, former?.source), isExtra: extraTestOf(spec, draft.existing) });
}

function selfPruneError(detail: string, remedy: string): FluxstrapError {
  return refusal({ summary: 'This change would make the running Flux prune itself', detail, remedy });
}

/** A controller and its CRDs may be pruned once `components` no longer lists it. */
function isNeeded(object: KubeObject, install: Install, generated: ReadonlySet<string>): boolean {
  const controllerKinds = ['CustomResourceDefinition', 'ClusterRoleBinding', 'Deployment', 'ServiceAccount'];
  return controllerKinds.includes(object.kind) ? generated.has(objectId(object)) : isVital(object, install);
}
