import type { Cluster, ClusterReader } from '../../cluster/client.js';
import { readiness } from '../../cluster/readiness.js';
import { getAtAnyVersion } from '../../cluster/served.js';
import type { Approval } from '../../flux/guard/rules.js';
import { approval } from '../../flux/guard/rules.js';
import { isSuspended, isTerminating, parentRefOf } from '../../flux/objects.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import { approvingManager } from '../model/annotations.js';
import type { StepOf } from '../model/step.js';
import { markStep } from '../model/step.js';
import { mark } from './objects.js';

export function setApproval(cluster: Cluster, ref: ObjectRef, value: Approval | null): Promise<unknown> {
  return cluster.patch(ref, { metadata: { annotations: { [approval]: value } } });
}

/** An object keeps its approval while Flux may be on its way to it, since the guard would stop that halfway. */
export async function withdrawApprovals(cluster: Cluster, step: StepOf<'withdraw-approvals'>): Promise<void> {
  const fates = await Promise.all(
    step.approved.map(async (ref) => {
      const fate = await fateOf(cluster, ref);
      if (fate === 'stays') await setApproval(cluster, ref, null);
      return fate;
    }),
  );
  if (!step.keepsMark && !fates.includes('undecided')) await mark(cluster, markStep(step.ref, approvingManager, {}));
}

async function fateOf(cluster: ClusterReader, ref: ObjectRef): Promise<'goes' | 'undecided' | 'stays'> {
  const ancestry = new Map<string, ObjectRef>();
  for (let each: ObjectRef | undefined = ref; each && !ancestry.has(objectId(each)); ) {
    ancestry.set(objectId(each), each);
    const found = await getAtAnyVersion(cluster, each);
    each = found && parentRefOf(found);
  }
  // From the top, since a parent deletes its children and then ends. Read the other way, both could seem to stay.
  const states: (KubeObject | undefined)[] = [];
  for (const each of [...ancestry.values()].reverse()) states.unshift(await getAtAnyVersion(cluster, each));
  const [object, applier] = states;
  if (!object || states.some((each) => each && isTerminating(each))) return 'goes';
  return applier && !isSuspended(applier) && readiness(applier).state === 'progressing' ? 'undecided' : 'stays';
}
