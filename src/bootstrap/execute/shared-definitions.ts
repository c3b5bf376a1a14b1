import type { Cluster } from '../../cluster/client.js';
import { readiness } from '../../cluster/readiness.js';
import { patched } from '../../manifests/edit.js';
import { sha256 } from '../../support/digest.js';
import type { KubeObject } from '../../support/kube-object.js';
import { untilAborted } from '../../support/operation.js';
import { crds, isKind, isTerminating, labels } from '../model/flux-objects.js';
import type { ClusterRun } from '../run.js';

/** What is kept of a CRD that was written. A fleet has thousands, so their schemas are left out. */
interface Written {
  readonly uid: string | undefined;
  readonly generation: number | undefined;
  /** Undefined until the CRD was seen established. */
  establishedStatus?: unknown;
}

/**
 * Installs that start together each find the CRDs of their cluster missing. Writing one is dear for the API server,
 * so only the first install does, and the others check that its write still stands.
 */
export class SharedDefinitions {
  readonly #writes = new Map<string, { readonly digest: string; readonly result: Promise<Written | undefined> }>();

  /** The run's cluster, with an `apply` that leaves out such repeated writes. */
  clusterFor(run: ClusterRun): Cluster {
    const apply: Cluster['apply'] = (object, options) =>
      isKind(object, crds) ? this.#apply(run, object, options) : run.cluster.apply(object, options);
    return { ...run.cluster, apply };
  }

  async #apply(
    { cluster, operation }: ClusterRun,
    wanted: KubeObject,
    options: Parameters<Cluster['apply']>[1],
  ): Promise<KubeObject> {
    const key = `${cluster.server} ${wanted.metadata.name} ${options?.fieldManager}`;
    const common = patched(wanted, { metadata: { labels: { [labels.instance]: undefined } } });
    const digest = sha256(JSON.stringify(common));
    const earlier = this.#writes.get(key);
    if (earlier?.digest === digest) {
      const written = await untilAborted(earlier.result, operation.signal);
      const standing = written && (await ifStanding(cluster, common, written));
      if (standing) return standing;
    }
    const applying = cluster.apply(wanted, options);
    // A failure is its own install's. The others then write for themselves.
    this.#writes.set(key, { digest, result: applying.then(toWritten, () => undefined) });
    return applying;
  }
}

function toWritten({ metadata: { uid, generation } }: KubeObject): Written {
  return { uid, generation };
}

/** The uid tells clusters behind one address apart, and the generation moves with every change of `spec`. */
async function ifStanding(cluster: Cluster, wanted: KubeObject, written: Written): Promise<KubeObject | undefined> {
  const { establishedStatus: status } = written;
  const live = await cluster.get(wanted, { metadataOnly: status !== undefined || wanted.spec === undefined });
  if (!live || isTerminating(live)) return undefined;
  const { metadata } = live;
  const hasAll = (marks: 'labels' | 'annotations'): boolean =>
    Object.entries(wanted.metadata[marks] ?? {}).every(([name, value]) => metadata[marks]?.[name] === value);
  const isSame = metadata.uid === written.uid && metadata.generation === written.generation;
  if (!isSame || !hasAll('labels') || !hasAll('annotations')) return undefined;
  if (status !== undefined) return { ...wanted, metadata, status };
  if (readiness(live).state === 'ready') written.establishedStatus = live.status;
  return live;
}
