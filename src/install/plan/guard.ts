import { differences } from '../../cluster/compare.js';
import { guardPolicies } from '../../flux/guard/policy.js';
import { podSpecOf } from '../../manifests/edit.js';
import { allComponents } from '../../spec/flux.js';
import { guardOf } from '../../spec/guard.js';
import type { InstallSpec } from '../../spec/install.js';
import { textAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { Facts } from '../model/facts.js';
import type { Install } from '../model/install.js';
import { labels } from '../model/parts.js';
import type { Step } from '../model/step.js';

/** Installs or removes the deletion guard. */

/** The guard's policies and bindings: to apply if `deletionGuard` is true, and to delete if it is false. None if it is unset. */
export function guardObjects(spec: InstallSpec, { controllers }: Install): KubeObject[] {
  if (spec.deletionGuard === undefined) return [];
  const own = controllers.map(
    (each) => `${each.metadata.namespace}:${textAt(podSpecOf(each), 'serviceAccountName') ?? 'default'}`,
  );
  // A later run may add a controller and leave `deletionGuard` unset, which keeps the guard as it is.
  const usual = allComponents.map((name) => `${spec.namespace}:${name}`);
  const accounts = [...own, ...usual].map((name) => `system:serviceaccount:${name}`);
  const marks = { [labels.partOf]: 'flux', [labels.instance]: spec.namespace };
  return guardPolicies(guardOf(spec) ?? { kinds: [], exempt: [] }, spec.namespace, [...new Set(accounts)].sort()).map(
    (object) => ({ ...object, metadata: { ...object.metadata, labels: marks } }),
  );
}

/** The guard is not in Git, so that no commit can take it away. */
export function planGuard({ spec, install, live }: Facts): Step[] {
  return guardObjects(spec.install, install).flatMap((ref): Step[] => {
    const found = live.find(ref);
    if (!spec.install.deletionGuard)
      return found
        ? [
            {
              do: 'delete',
              ref: found,
              why: 'of the deletion guard',
              drift: ['The deletion guard is no longer wanted'],
            },
          ]
        : [];
    if (found && differences(ref, found).length === 0) return [];
    return [
      { do: 'apply', ref, live: found, drift: [`The deletion guard is ${found ? 'not as configured' : 'missing'}`] },
    ];
  });
}
