import { connect } from '../cluster/client.js';
import type { Comparison, Obstacle } from '../flux/compare.js';
import { compare } from '../flux/compare.js';
import { DeclaredCluster, namesApplierGroup } from '../flux/declared.js';
import { guardAmong, policyRef } from '../flux/guard/rules.js';
import { hasStrictVariables } from '../flux/kustomize/variables.js';
import { liveCluster, programRenderer } from '../flux/live.js';
import { crds, gitRepositories, helmReleases, isKind, targetsRemoteCluster } from '../flux/objects.js';
import { definitionRefOf, Schemas } from '../flux/schemas.js';
import { unsealed } from '../flux/secrets.js';
import type { Fetcher } from '../flux/source/fetch.js';
import { fetchedSources } from '../flux/source/fetch.js';
import { refOf, urlOf } from '../flux/source/origin.js';
import type { ClusterState, Find, Renderer, Sources } from '../flux/world.js';
import { isUnreadable } from '../flux/world.js';
import type { MergeRequest } from '../git/local/request.js';
import type { LocalTree } from '../git/local/trees.js';
import type { TreeEntry } from '../git/types.js';
import { embeddedRelease } from '../manifests/embedded.js';
import { versionLabel } from '../manifests/generated.js';
import { parseObjects } from '../manifests/objects.js';
import type { RequestSpec } from '../spec/diff.js';
import type { Guard } from '../spec/guard.js';
import type { KubernetesSpec } from '../spec/kubernetes.js';
import type { KubeObject } from '../support/kube-object.js';
import { isFluxKind, objectId } from '../support/kube-object.js';
import type { Operation } from '../support/operation.js';
import { unknownObject, withoutSecrets } from './cluster-view.js';
import { effectsOf } from './effects.js';
import { isInert } from './inert.js';
import { ManifestDiffs } from './manifest-diff.js';
import type { ClusterDiff } from './result.js';
import { noEffects, passes } from './result.js';
import { RequestSources, unfetchedSources } from './sources.js';
import { repeating, steadyChanges } from './steady.js';
import type { Target } from './targets.js';
import { checkoutUrl, liveTarget } from './targets.js';
import { unlocatedArtifact, withUnrendered } from './unrendered.js';

/** Checks a merge on cluster after cluster. They share their renders, so equal inputs cost one. */
export class Checker {
  readonly #request: MergeRequest;
  readonly #spec: RequestSpec;
  readonly #operation: Operation;
  readonly #others: Sources;
  readonly #renderer: Renderer;
  readonly #repeating: Renderer;
  readonly #schemas = new Schemas();
  readonly #diffs = new ManifestDiffs();
  #isInert: Promise<boolean> | undefined;
  #hasFluxTemplates: Promise<boolean> | undefined;
  #defaultCrds: Promise<KubeObject[]> | undefined;

  constructor(request: MergeRequest, spec: RequestSpec, fetcher: Fetcher) {
    this.#request = request;
    this.#spec = spec;
    this.#operation = fetcher.operation;
    this.#others = {
      ...(spec.offline ? unfetchedSources : fetchedSources(fetcher)),
      shared: { artifacts: new Map(), parsed: new Map() },
    };
    this.#renderer = {
      ...programRenderer(fetcher.operation, spec.offline ? 'never' : 'anonymously'),
      volatile: new Set(),
    };
    this.#repeating = repeating(this.#renderer);
  }

  /**
   * `candidates` are the clusters that `kubernetes` may lead to; without it there is one. `branch` is the base's, if some
   * cluster is known to follow it.
   */
  async check(
    candidates: readonly Target[],
    kubernetes: KubernetesSpec | undefined,
    branch: string | undefined,
  ): Promise<ClusterDiff> {
    const live = kubernetes && liveCluster(await connect(kubernetes, this.#operation));
    const target = live ? await liveTarget(live, candidates, this.#request) : candidates[0];
    if (!target) throw new TypeError('A check needs a cluster');
    const heading = { name: target.name, path: target.path, isLive: live !== undefined, ok: true };
    this.#isInert ??= isInert(this.#request);
    if (await this.#isInert) return { ...heading, ...noEffects };

    const sources = new RequestSources(this.#request, target.source, this.#others);
    const cluster = await this.#clusterOf(target, sources, live);
    const [root = target.root, source = target.source] = await Promise.all(
      [target.root, target.source].map(cluster.get),
    );
    const followed = branchOf(source);
    if (branch && followed && followed !== branch) {
      sources.rootIsElsewhere = true;
      const others = (await cluster.list(gitRepositories)).filter((each) => objectId(each) !== objectId(source));
      if (!others.some((each) => sources.getsMerge(each))) return { ...heading, ...noEffects, otherBranch: followed };
    }

    const guard = live ? guardAmong([await live.get(policyRef(root.metadata.namespace ?? ''))]) : target.guard;
    const comparison = unlocatedArtifact(root, this.#request) ?? (await this.#compare(cluster, root, sources, guard));
    const effects = effectsOf(
      { comparison, rejected: await this.#rejected(comparison, cluster), guard },
      this.#spec.allowPrune,
      this.#diffs,
    );
    return { ...heading, ...effects, ok: passes(effects, this.#spec.failOn) };
  }

  async #clusterOf(target: Target, sources: RequestSources, live: ClusterState | undefined): Promise<ClusterState> {
    const outside: Find = async (ref) =>
      live && ref.kind !== 'Secret' ? live.get(ref) : unknownObject(ref, target.variables);
    const start = [target.root, target.source, ...target.known];
    const settle = async (): Promise<DeclaredCluster> => {
      this.#hasFluxTemplates ??= hasFluxTemplates(this.#request.base);
      const known = { start, outside, hasFluxTemplates: await this.#hasFluxTemplates };
      return DeclaredCluster.settle({ sources: sources.base, renderer: this.#renderer, ...known });
    };
    let settling: Promise<DeclaredCluster> | undefined;
    const declared = (): Promise<DeclaredCluster> => (settling ??= settle());
    sources.cluster = live ?? (await declared());
    return live ? withoutSecrets(live, declared) : declared();
  }

  async #compare(
    cluster: ClusterState,
    root: KubeObject,
    sources: RequestSources,
    guard: Guard | undefined,
  ): Promise<Comparison> {
    const controller = await cluster.get({
      apiVersion: 'apps/v1',
      kind: 'Deployment',
      metadata: { ...root.metadata, name: 'kustomize-controller' },
    });
    const isStrict = controller && hasStrictVariables(controller.metadata.labels?.[versionLabel], [controller]);
    const world = { cluster, roots: [root], hasStrictVariables: isStrict, dataKinds: guard?.kinds };
    const compareWith = (renderer: Renderer): Promise<Comparison> =>
      compare({ ...world, sources: sources.base }, { ...world, sources: sources.head }, renderer);
    let comparison = await compareWith(this.#renderer);
    if (this.#renderer.volatile?.size && comparison.changes.some(({ applier }) => isKind(applier, helmReleases)))
      comparison = {
        ...comparison,
        changes: steadyChanges(comparison.changes, (await compareWith(this.#repeating)).changes),
      };
    return cluster instanceof DeclaredCluster ? withUnrendered(comparison, cluster) : comparison;
  }

  async #rejected({ changes }: Comparison, cluster: ClusterState): Promise<Obstacle[]> {
    const objects = changes.flatMap(({ after, applier }) => (after && !targetsRemoteCluster(applier) ? after : []));
    const checks = objects.filter(isFluxKind).map(async (object): Promise<Obstacle[]> => {
      const ref = definitionRefOf(object);
      const isIt = (each: KubeObject): boolean => objectId(each) === objectId(ref);
      const found = objects.find(isIt) ?? (await cluster.get(ref));
      const own = found && !isUnreadable(found) ? found : undefined;
      if (!own) this.#defaultCrds ??= defaultDefinitions();
      const crd = own ?? (await this.#defaultCrds)?.find(isIt);
      const complaints = crd ? await this.#schemas.complaintsOf(unsealed(object), crd, crd === own) : [];
      const reason = { summary: 'The API server will reject it', detail: complaints.join('\n') };
      return complaints.length > 0 ? [{ applier: object, reason, atStake: [] }] : [];
    });
    return (await Promise.all(checks)).flat();
  }
}

export function branchOf(source: KubeObject): string | undefined {
  return source.kind === 'GitRepository' && urlOf(source) !== checkoutUrl
    ? /^refs\/heads\/(.+)/.exec(refOf(source))?.[1]
    : undefined;
}

async function hasFluxTemplates(tree: LocalTree): Promise<boolean> {
  const isTemplate = ([path, { type }]: [string, TreeEntry]): boolean =>
    type === 'file' && /(^|\/)templates\//.test(path);
  const texts = await tree.read([...tree.entries].filter(isTemplate).map(([path]) => path)).catch(() => undefined);
  return !texts || [...texts.values()].some(namesApplierGroup);
}

async function defaultDefinitions(): Promise<KubeObject[]> {
  const files = (await embeddedRelease())?.files ?? [];
  return [...files].flatMap(([name, text]) => parseObjects(text, name).filter((each) => isKind(each, crds)));
}
