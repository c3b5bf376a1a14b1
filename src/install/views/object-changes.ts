import type { KubeObject } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import { storedData } from '../model/secret.js';
import type { Step } from '../model/step.js';
import { isChange, kindOfStep, writesOfStep } from '../steps/table.js';

export interface ObjectChange {
  readonly name: string;
  /** `write` sets some keys of a Secret or of the variables. */
  readonly action: 'create' | 'apply' | 'write' | 'other' | 'delete';
  readonly why?: string | undefined;
  /** `wanted` and `live` may hold secrets. For `write`, a key to remove is null. */
  readonly wanted?: KubeObject | undefined;
  readonly live?: KubeObject | undefined;
}

/** One change for each object. An apply or a deletion is shown in preference to a mark or a suspension. */
export function objectChanges(steps: readonly Step[]): ObjectChange[] {
  const changes = new Map<string, ObjectChange>();
  for (const change of steps.flatMap(changeOf)) {
    const earlier = changes.get(change.name);
    if (earlier?.action === 'write' && change.wanted) {
      changes.set(change.name, {
        ...earlier,
        wanted: { ...change.wanted, data: { ...Object(earlier.wanted?.data), ...Object(change.wanted.data) } },
      });
    } else if (!earlier || (earlier.action === 'other' && change.action !== 'other')) {
      changes.delete(change.name);
      changes.set(change.name, change);
    }
  }
  return [...changes.values()];
}

function changeOf(step: Step): ObjectChange[] {
  if (!isChange(step) || !('ref' in step)) return [];
  const name = describeObject(step.ref);
  if (step.do === 'apply') return [{ name, action: step.live ? 'apply' : 'create', wanted: step.ref, live: step.live }];
  if (step.do === 'write-secret')
    return [{ name, action: 'write', wanted: { ...step.ref, data: storedData(step.secret) }, live: step.live }];
  const action = writesOfStep(step)[0]?.action === 'delete' ? 'delete' : 'other';
  return [{ name, action, why: step.why ?? kindOfStep(step).why }];
}
