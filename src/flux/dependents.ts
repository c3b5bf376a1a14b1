import { listAt, textAt } from '../support/data.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { groupOf } from '../support/kube-object.js';
import { remember } from '../support/remember.js';
import { claims, crds, isKind, volumes } from './objects.js';
import type { Stale, Via } from './prune.js';
import type { World } from './world.js';

/** Kubernetes puts these in every namespace. */
const defaultObjects = ['ServiceAccount default', 'ConfigMap kube-root-ca.crt'];

/** What Kubernetes deletes with an object. */
export class Dependents {
  readonly #world: Pick<World, 'cluster'>;
  readonly #gone = new Set<string>();
  #index: Promise<Map<string, KubeObject[]>> | undefined;

  constructor(world: Pick<World, 'cluster'>) {
    this.#world = world;
  }

  async of(cause: KubeObject, orphansOwned = false): Promise<Stale[]> {
    const { uid = '', name } = cause.metadata;
    this.#gone.add(uid);
    this.#index ??= this.#read();
    const index = await this.#index;
    const at = (key: string): KubeObject[] => index.get(key) ?? [];
    const crd = isKind(cause, crds) ? await this.#world.cluster.get(cause) : undefined;
    const contents = crd
      ? at(`kind ${textAt(crd, 'spec', 'group')} ${textAt(crd, 'spec', 'names', 'kind')}`)
      : at(isContainer(cause) ? `namespace ${name}` : '');
    // An object stays for as long as any of its owners does.
    const owned = at(`owner ${uid}`).filter((each) => ownerUidsOf(each).every((owner) => this.#gone.has(owner)));
    const released = isKind(cause, claims) ? await this.#volumesOf(cause) : [];
    const stale = (refs: readonly ObjectRef[], via: Via): Stale[] => refs.map((ref) => ({ ref, cause, via }));
    return [...stale(contents, 'contents'), ...stale(orphansOwned ? [] : owned, 'owner'), ...stale(released, 'claim')];
  }

  async #volumesOf({ metadata }: KubeObject): Promise<KubeObject[]> {
    const all = await this.#world.cluster.list(volumes);
    return all.filter(
      ({ spec }) =>
        textAt(spec, 'persistentVolumeReclaimPolicy') === 'Delete' &&
        (['name', 'namespace'] as const).every((key) => textAt(spec, 'claimRef', key) === metadata[key]),
    );
  }

  async #read(): Promise<Map<string, KubeObject[]>> {
    const index = new Map<string, KubeObject[]>();
    for (const object of await this.#world.cluster.everything()) {
      if (isDefaultObject(object)) continue;
      const places = [`namespace ${object.metadata.namespace}`, `kind ${groupOf(object)} ${object.kind}`];
      for (const key of [...places, ...ownerUidsOf(object).map((uid) => `owner ${uid}`)])
        remember(index, key, () => []).push(object);
    }
    return index;
  }
}

export function isDefaultObject({ kind, metadata }: KubeObject): boolean {
  return defaultObjects.includes(`${kind} ${metadata.name}`);
}

/** The uids of an object's owners. */
function ownerUidsOf({ metadata }: KubeObject): string[] {
  return listAt(metadata, 'ownerReferences').flatMap((owner) => textAt(owner, 'uid') ?? []);
}

export function isContainer(object: ObjectRef): boolean {
  return isKind(object, crds) || isKind(object, { apiVersion: 'v1', kind: 'Namespace' });
}
