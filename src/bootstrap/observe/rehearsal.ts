import { isDeepStrictEqual } from 'node:util';
import { ApiError, hasStatus } from '../../cluster/api-error.js';
import type { ClusterReader } from '../../cluster/client.js';
import { fieldChanges } from '../../cluster/compare.js';
import type { KubeObject } from '../../support/kube-object.js';
import { groupOf, objectId } from '../../support/kube-object.js';
import type { Facts, Probe } from '../model/facts.js';
import { crds, isKind, namespaceRef } from '../model/flux-objects.js';
import { newSecret, storedData } from '../model/secret.js';
import type { Step, StepOf } from '../model/step.js';
import { only } from '../model/step.js';

/** Lets the API server judge each write in a dry run: once in Git, a bad object stops every sync. */
export async function rehearse(
  { dryRun }: ClusterReader,
  { live, draft }: Facts,
  steps: readonly Step[],
): Promise<Pick<Probe, 'rejections' | 'unaffected'>> {
  const applies = only('apply', steps);
  const migrating = new Set(only('migrate', steps).map(({ ref }) => objectId(ref)));
  const newSchemas = applies.filter(({ ref }) => isKind(ref, crds)).map(({ ref }) => ref.metadata.name);
  const going = new Set(live.terminating.map(objectId));
  const canJudge = ({ ref, live: found }: StepOf<'apply' | 'write-secret'>): boolean => {
    const { namespace } = ref.metadata;
    // Judging a CRD is slow, and a new one has no stored objects to clash with.
    const hasPlace = namespace === undefined ? found || !isKind(ref, crds) : live.find(namespaceRef(namespace));
    if (!hasPlace || going.has(objectId(ref)) || migrating.has(objectId(ref))) return false;
    return !newSchemas.some((name) => name.endsWith(`.${groupOf(ref)}`));
  };

  const unaffected = new Set<string>();
  const results = await Promise.allSettled([
    ...applies.filter(canJudge).map(async ({ ref, live: found }) => {
      const result = await dryRun.apply(ref);
      if (found && draft.files.size === 0 && leavesAsItIs(ref, found, result)) unaffected.add(objectId(ref));
    }),
    ...only('write-secret', steps)
      .filter(canJudge)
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

/** An apply that gives up a field changes nothing while Flux owns that too, but without it Flux could never drop it. */
function leavesAsItIs(wanted: KubeObject, found: KubeObject, result: KubeObject): boolean {
  const content = ({ status, metadata: { labels, annotations }, ...rest }: KubeObject): object => ({
    ...rest,
    labels,
    annotations,
  });
  const givesUpField = fieldChanges(wanted, found).some((change) => change.wanted === undefined);
  return !givesUpField && isDeepStrictEqual(content(found), content(result));
}
