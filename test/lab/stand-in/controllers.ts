import { setTimeout as sleep } from 'node:timers/promises';
import type { KubeApi, Manifest } from '../kube-api.js';
import {
  artifactGenerators,
  type Collection,
  externalArtifacts,
  helmReleases,
  kustomizations,
  requestOf,
} from './flux-object.js';
import { generatorReconciler } from './generator.js';
import { chartSourceOf, releaseReconciler } from './helm-release.js';
import { chartMetadataOf } from './helm-sources.js';
import { kustomizationReconciler } from './kustomization.js';
import { type Controller, type ControllerName, flagOf, type Runtime } from './pods.js';
import { createQueue, type Queue, type Work } from './queue.js';
import { reconcileSource } from './source.js';
import { keyOfSource, type SourceRef, sourceKinds } from './source-kinds.js';
import type { StandInSettings } from './start.js';
import { keyOf, watch } from './watch.js';

/** How long a stopping controller may take to finish what it has begun. */
const shutdownMs = 10_000;
const shardLabel = 'sharding.fluxcd.io/key';

/** One kind of object, and the controller that works on it. */
interface Served {
  readonly name: ControllerName;
  readonly queue: Queue;
  readonly objects: ReadonlyMap<string, Manifest>;
  /** The sources whose new revisions wake an object. */
  readonly sourcesOf: (object: Manifest) => (SourceRef | undefined)[];
}

/** Imitates Flux's controllers. An object is served while any instance covers it. */
export function imitateControllers(api: KubeApi, settings: StandInSettings): Runtime {
  const running = new Set<Controller>();
  /** A new source-controller starts with an empty disk, and so cannot hand out what the last one fetched. */
  const unfetched = new Set<string>();
  const serverOf = (name: ControllerName, key: string, object?: Manifest): Controller | undefined =>
    [...running].findLast((each) => each.name === name && covers(each, key) && (!object || selects(each, object)));

  const serve = (
    name: ControllerName,
    kind: string,
    { all }: Collection,
    work: Work,
    sourcesOf: Served['sourcesOf'] = () => [],
  ): Served => {
    const queue = createQueue(name, async (key) => (serverOf(name, key, objects.get(key)) ? work(key) : undefined));
    const onChange = (now: Manifest | undefined, before: Manifest | undefined): void => {
      if (!now) return;
      if (asksForWork(now, before)) queue.add(keyOf(now));
      const revision = now.status?.artifact?.revision;
      if (!revision || revision === before?.status?.artifact?.revision) return;
      for (const readers of served) {
        for (const [key, reader] of readers.objects) {
          const reads = readers
            .sourcesOf(reader)
            .some((ref) => ref?.kind === kind && keyOfSource(ref, reader) === keyOf(now));
          if (reads) readers.queue.add(key);
        }
      }
    };
    const isNeeded = (): boolean => [...running].some((each) => each.name === name);
    // Some lean releases have no other kinds, so those are seldom asked for while they are absent.
    const absentPauseMs = ['GitRepository', 'Kustomization'].includes(kind) ? 200 : 2000;
    const objects = watch(api, all, onChange, isNeeded, absentPauseMs);
    return { name, queue, objects, sourcesOf };
  };

  const sync = kustomizationReconciler(api, settings, {
    isServed: (sourceKey) => serverOf('source-controller', sourceKey) !== undefined && !unfetched.has(sourceKey),
    controllerOf: (kustomization) => serverOf('kustomize-controller', keyOf(kustomization), kustomization),
  });
  const served: Served[] = [
    serve('kustomize-controller', 'Kustomization', kustomizations, sync, ({ spec }) => [spec.sourceRef]),
    serve('helm-controller', 'HelmRelease', helmReleases, releaseReconciler(api, settings), (each) => [
      chartSourceOf(each),
      { kind: 'HelmChart', ...chartMetadataOf(each) },
    ]),
    serve(
      'source-watcher',
      'ArtifactGenerator',
      artifactGenerators,
      generatorReconciler(api, settings),
      ({ spec }) => spec.sources,
    ),
    serve('source-watcher', 'ExternalArtifact', externalArtifacts, async () => undefined),
    ...Object.entries(sourceKinds).map(([name, kind]) =>
      serve(
        'source-controller',
        name,
        kind.collection,
        (key) => reconcileSource(api, settings, kind, key).finally(() => unfetched.delete(key)),
        ({ spec }) => [spec?.sourceRef],
      ),
    ),
  ];

  return {
    start(controller) {
      const own = served.filter(({ name }) => name === controller.name);
      const isCovered = (key: string): boolean => covers(controller, key);
      running.add(controller);
      for (const { name, queue, objects } of own) {
        for (const [key, object] of objects) {
          if (name === 'source-controller' && isCovered(key) && selects(controller, object)) unfetched.add(key);
          if (isCovered(key)) queue.add(key);
        }
      }
      return async () => {
        running.delete(controller);
        await Promise.race([Promise.all(own.map(({ queue }) => queue.drain(isCovered))), sleep(shutdownMs)]);
      };
    },
  };
}

function covers({ namespace, watchesAllNamespaces }: Controller, key: string): boolean {
  return watchesAllNamespaces || key.startsWith(`${namespace}/`);
}

/** Knows the two selectors that shards use, `key=value` and `!key`. */
function selects(controller: Controller, { metadata: { labels = {} } }: Manifest): boolean {
  const [key = '', value] = (flagOf(controller, 'watch-label-selector') ?? '').split('=');
  return labels[key.replace(/^!/, '')] === value;
}

/** Changes of status, finalizers and labels other than the shard's wake nothing. Deletion does, because it raises the generation. */
function asksForWork(now: Manifest, before: Manifest | undefined): boolean {
  if (now.metadata.uid !== before?.metadata.uid || now.metadata.generation !== before?.metadata.generation) return true;
  if (now.metadata.labels?.[shardLabel] !== before?.metadata.labels?.[shardLabel]) return true;
  return requestOf(now) !== undefined && requestOf(now) !== requestOf(before as Manifest);
}
