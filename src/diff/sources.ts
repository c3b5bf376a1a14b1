import { secretRef } from '../flux/objects.js';
import { refOf, sameOrigin, urlOf } from '../flux/source/origin.js';
import type { ClusterState, Find, Sources } from '../flux/world.js';
import { isUnreadable } from '../flux/world.js';
import type { MergeRequest } from '../git/local/request.js';
import { sameRepository } from '../spec/git-url.js';
import { textAt } from '../support/data.js';
import type { KubeObject } from '../support/kube-object.js';
import { describeObject, objectId } from '../support/kube-object.js';
import { checkoutUrl } from './targets.js';

/** The sources of one cluster, without the merge and with it. */
export class RequestSources {
  readonly base: Sources;
  readonly head: Sources;
  readonly #request: MergeRequest;
  readonly #rootSource: KubeObject;
  /** The root's source, also as patches in the base make it. */
  readonly #origins = new Set<KubeObject>();
  /** The cluster without the merge. It says which hosts may get a login, and holds the logins. */
  cluster: Pick<ClusterState, 'get' | 'list'> | undefined;
  /** Set if the root follows another branch than the base, so that only further sources can get the merge. */
  rootIsElsewhere = false;

  constructor(request: MergeRequest, rootSource: KubeObject, others: Sources) {
    this.#request = request;
    this.#rootSource = rootSource;
    this.#origins.add(rootSource);
    const sourcesAt = (edition: 'base' | 'merged'): Sources => ({
      shared: others.shared,
      editionOf: (source) => {
        if (isUnreadable(source)) return ['GitRepository', rootSource.kind].includes(source.kind) ? edition : '';
        if (edition === 'base' && objectId(source) === objectId(rootSource)) this.#noteOrigin(source);
        return this.getsMerge(source) ? edition : '';
      },
      open: async (source) => {
        if (this.getsMerge(source)) return request[edition];
        const local = this.#isOurRepository(source) ? await request.treeAt(refOf(source)) : undefined;
        return local ?? others.open(source, await this.#loginsFor(source));
      },
      openChart: async (repository, name, version) =>
        others.openChart(repository, name, version, await this.#loginsFor(repository)),
    });
    [this.base, this.head] = [sourcesAt('base'), sourcesAt('merged')];
  }

  #noteOrigin(source: KubeObject): void {
    if (!this.#hasRootOrigin(source)) this.#origins.add(source);
  }

  #hasRootOrigin(source: KubeObject): boolean {
    return [...this.#origins].some((origin) => sameOrigin(origin, source));
  }

  #isOurRepository(source: KubeObject): boolean {
    const urls = source.kind === 'GitRepository' ? [...this.#request.remotes, ...[...this.#origins].map(urlOf)] : [];
    return urls.some((url) => sameRepository(url, urlOf(source)));
  }

  /** Whether the merge reaches a source. If the root's source follows tags or artifacts, it does so with the next of them. */
  getsMerge(source: KubeObject): boolean {
    if (textAt(source, 'spec', 'url') === checkoutUrl) return true;
    if (this.#hasRootOrigin(source)) return !this.rootIsElsewhere;
    const { baseBranch } = this.#request;
    // If neither the base nor a sync file names a branch, it is taken to be one of the usual two.
    const guessed = urlOf(this.#rootSource) === checkoutUrl ? ['main', 'master'] : [];
    const branches = baseBranch ? [baseBranch] : guessed;
    return branches.some((branch) => refOf(source) === `refs/heads/${branch}`) && this.#isOurRepository(source);
  }

  /** A request may point a source at any host, so a Secret goes only to a server for which the base names it too. */
  async #loginsFor(source: KubeObject): Promise<Find> {
    const { cluster } = this;
    const serverOf = (each: KubeObject): string | undefined => /^\w+:\/\/[^/?#\\]*(?=\/|$)/.exec(urlOf(each))?.[0];
    const peers = ((await cluster?.list(source)) ?? []).filter(
      (each) => serverOf(each) !== undefined && serverOf(each) === serverOf(source),
    );
    const named = (each: KubeObject): string[] =>
      ['secretRef', 'certSecretRef'].map((field) =>
        objectId(secretRef(textAt(each, 'spec', field, 'name') ?? '', each.metadata.namespace)),
      );
    return async (ref) => (peers.flatMap(named).includes(objectId(ref)) ? cluster?.get(ref) : undefined);
  }
}

/** In place of the sources that would have to be fetched. */
export const unfetchedSources: Sources = {
  editionOf: () => '',
  open: async (source) => ({ summary: `The files of ${describeObject(source)} are not fetched while offline` }),
  openChart: async (repository, name) => ({
    summary: `The chart ${name} of ${describeObject(repository)} is not fetched while offline`,
  }),
};
