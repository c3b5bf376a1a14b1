import type { Snapshot } from '../git/types.js';
import type { FileSource } from '../manifests/files.js';
import type { Spec } from '../spec/spec.js';
import type { Claims } from './claims.js';
import { guardPlan, guardTarget } from './guards/guards.js';
import { guardHosting } from './guards/hosting.js';
import { guardPromise } from './guards/promise.js';
import { guardPrune } from './losses/prune.js';
import { guardSource } from './losses/source.js';
import type { Facts } from './model/facts.js';
import { enforce, refusal } from './model/finding.js';
import type { Plan } from './model/step.js';
import { emptyPlan, only } from './model/step.js';
import { clusterIdOf } from './observe/cluster.js';
import type { FirstLook } from './observe/facts.js';
import { filesAfter, observeFacts } from './observe/facts.js';
import { probePlan } from './observe/probe.js';
import { movesSource } from './plan/hand-over.js';
import { planHosting } from './plan/hosting.js';
import { planSteps } from './plan/plan.js';
import { sideBranchOf, withReview } from './plan/review.js';
import type { Draft, RenderInputs } from './render/draft.js';
import { draftCommit, unchangedDraft } from './render/draft.js';
import { filePaths, objectsIn } from './render/files.js';
import type { Reader } from './run.js';

/** A plan that has passed every guard. */
export interface Planned {
  /** What Git lacks. */
  readonly draft: Draft;
  /** Undefined while a first install awaits review. */
  readonly facts: Facts | undefined;
  readonly plan: Plan;
}

export interface PlanInputs extends RenderInputs {
  readonly claims: Claims;
}

/** Renders, observes, plans and guards. */
export async function planRun(reader: Reader, look: FirstLook, inputs: PlanInputs): Promise<Planned> {
  const { spec, atHost, operation } = reader;
  enforce(guardHosting(spec, atHost), operation.report);
  const draft = await draftCommit(reader, look.snapshot, look.known.controllers, inputs);
  enforce(guardPromise(spec, draft, inputs.prior));
  if (spec.git.push === 'direct') return { draft, ...(await examine(reader, look, draft, inputs)) };

  // Where we may not push to the branch, the cluster gets what the branch holds, and so never fights it.
  const isProposed = spec.git.push === 'review' && draft.files.size > 0;
  const proposal = isProposed ? await examine(reader, look, draft, inputs, { asProposal: true }) : undefined;
  const merged = asMerged(spec, look.snapshot, draft);
  const { facts, plan } = merged
    ? await examine(reader, look, merged, inputs)
    : { facts: undefined, plan: { ...emptyPlan, ...planHosting(spec, atHost) } };
  if (spec.git.push === 'never') return { draft, facts, plan };
  // What the merge needs migrated cannot wait for the run after it.
  const before = [...only('migrate', proposal?.plan.before ?? []), ...plan.before];
  return { draft, facts, plan: withReview({ ...plan, before }, spec, draft, await isWithdrawn(reader, draft)) };
}

/** A proposal passes the same checks as a commit of ours, but leaves the cluster's login as it is until it is merged. */
async function examine(
  reader: Reader,
  look: FirstLook,
  draft: Draft,
  { claims, prior }: PlanInputs,
  { asProposal = false } = {},
): Promise<{ readonly facts: Facts; readonly plan: Plan }> {
  const { report } = reader.operation;
  const looking = asProposal ? withoutLogin(reader) : reader;
  const [facts, clusterId] = await Promise.all([observeFacts(looking, look, draft), clusterIdOf(reader.cluster)]);
  enforce(guardTarget(facts), report);
  const files = filesAfter(look.snapshot, draft);
  await guardLosses(reader, files, facts);
  const probe = await probePlan(looking, facts, planSteps(facts), files);
  const plan = planSteps(facts, probe);
  enforce(guardPlan(facts, plan, probe, prior), report);
  claims.claim(clusterId, facts);
  return { facts, plan };
}

async function guardLosses(
  reader: Reader,
  files: FileSource,
  { spec, draft, committed: install, former, live }: Facts,
): Promise<void> {
  if (live.roots.length === 0) return;
  const rendered = objectsIn(draft.wanted, filePaths(spec.install).components);
  await guardPrune(reader, { files, install, rendered, before: movesSource(install, live) ? undefined : former }, live);
  await guardSource(reader, files, install, live);
}

function withoutLogin(reader: Reader): Reader {
  const { spec } = reader;
  return {
    ...reader,
    spec: { ...spec, install: { ...spec.install, disableSecretCreation: true } },
    ssh: async () => undefined,
  };
}

/** The draft that changes nothing. Undefined while a first install has yet to be merged. */
function asMerged({ git, install }: Spec, { commit }: Snapshot, draft: Draft): Draft | undefined {
  const missing = Object.values(filePaths(install)).filter((path) => !draft.existing.has(path));
  if (missing.length === 0) return unchangedDraft(install, draft.existing, draft.version);
  if (git.push === 'review' && commit) return undefined;
  throw refusal({
    summary: commit ? `The branch ${git.branch} lacks ${missing.join(', ')}` : 'The repository is empty',
    remedy: `With \`git.push\` at ${git.push}, somebody else must commit first. Or set it to direct.`,
  });
}

/** Whether a request is open for a change that is no longer wanted. */
async function isWithdrawn({ spec, host }: Reader, draft: Draft): Promise<boolean> {
  if (!host || draft.files.size > 0) return false;
  return host.hasPullRequest({ head: sideBranchOf(spec), base: spec.git.branch });
}
