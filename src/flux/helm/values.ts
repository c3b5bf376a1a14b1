import { readYaml11 } from '../../manifests/yaml-reader.js';
import { isRecord, listAt, textAt, valueAt } from '../../support/data.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import { configAt } from '../objects.js';
import { hasPlaceholder, placeholderFor } from '../placeholders.js';
import type { SecretValues } from '../secrets.js';
import { textsOf, unsealed } from '../secrets.js';
import { Unrendered } from '../unrendered.js';
import type { Find } from '../world.js';
import { isUnreadable } from '../world.js';

export type Values = Record<string, unknown>;

/** One entry of `valuesFrom`, with what it names. `text` is undefined if that does not exist, or cannot be read. */
export interface ValuesSource {
  readonly reference: unknown;
  readonly ref: ObjectRef;
  readonly text: string | undefined;
  readonly isUnread: boolean;
}

/** Helm's own limit on an index in a path. */
const maxIndex = 65_536;

export function valuesSources(release: KubeObject): ObjectRef[] {
  return listAt(release, 'spec', 'valuesFrom').map((reference) => configAt(reference, release));
}

export function readValuesSources(release: KubeObject, find: Find): Promise<ValuesSource[]> {
  return Promise.all(
    listAt(release, 'spec', 'valuesFrom').map(async (reference) => {
      const ref = configAt(reference, release);
      const found = await find(ref);
      const text = textAt(textsOf(found && unsealed(found)), textAt(reference, 'valuesKey') || 'values.yaml');
      // Another controller, such as an operator for secrets, may yet make a source that is required.
      const isAwaited = text === undefined && valueAt(reference, 'optional') !== true;
      return { reference, ref, text, isUnread: isAwaited || (found !== undefined && isUnreadable(found)) };
    }),
  );
}

/** The values that helm-controller gives to a chart. */
export function composeValues(release: KubeObject, sources: readonly ValuesSource[], secrets: SecretValues): Values {
  // Merging shares this copy's maps with the result. That is how a `targetPath` comes to override an inline value.
  const inline: Values = structuredClone(Object(valueAt(release, 'spec', 'values')));
  let values: Values = {};
  for (const { reference, ref, text, isUnread } of sources) {
    const path = textAt(reference, 'targetPath');
    const unreadable = (): Unrendered =>
      new Unrendered('unknown', `The values in ${describeObject(ref)} are encrypted, missing or cannot be read`);
    if (text === undefined && !isUnread) continue;
    if (path) {
      const value = text ?? placeholderFor(JSON.stringify([ref, valueAt(reference, 'valuesKey')]));
      const typed = valueAt(reference, 'literal') === true ? value : typedValue(value, ref);
      // The chart sees the value without its quotes and escapes, or as the items of a list.
      if (ref.kind === 'Secret') secrets.add([value, typed]);
      values = mergeMaps(values, inline);
      setPath(values, path, typed);
    } else {
      if (text === undefined || (hasPlaceholder(text) && !text.includes(':'))) throw unreadable();
      const read = readValues(text, `The values in ${describeObject(ref)}`);
      if (ref.kind === 'Secret') secrets.add(read);
      values = mergeMaps(values, read);
    }
  }
  return mergeMaps(values, inline);
}

export function readValues(text: string, source: string): Values {
  const [values = {}] = readYaml11(text, source);
  if (!isRecord(values)) throw new Unrendered('failed', `${source} is not a map of values`);
  return values;
}

/** Maps are merged at every depth, and anything else is replaced. */
export function mergeMaps(base: Values, added: Values): Values {
  const merged = Object.entries(added).map(([key, value]) => {
    const former = valueAt(base, key);
    return [key, isRecord(value) && isRecord(former) ? mergeMaps(former, value) : value];
  });
  return { ...base, ...Object.fromEntries(merged) };
}

/** A value as `helm --set` reads it. Quotes around the whole keep it text. */
function typedValue(text: string, ref: ObjectRef): unknown {
  const isQuoted = /^(["']).*\1$/s.test(text);
  const bare = isQuoted ? text.replace(/^["']+|(?<!["'])["']+$/g, '') : text;
  const scalar = (item: string): unknown => {
    const plain = item.replace(/\\(.)/gs, '$1');
    return !isQuoted && /^(true|false|null|0|-?[1-9]\d{0,14})$/i.test(plain) ? JSON.parse(plain.toLowerCase()) : plain;
  };
  if (/^\{.*\}$/s.test(bare))
    return bare
      .slice(1, -1)
      .split(/(?<!\\),/)
      .map(scalar);
  if (!/(?<!\\),/.test(bare)) return scalar(bare);
  const summary = `A value in ${describeObject(ref)} has a comma, after which Helm expects another key`;
  throw new Unrendered('failed', { summary, remedy: 'Put a backslash before the comma.' });
}

/** Sets a value at a path such as `a.b[0].c`, in which a backslash escapes the next character. */
function setPath(values: Values, path: string, value: unknown): void {
  const keys = [...path.matchAll(/\[(\d+)\]|(?:\\.|[^.[\\])+/gs)].map(([name, index]) =>
    index === undefined ? name.replace(/\\(.)/gs, '$1') : Number(index),
  );
  if (keys.some((key) => key === '__proto__' || (typeof key === 'number' && key > maxIndex)))
    throw new Unrendered('failed', `The targetPath ${path} is not valid`);
  let holder: Values = values;
  for (const [at, key] of keys.entries()) {
    const [next, found] = [keys[at + 1], Object.hasOwn(holder, key) ? holder[key] : undefined];
    if (next === undefined) holder[key] = value;
    else if (typeof found !== 'object' || found === null) holder[key] = typeof next === 'number' ? [] : {};
    holder = holder[key] as Values;
  }
}
