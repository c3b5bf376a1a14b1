import { readiness } from '../cluster/readiness.js';
import { listAt, valueAt } from '../support/data.js';
import type { KubeObject } from '../support/kube-object.js';
import { describeObject, objectId } from '../support/kube-object.js';
import { failsForGood } from './failures.js';
import type { FluxObjects, LiveGraph } from './live-graph.js';
import { isSuspended } from './objects.js';
import { hasRead, isRetrying, isStatic, isSyncingAgain, offeredRevision } from './progress.js';

/** `behind` means that its status is about an earlier revision of its source, or earlier variables or values. */
export type State = 'ready' | 'progressing' | 'behind' | 'suspended' | 'failed';

/** How one live Flux object stands, whatever the state of those that it needs. */
export interface Standing {
  readonly object: KubeObject;
  readonly state: State;
  readonly message: string;
  /** Whether it stays so until somebody changes something. */
  readonly isFinal: boolean;
}

export interface Judging extends Pick<FluxObjects, 'revisions'> {
  /** For a single look, which must not depend on its moment: a routine sync is ready, and a retry has failed. */
  readonly isSingleLook?: boolean;
  /** Whether an object has read its variables and values since they last changed. Undefined if that is not known. */
  readonly isUpToDate?: (object: KubeObject) => boolean | undefined;
}

export function standingOf(object: KubeObject, graph: LiveGraph, judging: Judging): Standing {
  const stands = (state: State, message: string, isFinal = false): Standing => ({ object, state, message, isFinal });
  if (isStatic(object)) return stands('ready', 'It needs no sync.');
  if (isSuspended(object)) return stands('suspended', 'It is suspended.', true);
  const missing = graph.missingSourceOf(object);
  if (missing) return stands('failed', `Its source, ${describeObject(missing)}, does not exist.`);
  const isUpToDate = judging.isUpToDate?.(object);
  if (isUpToDate === false) return stands('behind', 'It has yet to reconcile with its new inputs.');

  const { state, reason, message } = readiness(object);
  const told = `${reason}: ${message}`;
  const lag = lagOf(object, graph, judging);
  if (reason === 'DependencyNotReady' || reason === 'HealthCheckCanceled') return stands('progressing', told);
  if (state === 'failed') {
    // An optional ConfigMap or Secret may have been created since it failed.
    const isSure = isUpToDate === true || !hasOptionalInputs(object);
    const isFinal = !lag && isSure && failsForGood(object);
    return stands(lag && !judging.isSingleLook ? 'behind' : 'failed', told, isFinal);
  }
  if (judging.isSingleLook && isRetrying(object)) return stands('failed', told);
  if (state === 'progressing' && !(judging.isSingleLook && isSyncingAgain(object))) return stands('progressing', told);
  return lag ? stands('behind', lag) : stands('ready', message);
}

/** Says which revision of its source an object has yet to read, if any. */
export function lagOf(object: KubeObject, graph: LiveGraph, { revisions }: Judging): string | undefined {
  for (const source of graph.sourcesOf(object)) {
    const offered = offeredRevision(source);
    const current = offered ? [offered, ...(revisions?.get(objectId(source)) ?? [])] : [];
    if (offered && !current.some((revision) => hasRead(object, source, revision)))
      return `It has yet to read ${offered} from ${describeObject(source)}.`;
  }
  return undefined;
}

function hasOptionalInputs({ spec }: KubeObject): boolean {
  const references = [...listAt(spec, 'postBuild', 'substituteFrom'), ...listAt(spec, 'valuesFrom')];
  return references.some((reference) => valueAt(reference, 'optional') === true);
}
