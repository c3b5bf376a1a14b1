import { namespaceRef } from '../../flux/objects.js';
import { presetsIn } from '../../manifests/presets/record.js';
import { valueAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import { firstNames } from '../../support/wording.js';
import { isSuspendedByUser } from '../model/annotations.js';
import type { Facts } from '../model/facts.js';
import type { Finding } from '../model/finding.js';
import { refusal, unlessForced, warning } from '../model/finding.js';
import { liveSources } from '../model/inputs.js';
import { isSynced, syncObjectsOf } from '../model/install.js';
import { consumersOf } from '../plan/hand-over.js';

/** Refuses a root that cannot replace the live one, and sync objects or controllers whose namespace would not exist. */
export function* guardSyncObjects(facts: Facts): Iterable<Finding> {
  const { install, live } = facts;
  yield* guardRoot(facts);
  const built = new Set(install.objects.map(objectId));
  const lacksNamespace = [...syncObjectsOf(install).reverse(), ...install.controllers].find(({ metadata }) => {
    const namespace = namespaceRef(metadata.namespace ?? '');
    return !built.has(objectId(namespace)) && !live.find(namespace);
  });
  if (!lacksNamespace) return;
  yield refusal({
    summary: `${describeObject(lacksNamespace)} has no namespace to go in`,
    detail: "It is neither in the cluster nor among Flux's manifests.",
    remedy: 'Create the namespace, or add it to the kustomization.',
  });
}

function* guardRoot({ install, live }: Facts): Iterable<Finding> {
  if (!isSynced(install)) return;
  const suspended = live.formerRoots.find(isSuspendedByUser);
  if (suspended && !live.find(install.root)) {
    yield refusal({
      summary: `${describeObject(suspended)} is suspended, and under a new name it would sync again`,
      remedy: 'Resume it before you rename it.',
    });
  }
  const kubeConfigOf = (root: KubeObject): string | undefined => JSON.stringify(valueAt(root, 'spec', 'kubeConfig'));
  if (live.roots.some((root) => kubeConfigOf(root) !== kubeConfigOf(install.root))) {
    yield refusal({
      summary: `This change to spec.kubeConfig would make ${describeObject(install.root)} sync another cluster`,
      remedy: 'Set that on a Kustomization for your workloads, not on the root.',
    });
  }
}

/** Warns of the user's objects that still read a source which the root is leaving. */
export function* guardFormerSource(facts: Facts, remedy: string): Iterable<Finding> {
  const { source, objects } = facts.install;
  if (!source) return;
  const built = new Set(objects.map(objectId));
  for (const former of liveSources(facts.live).filter((each) => !built.has(objectId(each)))) {
    const readers = consumersOf(former, facts);
    if (readers.length === 0) continue;
    yield warning({
      summary: `${describeObject(former)} ${former.kind === source.kind ? `is now called ${source.metadata.name}` : `gives way to ${describeObject(source)}`}`,
      detail: `These still name the old one: ${firstNames(readers.map(describeObject), 10)}.`,
      remedy,
    });
  }
}

/** Refuses to drop `decryptionSecret`, which is easily forgotten in a rerun. Without it, the root may stop syncing. */
export function* guardDecryption({ spec, install: { root }, live }: Facts): Iterable<Finding> {
  const decrypts = (each: unknown): boolean => valueAt(each, 'spec', 'decryption') !== undefined;
  if (!root || decrypts(root) || !live.roots.some(decrypts)) return;
  if (presetsIn(live.controllers).decryptionSecret === undefined) return;
  yield unlessForced(spec.install, {
    summary: `Without \`decryptionSecret\`, ${describeObject(root)} would stop at its first encrypted file`,
    remedy: 'Set it again. If nothing is encrypted any more, set `force`.',
    field: 'decryptionSecret',
  });
}
