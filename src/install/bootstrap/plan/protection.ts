import { isDeepStrictEqual } from 'node:util';
import { allDeletions } from '../../../flux/consent.js';
import { distinctObjects, noPruning, sourceOf } from '../../../flux/objects.js';
import { isEncrypted } from '../../../flux/secrets.js';
import type { InstallSpec } from '../../../spec/install.js';
import { textAt, valueAt } from '../../../support/data.js';
import type { KubeObject } from '../../../support/kube-object.js';
import { groupOf, objectId } from '../../../support/kube-object.js';
import type { Probe } from '../../model/facts.js';
import { isFluxComponent, labels } from '../../model/parts.js';
import { isProtectedByUs, isVital, protectionManager } from '../../model/protection.js';
import type { Plan, Step } from '../../model/step.js';
import { markStep } from '../../model/step.js';
import { rootsToHandOver } from '../../plan/hold.js';
import { unprotect } from '../../plan/objects.js';
import type { GitFacts } from '../model/facts.js';
import { extraTestOf } from '../render/extra-files.js';

/**
 * Protects Flux's live objects from pruning. Objects that exist are marked before the push, since Flux may sync it at once.
 * Unless `selfProtection` is set, protection is added only if the run `writes` something else too.
 */
export function planProtection(facts: GitFacts, probe: Probe, writes: boolean): Pick<Plan, 'before' | 'after'> {
  const toDelete = allDeletions(probe.forecast).map(({ object }) => object);
  const { spec, install, live } = facts;
  const { selfProtection } = spec.install;
  const leaving = new Set([...toDelete.map(objectId), ...facts.proposedDeletions]);
  // Where others push, a rename can arrive at any time. With our own pushes, that of a dead run may still land.
  const atRisk = spec.delivery.isImmediate
    ? rootsToHandOver(install, live)
    : distinctObjects([...live.roots, install.root]);
  const isWanted = selfProtection ?? (writes && probe.lackingRights.length === 0);
  const vital = install.objects.filter((object) => isVital(object, install) && !isEncrypted(object));
  // Another cluster on the path may remove these from Git. Marks on them are no reason for a run to write.
  const isExtra = extraTestOf(spec.install, facts.draft.wanted);
  const isApplied = (object: KubeObject): boolean =>
    !isEncrypted(object) && !probe.unserved.some((each) => each.object === object);
  const generated = install.objects.filter(
    (each) => (isFluxComponent(each) || isExtra(each)) && (isApplied(each) || live.find(each)),
  );
  const isThorough = writes || vital.some((object) => !isProtectedByUs(live.find(object)));
  const wanted = distinctObjects([...(isWanted ? [...vital, ...(isThorough ? generated : [])] : []), ...atRisk]).filter(
    (object) => !leaving.has(objectId(object)),
  );

  const lacks = (object: KubeObject): boolean => {
    const found = live.find(object);
    return isWanted ? !isProtectedByUs(found) : (found ?? object).metadata.annotations?.[noPruning] !== 'disabled';
  };
  const marks = wanted.filter(lacks).map((ref) => ({
    ...markStep(ref, protectionManager, { [noPruning]: 'disabled' }, 'is protected from being pruned'),
    drift:
      selfProtection && live.find(ref) && isVital(ref, install) ? ['Flux is not protected from deleting itself'] : [],
  }));
  const kept = new Set(wanted.map(objectId));
  const wasExtra = extraTestOf(spec.install, facts.draft.existing);
  // An object that moves from an extra file to the user's own files is the user's to delete.
  const handedBack = (facts.former?.objects ?? []).filter((object) => wasExtra(object) && !isExtra(object));
  const dropped = [...(selfProtection === false ? [...vital, ...generated] : []), ...handedBack].flatMap((object) =>
    kept.has(objectId(object)) ? [] : (live.find(object) ?? []),
  );
  const unmarks = distinctObjects([...toDelete, ...dropped])
    .filter(isProtectedByUs)
    .map(unprotect);
  const { usersOwn = [] } = facts;
  const policy = rootPolicy(spec.install, install.root, usersOwn);
  const needsPolicy =
    selfProtection !== false &&
    (isWanted || isProtectedByUs(live.find(install.root))) &&
    probe.servesPolicies !== false;
  const rulesOf = (object: KubeObject | undefined): unknown => valueAt(object, 'spec', 'validations');
  const isDue = (ref: KubeObject): boolean =>
    isThorough || (live.find(ref) ? usersOwn.length > 0 : !spec.delivery.isImmediate);
  const outdated = policy.filter(
    (ref) => isDue(ref) && (!live.find(ref) || !isDeepStrictEqual(rulesOf(live.find(ref)), rulesOf(ref))),
  );
  const unwanted = selfProtection === false ? policy.flatMap((ref) => live.find(ref) ?? []) : [];
  return {
    before: [...unmarks, ...marks.filter(({ ref }) => live.find(ref))],
    after: [
      ...marks.filter(({ ref }) => !live.find(ref)),
      ...(needsPolicy ? outdated.map((ref): Step => ({ do: 'apply', ref, live: live.find(ref) })) : []),
      ...unwanted.map((ref): Step => ({ do: 'delete', ref, why: 'which protected the root' })),
    ],
  };
}

/**
 * A rename that arrives through Git makes a second root, which no run is there to protect. Should the rename be taken
 * back, that root would prune itself, and every workload with it. So the API server refuses to delete it unsuspended.
 */
export function rootPolicy(
  { namespace }: InstallSpec,
  root: KubeObject,
  usersOwn: readonly KubeObject[],
): KubeObject[] {
  const name = `fluxstrap-root-${namespace}`;
  const head = {
    apiVersion: 'admissionregistration.k8s.io/v1',
    metadata: { name, labels: { [labels.partOf]: 'flux', [labels.instance]: namespace } },
  };
  const isSecondRoot = [
    `oldObject.metadata.namespace == ${JSON.stringify(root.metadata.namespace)}`,
    `oldObject.spec.?path.orValue('') == ${JSON.stringify(textAt(root, 'spec', 'path') ?? '')}`,
    `!oldObject.metadata.?annotations[?'${noPruning}'].hasValue()`,
    // A rename leaves one of these as it was. A Kustomization of the user's with the same path is not a root.
    `(oldObject.spec.sourceRef.name == ${JSON.stringify(sourceOf(root).metadata.name)} || oldObject.spec.interval == ${JSON.stringify(textAt(root, 'spec', 'interval'))})`,
    ...usersOwn.map(({ metadata }) => `oldObject.metadata.name != ${JSON.stringify(metadata.name)}`),
  ];
  const wouldPrune = [
    'has(oldObject.metadata.finalizers)',
    'oldObject.spec.prune',
    '!oldObject.spec.?suspend.orValue(false)',
    "!request.userInfo.username.contains('namespace-controller')",
    "request.userInfo.username != 'system:kube-controller-manager'",
  ];
  const rule = {
    apiGroups: [groupOf(root)],
    apiVersions: ['*'],
    operations: ['DELETE'],
    resources: ['kustomizations'],
  };
  const validation = {
    expression: `!(${[...isSecondRoot, ...wouldPrune].join(' && ')})`,
    message: "It syncs the cluster's own path, and would prune all of it. Run fluxstrap, or suspend it first.",
  };
  return [
    {
      ...head,
      kind: 'ValidatingAdmissionPolicy',
      spec: { failurePolicy: 'Ignore', matchConstraints: { resourceRules: [rule] }, validations: [validation] },
    },
    { ...head, kind: 'ValidatingAdmissionPolicyBinding', spec: { policyName: name, validationActions: ['Deny'] } },
  ];
}
