import type { Snapshot } from '../../git/types.js';
import type { GitSpec } from '../../spec/git.js';
import { sameRepository } from '../../spec/git-url.js';
import { textAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { Run } from '../run.js';

/** What a source checks out: a full ref name, a commit, or a range of tags. */
export function refOf(source: KubeObject): string {
  const part = (name: string): string | undefined => textAt(source, 'spec', 'ref', name) || undefined;
  const [semver, tag] = [part('semver'), part('tag')];
  // In the order of precedence that source-controller gives them.
  return (
    part('commit') ??
    part('name') ??
    (semver && `semver:${semver}`) ??
    (tag && `refs/tags/${tag}`) ??
    `refs/heads/${part('branch') ?? 'master'}`
  );
}

export function urlOf(source: KubeObject): string {
  return textAt(source, 'spec', 'url') ?? '';
}

export function describeOrigin(source: KubeObject): string {
  return `${refOf(source).replace('refs/heads/', 'branch ').replace('refs/tags/', 'tag ')} of ${urlOf(source)}`;
}

export function sameOrigin(a: KubeObject, b: KubeObject): boolean {
  return a.kind === b.kind && sameRepository(urlOf(a), urlOf(b)) && refOf(a) === refOf(b);
}

/** Whether what we push is what the source fetches. */
export function followsBranch({ spec }: Run, source: KubeObject): boolean {
  return isOurRepository(spec.git, source) && refOf(source) === `refs/heads/${spec.git.branch}`;
}

/** Under the address that we push to, or the one given for the cluster. */
export function isOurRepository({ access, clusterAccess }: GitSpec, source: KubeObject): boolean {
  return (
    source.kind === 'GitRepository' && [access, clusterAccess].some(({ url }) => sameRepository(urlOf(source), url))
  );
}

/** What a source on our repository would fetch now, if its ref exists. */
export async function snapshotFor({ branch, operation }: Run, source: KubeObject): Promise<Snapshot | undefined> {
  const ref = refOf(source);
  if (!ref.startsWith('semver:')) return branch.snapshotOf(ref, operation);
  const { default: maxSatisfying } = await import('semver/ranges/max-satisfying.js');
  // Flux also takes a comma for "and".
  const tag = maxSatisfying(await branch.tags(operation), ref.slice('semver:'.length).replaceAll(',', ' '));
  return tag === null ? undefined : branch.snapshotOf(`refs/tags/${tag}`, operation);
}
