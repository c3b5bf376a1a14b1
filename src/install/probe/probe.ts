import type { Right } from '../../cluster/access-review.js';
import type { ClusterReader } from '../../cluster/client.js';
import { isBuiltIn } from '../../cluster/normalize.js';
import { keyOfLoss } from '../../flux/prune.js';
import { askedAmong } from '../../flux/readers.js';
import { tryCredentials } from '../../flux/source/fetch.js';
import type { Find } from '../../flux/world.js';
import { guardOf } from '../../spec/guard.js';
import type { KubeObject } from '../../support/kube-object.js';
import { groupOf, objectId } from '../../support/kube-object.js';
import type { ClusterRead } from '../model/connections.js';
import { definitionOf } from '../model/definitions.js';
import type { Facts, Probe } from '../model/facts.js';
import { unprobed } from '../model/facts.js';
import { afterWriting } from '../model/secret.js';
import type { Plan, Step } from '../model/step.js';
import { only, stepsOf } from '../model/step.js';
import { replacedLogin } from '../plan/login.js';
import { keyOfRight, rightsOn } from '../steps/rights.js';
import { isChange, rightsFor } from '../steps/table.js';
import type { UserManifests } from './forecast.js';
import { forecastPlan } from './forecast.js';
import { probeGuard } from './guard.js';
import { probeInstallFirst } from './install-first.js';
import { findReaders } from './readers.js';
import { serverDryRun } from './server-dry-run.js';
import { findTenantLosses } from './tenants.js';
import { probeUpgrade } from './upgrade.js';

/** Checks a plan's steps against the cluster, so that nothing is written unless all of them can succeed. */
export async function probePlan(
  reader: ClusterRead,
  facts: Facts,
  plan: Plan,
  manifests: UserManifests,
): Promise<Probe> {
  const { cluster } = reader;
  const steps = stepsOf(plan);
  const firstSteps = await probeInstallFirst(reader, facts, steps, manifests);
  if (!plan.commit && !steps.some(isChange))
    return { ...unprobed, firstSteps, readers: await findReaders(cluster, facts, steps, unprobed.forecast) };
  const unserved = await findUnserved(cluster, facts, steps, manifests);
  const servesPolicies = await servesPoliciesIn(cluster, steps);
  const isServed = (ref: KubeObject): boolean =>
    !unserved.some(({ object }) => object === ref) && (servesPolicies || !isPolicy(ref));
  const served = steps.filter((step) => step.do !== 'apply' || isServed(step.ref));
  const { released, guard, leftApprovals } = await probeGuard(cluster, facts);
  const dataKinds = [guard, guardOf(facts.spec.install)].flatMap((each) => each?.kinds ?? []);
  const [compared, upgrade, lacking, dryRun, tenantLosses, newLogin] = await Promise.all([
    forecastPlan(reader, facts, plan, manifests, dataKinds),
    probeUpgrade(reader, facts, steps, manifests),
    lackingRights(cluster, [...served, ...firstSteps].flatMap(rightsFor)),
    serverDryRun(cluster, facts.live, served, plan.commit !== undefined),
    findTenantLosses(cluster, facts),
    tryNewLogin(cluster, facts, steps, manifests),
  ]);
  const deletions = new Map([...released, ...compared.deletions].map((each) => [keyOfLoss(each), each]));
  const forecast = { ...compared, deletions: [...deletions.values()] };
  const readers = await findReaders(cluster, facts, steps, forecast);
  const toAskReaders = askedAmong(readers).flatMap((ref) => rightsOn(ref, 'patch'));
  return {
    forecast,
    readers,
    servesPolicies,
    ...upgrade,
    lackingRights: [...lacking, ...(await lackingRights(cluster, toAskReaders))],
    unserved,
    ...dryRun,
    tenantLosses,
    newLogin,
    guard,
    leftApprovals,
    firstSteps,
  };
}

async function tryNewLogin(
  cluster: ClusterReader,
  facts: Facts,
  steps: readonly Step[],
  { fetcher }: UserManifests,
): Promise<Probe['newLogin']> {
  const { source } = facts.install;
  if (!source || !replacedLogin(facts, steps)) return undefined;
  const find: Find = async (ref) => {
    const writes = only('write-secret', steps).filter((step) => objectId(step.ref) === objectId(ref));
    return writes.reduce(
      (found, { secret }) => afterWriting(secret, found),
      facts.live.find(ref) ?? (await cluster.get(ref)),
    );
  };
  return tryCredentials(fetcher, source, find);
}

function isPolicy({ kind }: KubeObject): boolean {
  return kind.startsWith('ValidatingAdmissionPolicy');
}

/** Kubernetes serves ValidatingAdmissionPolicies from 1.30 on. */
async function servesPoliciesIn(cluster: ClusterReader, steps: readonly Step[]): Promise<boolean> {
  const policy = only('apply', steps).find(({ ref }) => isPolicy(ref))?.ref;
  return !policy || (await cluster.servedKind(groupOf(policy), policy.kind))?.apiVersion === policy.apiVersion;
}

/** The rights that the Kubernetes user lacks. For a cluster administrator, it takes one request. */
export async function lackingRights(cluster: ClusterReader, rights: readonly Right[]): Promise<Right[]> {
  if (rights.length === 0 || (await cluster.allows()) !== false) return [];
  const distinct = [...new Map(rights.map((right) => [keyOfRight(right), right])).values()];
  const answers = await Promise.all(distinct.map((right) => cluster.allows(right)));
  return distinct.filter((_, index) => answers[index] === false);
}

async function findUnserved(
  cluster: ClusterReader,
  { install }: Facts,
  steps: readonly Step[],
  { buildRoot }: UserManifests,
): Promise<Probe['unserved']> {
  const objects: KubeObject[] = [];
  for (const { ref, live } of only('apply', steps)) {
    if (live || isBuiltIn(ref) || definitionOf(ref, install.objects)) continue;
    if (!(await cluster.servedKind(groupOf(ref), ref.kind))) objects.push(ref);
  }
  const synced = (objects.length > 0 && (await buildRoot?.())) || [];
  return objects.map((object) => ({ object, comesWithRoot: definitionOf(object, synced) !== undefined }));
}
