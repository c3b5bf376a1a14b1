import { sameRepository } from '../../spec/git-url.js';
import { listAt, textAt } from '../../support/data.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { withoutLogins } from '../../support/logins.js';
import { secretRef } from '../objects.js';

/** What a source checks out: a full ref name, a commit or digest, or a range of tags. A bucket has none. */
export function refOf(source: KubeObject): string {
  const part = (name: string): string | undefined => textAt(source, 'spec', 'ref', name) || undefined;
  const [semver, tag] = [part('semver'), part('tag')];
  if (source.kind === 'Bucket') return '';
  // In the order of precedence that source-controller gives them.
  if (source.kind === 'OCIRepository')
    return part('digest') ?? (semver && `semver:${semver}`) ?? `refs/tags/${tag ?? 'latest'}`;
  return (
    part('commit') ??
    part('name') ??
    (semver && `semver:${semver}`) ??
    (tag && `refs/tags/${tag}`) ??
    `refs/heads/${part('branch') ?? 'master'}`
  );
}

export function urlOf(source: KubeObject): string {
  const fields = source.kind === 'Bucket' ? ['endpoint', 'bucketName', 'prefix'] : ['url'];
  return fields.flatMap((field) => textAt(source, 'spec', field) || []).join('/');
}

export function describeOrigin(source: KubeObject): string {
  if (source.kind === 'Bucket') return `the bucket ${withoutLogins(urlOf(source))}`;
  return `${refOf(source).replace('refs/heads/', 'branch ').replace('refs/tags/', 'tag ')} of ${withoutLogins(urlOf(source))}`;
}

export function sameOrigin(a: KubeObject, b: KubeObject): boolean {
  return sameLocation(a, b) && refOf(a) === refOf(b);
}

/** Whether two sources read one repository or bucket, at whichever ref. */
export function sameLocation(a: KubeObject, b: KubeObject): boolean {
  return a.kind === b.kind && sameRepository(urlOf(a), urlOf(b));
}

export function isSshSource(source: KubeObject): boolean {
  return urlOf(source).startsWith('ssh://');
}

export function secretRefOf(source: KubeObject): ObjectRef | undefined {
  const name = textAt(source, 'spec', 'secretRef', 'name');
  return name ? secretRef(name, source.metadata.namespace) : undefined;
}

export function hasSparseCheckout(source: KubeObject): boolean {
  return listAt(source, 'spec', 'sparseCheckout').length > 0;
}
