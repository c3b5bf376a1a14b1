import { isBuiltIn } from '../cluster/normalize.js';
import type { Kind } from '../cluster/resources.js';
import { valueAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { groupOf, isFluxKind, objectId, versionOf } from '../support/kube-object.js';
import { remember } from '../support/remember.js';
import type { Obstacle } from './compare.js';
import { isContainer } from './dependents.js';
import { sourcesReadBy } from './graph.js';
import { resourcePolicy, targetOf } from './helm/release.js';
import type { InventoryEntry } from './objects.js';
import {
  artifactGenerators,
  clusterScopedId,
  externalArtifacts,
  gitRepositories,
  helmCharts,
  helmReleases,
  isConfig,
  isKind,
  isSource,
  kustomizations,
  ownerLabels,
  targetsRemoteCluster,
} from './objects.js';
import { unsealed } from './secrets.js';
import { Simulation } from './simulate.js';
import { generatorsOf } from './source/generator.js';
import { claimsOf } from './stateful-sets.js';
import type { Verdict } from './unrendered.js';
import { attempt, Unrendered } from './unrendered.js';
import type { ClusterState, Find, Renderer, Sources } from './world.js';

/** A cluster as Git declares it, for when the cluster itself cannot be read. */

export interface Declaration {
  readonly sources: Sources;
  readonly renderer: Renderer;
  /** The root and its source, and whatever else is known to exist. */
  readonly start: readonly KubeObject[];
  /** Finds the sources, ConfigMaps and Secrets that Git does not declare. */
  readonly outside: Find;
  /** Whether a template of the repository's own charts names the API group of Kustomizations or HelmReleases. */
  readonly hasFluxTemplates?: boolean;
}

const maxRounds = 100;
const clusterScoped =
  /^(Namespace|CustomResourceDefinition|PersistentVolume|APIService|Cluster[A-Z]\w+|\w+Class|\w+WebhookConfiguration|\w+AdmissionPolicy\w*|CSIDriver)$/;
/** Operators name the volumes that they make for a resource with one of these fields. */
const storageField =
  /"(storage|storageClass(Name)?|volume|volumeClaimTemplates?|persistence|persistentVolumeClaim|\w*[vV]olumeClaimSpec)":/;

export function namesApplierGroup(text: Buffer): boolean {
  return [kustomizations, helmReleases].some((kind) => text.includes(groupOf(kind)));
}

/**
 * Builds every Kustomization, since any may hold Flux's objects. Downloading and rendering every chart would take too
 * long, so a release waits until its objects are asked for, unless there is a sign that it makes Flux's.
 */
export class DeclaredCluster implements ClusterState {
  /** The appliers whose objects were asked for, but are not known. */
  readonly unrendered = new Map<string, Obstacle & { readonly verdict: Verdict }>();
  readonly #declaration: Declaration;
  readonly #objects = new Map<
    string,
    { readonly applier?: KubeObject; readonly get: () => KubeObject; readonly ref: ObjectRef }
  >();
  readonly #renders = new Map<string, Promise<readonly KubeObject[] | Unrendered>>();
  readonly #simulation: Simulation;

  private constructor(declaration: Declaration) {
    this.#declaration = declaration;
    this.#simulation = new Simulation({ sources: declaration.sources, cluster: this, roots: [] });
    for (const ref of declaration.start) this.#objects.set(objectId(ref), { ref, get: () => ref });
  }

  static async settle(declaration: Declaration): Promise<DeclaredCluster> {
    const cluster = new DeclaredCluster(declaration);
    const built = new Map<string, string>();
    for (let round = 0; round < maxRounds; round++) {
      const releases = (await cluster.list(helmReleases)).filter((each) => mayMakeAppliers(each, declaration));
      const states = [...(await cluster.list(kustomizations)), ...releases].map(async (applier) => {
        const inputs = await cluster.#simulation.inputsOf(applier);
        return { applier, state: inputs.fingerprint + (await inputs.settings()) };
      });
      const due = (await Promise.all(states)).filter(({ applier, state }) => built.get(objectId(applier)) !== state);
      if (due.length === 0) return cluster;
      for (const { applier, state } of due) {
        built.set(objectId(applier), state);
        cluster.#renders.delete(objectId(applier));
      }
      await Promise.all(due.map(({ applier }) => cluster.#render(applier)));
    }
    throw new FluxstrapError('manifests', {
      summary: `The Kustomizations do not come to rest within ${maxRounds} steps`,
      remedy: 'Nest them less deeply, and let no two change each other.',
    });
  }

  readonly get: Find = async (ref) => {
    const id = objectId(ref);
    const found = this.#objects.get(id) ?? this.#objects.get(clusterScopedId(id));
    if (found) return found.get();
    const mayBeOutside = isConfig(ref) || (isSource(ref) && !(await this.#isMadeByFlux(ref)));
    return mayBeOutside ? this.#declaration.outside(ref) : undefined;
  };

  async list(kind: Kind): Promise<KubeObject[]> {
    return [...this.#objects.values()].flatMap(({ ref, get }) => (isKind(ref, kind) ? get() : []));
  }

  metadataOf(kind: Kind): Promise<KubeObject[]> {
    return this.list(kind);
  }

  async everything(): Promise<KubeObject[]> {
    return [...this.#objects.values()].map(({ get }) => get());
  }

  async inventoryOf(ref: ObjectRef): Promise<InventoryEntry[]> {
    const applier = this.#objects.get(objectId(ref))?.get();
    const objects = applier ? await this.#render(applier) : [];
    if (!(objects instanceof Unrendered))
      return objects.map((each) => ({ id: objectId(each), version: versionOf(each) }));
    const { verdict } = objects;
    const reason = this.#simulation.secrets.maskExplanation(objects);
    if (applier) this.unrendered.set(objectId(ref), { applier, reason, verdict, atStake: [applier] });
    return [];
  }

  async mayHideData(object: KubeObject): Promise<boolean> {
    const isCustom = !isBuiltIn(object) && !isFluxKind(object);
    return (
      isContainer(object) ||
      this.unrendered.has(objectId(object)) ||
      (isCustom && storageField.test(JSON.stringify(object.spec ?? {})))
    );
  }

  async capabilities(): Promise<undefined> {}

  async rejects(): Promise<undefined> {}

  async #isMadeByFlux(source: ObjectRef): Promise<boolean> {
    if (!isKind(source, externalArtifacts)) return isKind(source, helmCharts);
    return generatorsOf(source, await this.list(artifactGenerators)).length > 0;
  }

  #render(applier: KubeObject): Promise<readonly KubeObject[] | Unrendered> {
    return remember(this.#renders, objectId(applier), async () => {
      const render = await attempt(async () =>
        (await (await this.#simulation.inputsOf(applier)).prepare()).render(this.#declaration.renderer),
      );
      if (render instanceof Unrendered) return render;
      const objects = render.objects.map(withoutFalseNamespace);
      if (!targetsRemoteCluster(applier)) this.#store(applier, objects);
      return objects;
    });
  }

  #store(applier: KubeObject, objects: readonly KubeObject[]): void {
    const id = objectId(applier);
    for (const [key, each] of this.#objects)
      if (each.applier && objectId(each.applier) === id && key !== id) this.#objects.delete(key);
    for (const ref of objects.flatMap((object) => [object, ...claimsOf(object)])) {
      // Two appliers that declare one object would take it from each other for ever.
      const holder = this.#objects.get(objectId(ref))?.applier;
      if (holder && objectId(holder) !== id) continue;
      let applied: KubeObject | undefined;
      this.#objects.set(objectId(ref), { applier, ref, get: () => (applied ??= asAppliedBy(applier, ref)) });
    }
  }
}

/** A chart from elsewhere learns of this repository through its values. */
function mayMakeAppliers(release: KubeObject, { hasFluxTemplates = false }: Declaration): boolean {
  const isOwnChart = sourcesReadBy(release).some(
    (ref) => isKind(ref, gitRepositories) || isKind(ref, externalArtifacts),
  );
  const values = JSON.stringify(valueAt(release, 'spec', 'values') ?? {});
  return (isOwnChart && hasFluxTemplates) || /kustomization|gitrepository/i.test(values);
}

/** A chart's objects all get the release's namespace, since only the cluster knows the scope of every kind. */
export function withoutFalseNamespace(object: KubeObject): KubeObject {
  const { namespace, ...metadata } = object.metadata;
  return namespace && isBuiltIn(object) && clusterScoped.test(object.kind) ? { ...object, metadata } : object;
}

/** Adds the marks by which the controllers know their own objects. */
function asAppliedBy(applier: KubeObject, manifest: KubeObject): KubeObject {
  const object = unsealed(manifest);
  const { labels, annotations } = object.metadata;
  const metadata = { ...object.metadata, uid: objectId(object) };
  if (isKind(applier, kustomizations)) {
    const owner = { [ownerLabels[0]]: applier.metadata.name, [ownerLabels[1]]: applier.metadata.namespace ?? '' };
    return { ...object, metadata: { ...metadata, labels: { ...labels, ...owner } } };
  }
  const kept = annotations?.[resourcePolicy] === 'keep' ? { [`f:${resourcePolicy}`]: {} } : {};
  const managedFields = [{ manager: 'helm-controller', fieldsV1: { 'f:metadata': { 'f:annotations': kept } } }];
  return {
    ...object,
    metadata: {
      ...metadata,
      managedFields,
      annotations: { ...annotations, 'meta.helm.sh/release-name': targetOf(applier).name },
    },
  };
}
