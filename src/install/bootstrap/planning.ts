import { noDifference } from '../../flux/compare.js';
import { allDeletions } from '../../flux/consent.js';
import type { GitDelivery } from '../../spec/delivery.js';
import { objectId } from '../../support/kube-object.js';
import { dropsStorage } from '../model/definitions.js';
import type { Probe } from '../model/facts.js';
import { enforce, refusal } from '../model/finding.js';
import { isProtectedByUs } from '../model/protection.js';
import type { Plan } from '../model/step.js';
import { emptyPlan, only, stepsOf } from '../model/step.js';
import { clusterIdOf } from '../observe/cluster.js';
import { grantsApprovals } from '../plan/approvals.js';
import { unprotect } from '../plan/objects.js';
import type { PlanInputs } from '../run/method.js';
import { planAndGuard } from '../run/method.js';
import { isChange } from '../steps/table.js';
import { guardBootstrap, guardStalePlan } from './guards/guards.js';
import { guardHosting } from './guards/hosting.js';
import { guardSyncedPath } from './guards/target.js';
import type { Readers } from './model/connections.js';
import type { Draft, GitFacts, PlannedBootstrap } from './model/facts.js';
import type { InitialReads } from './observe/facts.js';
import { observeFacts } from './observe/facts.js';
import { findLeftovers } from './observe/review.js';
import { keyTitle } from './plan/deploy-key.js';
import { planHosting } from './plan/hosting.js';
import { planBootstrap } from './plan/plan.js';
import { withReview } from './plan/review.js';
import { probeBootstrap } from './probe/probe.js';
import { draftCommit, unchangedDraft } from './render/draft.js';
import { missingFiles } from './render/files.js';
import { changedSettings } from './summary.js';

type Guarded = Pick<PlannedBootstrap, 'facts' | 'plan' | 'forecast'>;

interface Planning {
  readonly reader: Readers;
  readonly reads: InitialReads;
  readonly inputs: PlanInputs;
}

const planners: Readonly<Record<GitDelivery['by'], (planning: Planning, draft: Draft) => Promise<Guarded>>> = {
  push: planDraft,
  review: planReview,
  others: planAsCommitted,
};

/** Renders, observes, plans and guards. */
export async function planRun(reader: Readers, reads: InitialReads, inputs: PlanInputs): Promise<PlannedBootstrap> {
  const { spec, atHost, operation } = reader;
  enforce(guardHosting(spec, atHost), operation.report);
  const draft = await draftCommit(reader, reads.snapshot, reads.instance.controllers, inputs);
  enforce(guardStalePlan(spec, draft, inputs.prior));
  const guarded = await planners[spec.delivery.by]({ reader, reads, inputs }, draft);
  const [before, after] = [draft.existing, guarded.plan.commit ? draft.wanted : draft.existing];
  const version = guarded.facts?.version ?? draft.version;
  return {
    ...guarded,
    version,
    files: { before, after },
    describeChanges: () => changedSettings(spec.install, before, after),
  };
}

async function planDraft(
  { reader, reads, inputs }: Planning,
  draft: Draft,
  proposedDeletions: readonly string[] = [],
): Promise<Guarded> {
  const { spec, cluster, operation } = reader;
  const [observed, clusterId] = await Promise.all([observeFacts(reader, reads, draft), clusterIdOf(cluster)]);
  const facts: GitFacts = { ...observed, owner: inputs.prior.owner, proposedDeletions };
  const probe = (plan: Plan): Promise<Probe> =>
    probeBootstrap(reader, facts, plan, { snapshot: reads.snapshot, inputs });
  const stages = { guardTarget: guardSyncedPath, plan: planBootstrap, probe, guard: guardBootstrap };
  const guarded = await planAndGuard(facts, stages, inputs, operation);
  inputs.claims.claimNamespace(clusterId, facts);
  const title = spec.git.deployKey && keyTitle(spec, clusterId);
  if (title) inputs.claims.claimKeyTitle(clusterId, spec.git.host, title);
  return { ...guarded, facts };
}

/** Plans to apply what the branch holds, since we may not push to it and Flux would revert anything else. */
async function planAsCommitted(
  planning: Planning,
  draft: Draft,
  proposedDeletions?: readonly string[],
): Promise<Guarded> {
  const { git, install } = planning.reader.spec;
  const missing = missingFiles(install, draft.existing);
  if (missing.length === 0)
    return planDraft(planning, unchangedDraft(install, draft.existing, draft.version), proposedDeletions);
  throw refusal({
    summary: planning.reads.snapshot.commit
      ? `The branch ${git.branch} lacks ${missing.join(', ')}`
      : 'The repository is empty',
    remedy: 'Unless `git.push` is direct, somebody else must commit first.',
  });
}

/** A proposal passes the same guards as a commit of ours, but leaves the cluster's login as it is until it is merged. */
async function planReview(planning: Planning, draft: Draft): Promise<Guarded> {
  const { reader, reads } = planning;
  const { spec, atHost } = reader;
  const proposal =
    draft.files.size > 0 ? await planDraft({ ...planning, reader: withoutLogin(reader) }, draft) : undefined;
  const deleted = allDeletions(proposal?.forecast ?? noDifference).map(({ object }) => object);
  const awaitsFolder = draft.move || (reads.snapshot.commit && missingFiles(spec.install, draft.existing).length > 0);
  const { facts, plan, forecast } = awaitsFolder
    ? { facts: undefined, plan: { ...emptyPlan, ...planHosting(spec, atHost) }, forecast: noDifference }
    : await planAsCommitted(planning, draft, deleted.map(objectId));
  // These steps must precede the merge. A new storage version must follow it, as the running Flux would revert it.
  const forMerge = [
    ...only('migrate', proposal?.plan.before ?? []).filter(
      ({ ref }) => !dropsStorage(ref, proposal?.facts?.live.find(ref)),
    ),
    ...deleted.filter(isProtectedByUs).map(unprotect),
    ...(proposal?.plan.before ?? []).filter(grantsApprovals),
  ];
  const leftovers =
    draft.files.size > 0
      ? { hasOpenRequest: false }
      : await findLeftovers(reader, draft.existing, stepsOf(plan).some(isChange));
  // The approvals must last until the merge.
  const verify = plan.verify.filter((step) => !proposal || step.do !== 'withdraw-approvals');
  const reviewed = withReview({ ...plan, before: [...forMerge, ...plan.before], verify }, spec, draft, leftovers);
  return { facts, plan: reviewed, forecast: proposal?.forecast ?? forecast };
}

function withoutLogin(reader: Readers): Readers {
  const { spec } = reader;
  return {
    ...reader,
    spec: { ...spec, install: { ...spec.install, disableSecretCreation: true } },
    ssh: async () => undefined,
  };
}
