import { isDeepStrictEqual } from 'node:util';
import { ApiError, hasStatus } from '../../cluster/api-error.js';
import type { ClusterReader } from '../../cluster/client.js';
import { fieldChanges } from '../../cluster/compare.js';
import { crds, isKind, namespaceRef } from '../../flux/objects.js';
import type { KubeObject } from '../../support/kube-object.js';
import { groupOf, objectId } from '../../support/kube-object.js';
import type { Live, Probe } from '../model/facts.js';
import { newSecret, storedData } from '../model/secret.js';
import type { Step, StepOf } from '../model/step.js';
import { only } from '../model/step.js';

/** Runs each write as a server-side dry run, because an invalid object in Git would stop every sync. */
export async function serverDryRun(
  { dryRun }: ClusterReader,
  live: Live,
  steps: readonly Step[],
  commits = false,
): Promise<Pick<Probe, 'rejections' | 'unaffected'>> {
  const applies = only('apply', steps);
  const migrating = new Set(only('migrate', steps).map(({ ref }) => objectId(ref)));
  const newSchemas = applies.filter(({ ref }) => isKind(ref, crds)).map(({ ref }) => ref.metadata.name);
  const terminating = new Set(live.terminating.map(objectId));
  const canDryRun = ({ ref, live: found }: StepOf<'apply' | 'write-secret'>): boolean => {
    const { namespace } = ref.metadata;
    // A dry run of a CRD is slow, and a new CRD has no stored objects to conflict with.
    const hasPlace = namespace === undefined ? found || !isKind(ref, crds) : live.find(namespaceRef(namespace));
    if (!hasPlace || terminating.has(objectId(ref)) || migrating.has(objectId(ref))) return false;
    return !newSchemas.some((name) => name.endsWith(`.${groupOf(ref)}`));
  };

  const unaffected = new Set<string>();
  const results = await Promise.allSettled([
    ...applies.filter(canDryRun).map(async ({ ref, live: found }) => {
      const result = await dryRun.apply(ref);
      if (found && !commits && leavesAsItIs(ref, found, result)) unaffected.add(objectId(ref));
    }),
    ...only('write-secret', steps)
      .filter(canDryRun)
      .map(({ secret, live: found }) =>
        found ? dryRun.patch(secret.ref, { data: storedData(secret) }) : dryRun.create(newSecret(secret)),
      ),
  ]);
  const errors = results.flatMap((result): unknown[] => (result.status === 'rejected' ? [result.reason] : []));
  const fault = errors.find((error) => !(error instanceof ApiError));
  if (fault) throw fault;
  // A conflict says only that another run is at work.
  return { rejections: errors.filter((error): error is ApiError => !hasStatus(error, 409)), unaffected };
}

/** An apply that gives up a field is needed even if nothing changes: while we co-own the field, Flux cannot remove it. */
function leavesAsItIs(wanted: KubeObject, found: KubeObject, result: KubeObject): boolean {
  const content = ({ status, metadata: { labels, annotations }, ...rest }: KubeObject): object => ({
    ...rest,
    labels,
    annotations,
  });
  const givesUpField = fieldChanges(wanted, found).some((change) => change.wanted === undefined);
  return !givesUpField && isDeepStrictEqual(content(found), content(result));
}
