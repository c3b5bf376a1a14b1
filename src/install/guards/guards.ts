import type { Right } from '../../cluster/access-review.js';
import { problem } from '../../spec/problems.js';
import { FluxstrapError } from '../../support/errors.js';
import { groupOf } from '../../support/kube-object.js';
import type { Facts, Probe } from '../model/facts.js';
import type { Finding } from '../model/finding.js';
import { refusal } from '../model/finding.js';
import type { Plan } from '../model/step.js';
import { stepsOf } from '../model/step.js';
import { keyOfRight } from '../steps/rights.js';
import { rightsFor } from '../steps/table.js';
import { guardDroppedVersions, guardKinds } from './api-versions.js';
import { guardDecryption, guardSyncObjects } from './sync.js';
import { guardTenants } from './tenants.js';
import { guardKubernetes, guardUpgrade } from './upgrade.js';

/** Runs every guard on a plan. `own` are the findings of the guards that are specific to the method. */
export function* guardPlan(facts: Facts, plan: Plan, probe: Probe, own: Iterable<Finding>): Iterable<Finding> {
  const needed = new Set(stepsOf(plan).flatMap(rightsFor).map(keyOfRight));
  const lacking = probe.lackingRights.filter((right) => needed.has(keyOfRight(right)));
  const findings = [
    ...guardSyncObjects(facts),
    ...own,
    ...guardNewLogin(probe),
    ...guardPolicySupport(facts, probe),
    ...guardKubernetes(facts.spec.install, facts, facts.live.controllers, probe.kubernetesVersion),
    ...guardRights(lacking, facts.server),
    ...guardDroppedVersions(facts, plan, probe),
    ...guardUpgrade(facts, probe),
    ...guardDecryption(facts),
    ...guardTenants(facts, probe.tenantLosses),
    ...guardKinds(facts, plan, probe),
  ];
  yield* findings;
  // An old cluster, or a missing right, fails the dry runs too, in less helpful words.
  if (!findings.some((finding) => finding instanceof Error)) yield* probe.rejections;
}

function* guardPolicySupport({ spec, server }: Facts, { servesPolicies }: Probe): Iterable<Finding> {
  if (!spec.install.deletionGuard || servesPolicies !== false) return;
  const complaint = `needs ValidatingAdmissionPolicies, which the cluster at ${server} does not serve`;
  yield refusal(problem('deletionGuard', complaint, 'Upgrade it to Kubernetes 1.30 or later, or leave this out.'));
}

function* guardNewLogin({ newLogin, loginError }: Probe): Iterable<Finding> {
  if (!(newLogin instanceof FluxstrapError) || loginError) return;
  yield new FluxstrapError(newLogin.code === 'registry-login' ? newLogin.code : 'git-login', {
    summary: "The cluster's new login does not work, so the cluster keeps the one that it has",
    detail: [newLogin.summary, newLogin.detail].filter(Boolean).join('\n'),
    remedy: "Correct the cluster's login, and run again.",
  });
}

const maxLines = 12;

export function* guardRights(lacking: readonly Right[], server: string): Iterable<Finding> {
  const lines = describeRights(lacking);
  if (lines.length === 0) return;
  const more = lines.length > maxLines ? [`and rights on ${lines.length - maxLines} more kinds`] : [];
  yield new FluxstrapError('cluster', {
    summary: `The Kubernetes user lacks rights on the cluster at ${server}`,
    detail: ['It may not:', ...lines.slice(0, maxLines), ...more].join('\n  '),
    remedy: 'Installing or removing Flux takes cluster-admin. Grant that, or use credentials that have it.',
  });
}

/** A line for each kind and namespace. */
function describeRights(rights: readonly Right[]): string[] {
  const verbsByTarget = new Map<string, Set<string>>();
  for (const { verb, ref } of rights) {
    const { namespace } = ref.metadata;
    const target = `${[ref.kind, groupOf(ref)].filter(Boolean).join('.')}${namespace ? ` in ${namespace}` : ''}`;
    verbsByTarget.set(target, (verbsByTarget.get(target) ?? new Set<string>()).add(verb));
  }
  return [...verbsByTarget].map(([target, verbs]) => `${[...verbs].join(', ')} ${target}`);
}
