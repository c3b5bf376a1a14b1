import { isDeepStrictEqual } from 'node:util';
import { tidyLines } from '../spec/checks.js';
import { isInRange } from '../spec/flux.js';
import { readFields } from '../spec/read-fields.js';
import { syncFields } from '../spec/sync.js';
import { isRecord, omit } from '../support/data.js';
import { parseDuration } from '../support/duration.js';
import { optionsOf } from './attributes.js';
import type { Stored } from './plugin/types.js';
import { isKnown, type ObjectValue, unordered, type Value } from './plugin/value.js';

/** An import sees no configuration, so it may spell a setting differently than the configuration does. */

type Equivalence = (imported: Value, planned: Value) => boolean;

const equalAfter =
  (normalize: (text: string) => unknown): Equivalence =>
  (a, b) =>
    typeof a === 'string' && typeof b === 'string' && normalize(a) === normalize(b);

const equivalences: Readonly<Record<string, Equivalence>> = {
  interval: equalAfter(parseDuration),
  path: equalAfter((path) => path.replace(/^\.\//, '')),
  registry: equalAfter((registry) => registry.replace(/\/+$/, '') || 'fluxcd'),
  // A run reads `embedded_manifests` and `version` from the configuration, and a real change also shows in the files.
  embedded_manifests: (_imported, planned) => typeof planned === 'boolean',
  version: (imported, planned) =>
    planned === 'latest' || (typeof planned === 'string' && isInRange(String(imported), planned)),
  patches: equalAfter(tidyLines),
  sync: (imported, planned) => isDeepStrictEqual(recorded(imported), recorded(planned)),
  // Only an apply sets `review_url`.
  review_url: () => true,
  // An imported kustomization.yaml may be the user's own edit, which needs no override.
  kustomization_override: (_imported, planned) => planned === null,
};

/** `sync` as the cluster records it: normalised, and without the write-only values. */
function recorded(sync: Value): unknown {
  if (!isRecord(sync) || !isKnown(sync)) return sync;
  return omit(readFields(syncFields, optionsOf(syncFields, sync as ObjectValue)).value, ['password', 'privateKey']);
}

export function importedState(values: ObjectValue, by: 'id' | 'identity', login: string | undefined): Stored {
  return {
    state: { ...values, id: values.namespace ?? null, repository_files: {}, drift: [] },
    memory: { imported: by === 'id' ? 'true' : by, ...(login && { login }) },
  };
}

export function isImportedByIdentity({ memory }: Stored): boolean {
  return memory.imported === 'identity';
}

/** True from an import until the first apply. */
export function isImported(stored: Stored | undefined): boolean {
  return stored?.memory.imported !== undefined;
}

export function meansTheSame(imported: ObjectValue, planned: ObjectValue): boolean {
  return Object.entries(planned).every(([name, value]) => {
    const stored = imported[name] ?? null;
    return isDeepStrictEqual(unordered(stored), unordered(value)) || equivalences[name]?.(stored, value);
  });
}
