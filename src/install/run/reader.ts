import type { Right } from '../../cluster/access-review.js';
import { hasStatus } from '../../cluster/api-error.js';
import type { Cluster } from '../../cluster/client.js';
import { crds, isKind, kindOfCrd } from '../../flux/objects.js';
import { unreadable } from '../../flux/world.js';
import type { Operation } from '../../support/operation.js';
import type { Probe } from '../model/facts.js';
import type { Plan } from '../model/step.js';
import { only, stepsOf } from '../model/step.js';
import { keyOfRight } from '../steps/rights.js';
import { rightsFor } from '../steps/table.js';

/** A plan or a status must work for a user who may only read, and may read no Secret. */

/** The same cluster, on which a Secret that may not be read counts as present and as wanted. */
export function withoutSecretRights(cluster: Cluster, { report }: Operation): Cluster {
  const get: Cluster['get'] = (ref, options) =>
    cluster.get(ref, options).catch((error: unknown) => {
      if (ref.kind !== 'Secret' || !hasStatus(error, 403)) throw error;
      const summary = 'Secrets are not checked, since the Kubernetes user may not read them';
      report({
        type: 'warning',
        summary,
        detail: "That leaves out the cluster's login, its deploy key and the values of `secrets`.",
      });
      return unreadable(ref);
    });
  return { ...cluster, get };
}

/** A user who lacks only some of the rights is about to run the plan, and is refused as that run would be. */
export function forReviewer(probe: Probe, plan: Plan, report: Operation['report']): Probe {
  const lacking = new Set(probe.lackingRights.map(keyOfRight));
  const writes = stepsOf(plan)
    .flatMap(rightsFor)
    .filter(({ verb }) => ['create', 'patch', 'delete'].includes(verb));
  // The rights on a kind that the cluster does not serve yet cannot be asked for.
  const applied = only('apply', stepsOf(plan)).map(({ ref }) => ref);
  const isAsked = ({ ref }: Right): boolean =>
    !applied.some((each) => isKind(each, crds) && kindOfCrd(each).kind === ref.kind) ||
    probe.lackingRights.some((right) => right.ref.kind === ref.kind);
  if (lacking.size === 0 || !writes.filter(isAsked).every((right) => lacking.has(keyOfRight(right)))) return probe;
  const detail = "That leaves out the check of permissions, and the API server's dry run of each write.";
  report({ type: 'warning', summary: 'The writes are not checked, since the Kubernetes user may only read', detail });
  return { ...probe, lackingRights: [], rejections: [] };
}
