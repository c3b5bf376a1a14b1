import { namespaceRef, refOfEntry } from '../../flux/objects.js';
import { type KubeObject, type ObjectRef, objectId, versionOf } from '../../support/kube-object.js';
import { isDirect } from './annotations.js';
import type { Facts } from './facts.js';

/** What a direct install has applied. It is stored in annotations of Flux's namespace, which every run reads anyway. */
export interface InstallRecord {
  readonly objects: readonly ObjectRef[];
  /** The digest of the manifests. It is written once all of them have been applied. */
  readonly digest: string | undefined;
}

export const recordManager = 'fluxstrap-record';
const objectsKey = 'fluxstrap/objects';
const digestKey = 'fluxstrap/digest';

export function recordIn(namespace: KubeObject | undefined): InstallRecord | undefined {
  const { [objectsKey]: lines, [digestKey]: digest } = namespace?.metadata.annotations ?? {};
  if (lines === undefined) return undefined;
  const entries = [...lines.matchAll(/^(\S+) (\w+)$/gm)].map(([, id = '', version = '']) => ({ id, version }));
  return { objects: entries.map(refOfEntry).filter(({ kind }) => kind !== ''), digest };
}

/** A line for each object, with its id and version as Flux's inventories have them. */
export function annotationsOf({ objects, digest }: InstallRecord): Record<string, string> {
  const lines = objects.map((ref) => `${objectId(ref)} ${versionOf(ref)}`);
  return { [objectsKey]: lines.sort().join('\n'), ...(digest !== undefined && { [digestKey]: digest }) };
}

export function recordOf({ spec, live }: Pick<Facts, 'spec' | 'live'>): InstallRecord | undefined {
  return recordIn(live.find(namespaceRef(spec.install.namespace)));
}

/** Our objects that are no longer wanted. A recorded one must have our annotation, so an edited record deletes no others. */
export function droppedObjects(facts: Pick<Facts, 'spec' | 'live' | 'install' | 'orphans'>): KubeObject[] {
  const wanted = new Set(facts.install.objects.map(objectId));
  return (recordOf(facts)?.objects ?? [])
    .filter((ref) => !wanted.has(objectId(ref)) && ref.kind !== 'Namespace')
    .flatMap((ref) => facts.live.find(ref) ?? [])
    .filter(isDirect)
    .concat(facts.orphans ?? []);
}

/** The ConfigMap with the options of a direct install. */
export function settingsRef(namespace: string): ObjectRef {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'fluxstrap-settings', namespace } };
}
