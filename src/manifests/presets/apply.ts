import type { Presets } from '../../spec/presets.js';
import type { KubeObject } from '../../support/kube-object.js';
import { patched } from '../edit.js';
import type { Manifest } from '../objects.js';
import { lockDown } from './lockdown.js';
import { constraintRbac, forOpenShift } from './openshift.js';
import { withRecord } from './record.js';
import { withShards } from './shards.js';
import { resize } from './size.js';
import { accountAnnotationsOf, tuneDeployment, tuningsOf, withIdentity } from './tuning.js';

export interface Instance {
  readonly version: string;
  readonly namespace: string;
  readonly components: readonly string[];
  /** Those that every object of the install has. */
  readonly labels: Readonly<Record<string, string>>;
}

/** The presets change what the release holds and keep no copy of it, so they follow its version. */
export function applyPresets(manifests: readonly Manifest[], presets: Presets, instance: Instance): Manifest[] {
  const result = manifests.flatMap(({ object, crdSpec }): Manifest[] => {
    const changed = applyTo(object, presets, instance.version);
    return (presets.shards ? withShards(changed, presets.shards) : [changed]).map((each) => ({
      object:
        each.kind === 'Deployment' && each.metadata.name === 'kustomize-controller' ? withRecord(each, presets) : each,
      crdSpec,
    }));
  });
  if (!presets.openshift) return result;
  const rbac = constraintRbac(instance.components, instance.namespace, instance.labels).map((object) => ({ object }));
  return result.toSpliced(result.findLastIndex(({ object }) => object.kind === 'ClusterRoleBinding') + 1, 0, ...rbac);
}

/** The user's own settings come last, and so win. */
function applyTo(original: KubeObject, presets: Presets, version: string): KubeObject {
  const tunings = tuningsOf(presets, original.metadata.name);
  const annotations = accountAnnotationsOf(tunings);
  let object = presets.openshift ? forOpenShift(original) : original;
  if (object.kind === 'ServiceAccount' && annotations) return patched(object, { metadata: { annotations } });
  if (object.kind !== 'Deployment') return object;
  if (presets.multitenant) object = lockDown(object, version);
  if (presets.size) object = resize(object, presets.size);
  return withIdentity(tunings.reduce(tuneDeployment, object), annotations);
}
