import { inMemory } from '../manifests/files.js';
import type { Capabilities } from '../manifests/helm.js';
import { highestInRange } from '../oci/range.js';
import { sameRepository } from '../spec/git-url.js';
import { sha256 } from '../support/digest.js';
import type { KubeObject } from '../support/kube-object.js';
import { describeObject, objectId } from '../support/kube-object.js';
import { isDerived, isKind } from './objects.js';
import { refOf, urlOf } from './source/origin.js';
import type { ClusterState, Sources, Tree } from './world.js';
import { isUnreadable } from './world.js';

/** The model's ports, on values that are held in memory. */

export function memoryCluster(objects: readonly KubeObject[], capabilities?: Capabilities): ClusterState {
  const byId = new Map(objects.map((object) => [objectId(object), object]));
  const list: ClusterState['list'] = async (kind) => objects.filter((object) => isKind(object, kind));
  return {
    get: async (ref) =>
      byId.get(objectId(ref)) ?? byId.get(objectId({ ...ref, metadata: { name: ref.metadata.name } })),
    list,
    metadataOf: list,
    everything: async () => objects.filter((object) => !isDerived(object)),
    capabilities: async () => capabilities,
    rejects: async () => undefined,
  };
}

export interface Revision {
  readonly url: string;
  /** As `refOf` gives it, such as `refs/heads/main`. For a chart in a HelmRepository, its name, a space and its version. */
  readonly ref: string;
  /** Text by path. */
  readonly files: Readonly<Record<string, string>>;
}

/** A source at another address cannot be read. A source at a known address but another ref fails to fetch. */
export function memorySources(revisions: readonly Revision[]): Sources {
  const at = (source: KubeObject): Revision[] => revisions.filter(({ url }) => sameRepository(url, urlOf(source)));
  const open = (source: KubeObject, ref: string): Awaited<ReturnType<Sources['open']>> => {
    if (at(source).length === 0) return { summary: `The files of ${describeObject(source)} cannot be read` };
    const files = at(source).find((each) => each.ref === ref)?.files;
    return files && treeOfTexts(files);
  };
  const editions = new Map(revisions.map((revision) => [revision, sha256(JSON.stringify(revision.files))]));
  return {
    editionOf: (source) =>
      (isUnreadable(source) ? revisions : at(source).filter((each) => each.ref === refOf(source)))
        .map((each) => editions.get(each))
        .join(),
    open: async (source) => open(source, refOf(source)),
    async openChart(repository, name, range) {
      const versions = at(repository).flatMap(({ ref }) =>
        ref.startsWith(`${name} `) ? ref.slice(name.length + 1) : [],
      );
      return open(repository, `${name} ${highestInRange(versions, range)}`);
    },
  };
}

function treeOfTexts(files: Revision['files']): Tree {
  return inMemory(new Map(Object.entries(files).map(([path, text]) => [path, Buffer.from(text)])));
}
