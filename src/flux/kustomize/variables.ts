import { readYaml11 } from '../../manifests/yaml-reader.js';
import { needsNoQuotes } from '../../manifests/yaml-writer.js';
import { isAtLeast } from '../../spec/flux.js';
import { isRecord, listAt, mapValues, textAt, valueAt } from '../../support/data.js';
import { explain, FluxstrapError } from '../../support/errors.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import { configAt, crds, isKind } from '../objects.js';
import { hasPlaceholder, placeholderFor } from '../placeholders.js';
import type { SecretValues, Texts } from '../secrets.js';
import { textsOf, unsealed } from '../secrets.js';
import { Unrendered } from '../unrendered.js';
import type { Find } from '../world.js';
import { isUnreadable } from '../world.js';
import type { LookUp } from './envsubst.js';
import { envsubst } from './envsubst.js';

/** The variables of a Kustomization's `postBuild`. */
export interface Variables {
  readonly values: Texts;
  /** The ids of its sources that we cannot read, or that do not exist yet. They may hold any other variable. */
  readonly unread: readonly string[];
}

const maxAddedLength = 64 * 1024 * 1024;

export function variableSources(kustomization: KubeObject): ObjectRef[] {
  return listAt(kustomization, 'spec', 'postBuild', 'substituteFrom').map((source) => configAt(source, kustomization));
}

/** Whether what it applies may hold secrets that Git does not show: it decrypts, or takes variables from a Secret. */
export function copiesSecrets(kustomization: KubeObject): boolean {
  const decrypts = valueAt(kustomization, 'spec', 'decryption') !== undefined;
  return decrypts || variableSources(kustomization).some(({ kind }) => kind === 'Secret');
}

/** Undefined if Flux leaves every reference as it is, which it does for a Kustomization that has no variables. */
export async function variablesOf(
  kustomization: KubeObject,
  find: Find,
  secrets?: SecretValues,
): Promise<Variables | undefined> {
  const postBuild = valueAt(kustomization, 'spec', 'postBuild');
  const sources = await Promise.all(
    listAt(postBuild, 'substituteFrom').map(async (source) => {
      const ref = configAt(source, kustomization);
      const found = await find(ref);
      const texts = textsOf(found && unsealed(found));
      if (ref.kind === 'Secret') secrets?.add(texts);
      const isRead = found ? !isUnreadable(found) : valueAt(source, 'optional') === true;
      return { texts, unread: isRead ? [] : [objectId(ref)] };
    }),
  );
  const inline = valueAt(postBuild, 'substitute');
  const entries = [...sources.map(({ texts }) => texts), isRecord(inline) ? inline : {}].flatMap(Object.entries);
  const values = mapValues(Object.fromEntries(entries), (value) => String(value).replaceAll('\n', ''));
  const unread = sources.flatMap((source) => source.unread);
  const isIdle = entries.length + unread.length === 0 && textAt(postBuild, 'substituteStrategy') !== 'Always';
  return isIdle ? undefined : { values, unread };
}

export interface Substitution {
  /** Makes it an error if a variable has no value and no default. */
  readonly isStrict?: boolean | undefined;
  /** Leaves a text as it is if it has a variable that we cannot read, where otherwise it would get a placeholder. */
  readonly keepsUnread?: boolean;
}

export function substitute(
  objects: readonly KubeObject[],
  variables: Variables | undefined,
  { isStrict, keepsUnread }: Substitution = {},
): readonly KubeObject[] {
  if (!variables) return objects;
  const badName = Object.keys(variables.values).find((name) => !/^[_a-z]\w*$/i.test(name));
  if (badName) throw new Unrendered('failed', `${JSON.stringify(badName)} is not a valid name for a variable`);
  const onUnset = (name: string): void => {
    if (isStrict) throw new Unrendered('failed', `The variable ${name} has no value and no default`);
  };
  return fillAll(objects, variables, onUnset, keepsUnread);
}

/** The names that some objects use with no default, and that have no value. */
export function unsetIn(objects: readonly KubeObject[], variables: Variables): string[] {
  const names = new Set<string>();
  fillAll(objects, variables, (name) => names.add(name));
  return [...names].sort();
}

function fillAll(
  objects: readonly KubeObject[],
  { values, unread }: Variables,
  onUnset: (name: string) => void,
  keepsUnread = false,
): KubeObject[] {
  const lookUp: LookUp = (name, hasDefault) => {
    const value = textAt(values, name) ?? (unread.length > 0 ? placeholderFor(`${unread} ${name}`) : undefined);
    if (value === undefined && !hasDefault) onUnset(name);
    return value ?? '';
  };
  let added = 0;
  const fillText = (text: string): string => {
    const filled = text.includes('$') ? envsubst(text, lookUp) : text;
    added += filled.length - text.length;
    if (added > maxAddedLength) throw new Unrendered('unknown', 'Variables add more than 64 MiB to the build');
    return keepsUnread && hasPlaceholder(filled) ? text : filled;
  };
  const fill = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(fill);
    if (isRecord(value))
      return Object.fromEntries(Object.entries(value).map(([key, item]) => [fillText(key), fill(item)]));
    if (typeof value !== 'string') return value;
    const filled = fillText(value);
    // Flux substitutes in the YAML text. So a value that has no quotes there can become a number, a list or null.
    if (filled === value || !needsNoQuotes(value) || needsNoQuotes(filled)) return filled;
    return valueAt(readYaml11(`value: ${filled}`, 'A value with its variables')[0], 'value');
  };
  return objects.map((object) => {
    try {
      return isExempt(object) ? object : checked(fill(object) as KubeObject);
    } catch (error) {
      if (!(error instanceof FluxstrapError)) throw error;
      const summary = `The variables of ${describeObject(object)} cannot be filled in`;
      throw new Unrendered(error instanceof Unrendered ? error.verdict : 'failed', { summary, detail: explain(error) });
    }
  });
}

function checked(object: KubeObject): KubeObject {
  const { namespace, ...metadata } = object.metadata;
  const isNamed = [object.apiVersion, object.kind, metadata.name].every((part) => typeof part === 'string');
  if (!isNamed || typeof (namespace ?? '') !== 'string') throw new Unrendered('failed', 'Its name is no longer text');
  return namespace ? object : { ...object, metadata };
}

function isExempt(object: KubeObject): boolean {
  const optsOut = ['labels', 'annotations'].some(
    (place) => textAt(object.metadata, place, 'kustomize.toolkit.fluxcd.io/substitute') === 'disabled',
  );
  // A CRD's schema is large, and has references only as examples in its descriptions.
  return optsOut || (isKind(object, crds) && !JSON.stringify(object.metadata).includes('$'));
}

/** Whether a variable with no value and no default fails a Kustomization, as it does from Flux 2.9 on. */
export function hasStrictVariables(version: string | undefined, controllers: readonly KubeObject[]): boolean {
  const optsOut = controllers.some((each) => JSON.stringify(each.spec).includes('StrictPostBuildSubstitutions=false'));
  return isAtLeast(version, 'v2.9') && !optsOut;
}
