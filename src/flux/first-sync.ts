import type { Kind } from '../cluster/resources.js';
import type { ChartRelease } from '../manifests/helm-install.js';
import type { KubeObject } from '../support/kube-object.js';
import { describeObject, isFluxKind, objectId } from '../support/kube-object.js';
import type { Declaration, DeclaredCluster } from './declared.js';
import { dependenciesOf, inLevels } from './graph.js';
import { isApplier, isKind, kustomizations, namespaceRef, targetsRemoteCluster } from './objects.js';
import { hasPlaceholder } from './placeholders.js';
import { isEncrypted } from './secrets.js';
import { Simulation } from './simulate.js';
import { Unrendered } from './unrendered.js';
import type { ClusterState, Renderer } from './world.js';

/** What Flux's first sync will make of some appliers, for installing that before Flux can run. */

export type Payload = { readonly applier: KubeObject } & (
  | { readonly release: ChartRelease; readonly digest: string; readonly objects?: undefined }
  /** Without Flux's own kinds, which nothing could act on yet. */
  | { readonly objects: readonly KubeObject[]; readonly release?: undefined }
);

export class FirstSync {
  readonly #declared: DeclaredCluster;
  readonly #simulation: Simulation;
  readonly #renderer: Renderer;

  /** `live` gives the version and the APIs that charts ask about. */
  constructor(declared: DeclaredCluster, { sources, renderer }: Declaration, live: ClusterState) {
    const cluster = { ...live, get: declared.get, list: (kind: Kind) => declared.list(kind) };
    this.#declared = declared;
    this.#simulation = new Simulation({ sources, cluster, roots: [] });
    this.#renderer = renderer;
  }

  /** A Kustomization comes with the appliers that it applies. Throws `Unrendered` if the result is not exactly known. */
  async payloadsOf(applier: KubeObject, seen = new Set<string>()): Promise<Payload[]> {
    if (seen.has(objectId(applier))) return [];
    seen.add(objectId(applier));
    const name = describeObject(applier);
    if (targetsRemoteCluster(applier)) throw new Unrendered('unknown', `${name} is for another cluster`);
    const job = await (await this.#simulation.inputsOf(applier)).prepare();
    const { objects, placeholders = [] } = await job.render(this.#renderer);
    const hasCiphertext = isKind(applier, kustomizations) && objects.some(isEncrypted);
    if (hasCiphertext || placeholders.length > 0 || hasPlaceholder(objects))
      throw new Unrendered('unknown', {
        summary: `${name} needs values that are encrypted, or that only the cluster will have`,
        remedy: 'Keep them unencrypted in Git, or give them in `variables` or `secrets`.',
      });

    const release = await job.release?.();
    if (release) return [{ applier, release, digest: job.digest }];
    const payloads: Payload[] = [{ applier, objects: objects.filter((each) => !isFluxKind(each)) }];
    const children = await Promise.all(objects.filter(isApplier).map(this.#declared.get));
    for (const child of inLevels(
      children.filter((each) => each !== undefined),
      dependenciesOf,
    ).flat())
      payloads.push(...(await this.payloadsOf(child, seen)));
    return payloads;
  }

  /** As Git declares it, since its labels may decide which pods may run there. */
  async namespace(name: string): Promise<KubeObject> {
    const { labels, annotations } = (await this.#declared.get(namespaceRef(name)))?.metadata ?? {};
    return { ...namespaceRef(name), metadata: { name, labels, annotations } };
  }

  mask(text: string): string {
    return this.#simulation.secrets.mask(text);
  }
}
