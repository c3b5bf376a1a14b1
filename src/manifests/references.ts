import { isRecord, textAt } from '../support/data.js';
import { unlessInvalid } from '../support/errors.js';
import { flattenLists, readDocuments } from './documents.js';

/** A path or address as a kustomization writes it. */
export interface Reference {
  readonly target: string;
  /**
   * A `resource` is a file of objects or a folder to build. A `plugin` is the same, but its objects configure
   * generators or transformers and may name more files. `data` is a file that names no others.
   */
  readonly role: 'resource' | 'plugin' | 'data';
}

/** Everything that kustomize may open for one kustomization. */
export function referencesOf(kustomization: unknown): Reference[] {
  const at = (...path: string[]): string[] => textsAt(kustomization, ...path);
  const plugins = [...at('generators'), ...at('transformers'), ...at('validators')].flatMap(
    (target): Reference[] => inlineObjects(target)?.flatMap(pluginReferences) ?? [{ target, role: 'plugin' }],
  );
  const generators = ['configMapGenerator', 'secretGenerator'].flatMap((field) => valuesAt(kustomization, field));
  const data = [
    ...at('crds'),
    ...at('configurations'),
    ...['openapi', 'patches', 'patchesJson6902', 'replacements'].flatMap((field) => at(field, 'path')),
    ...at('patchesStrategicMerge').filter((target) => !inlineObjects(target)),
    ...generators.flatMap(generatorFiles),
  ];
  const resources = [...at('resources'), ...at('bases'), ...at('components')];
  return [...withRole('resource', resources), ...plugins, ...withRole('data', data)];
}

/** The files that the configuration of a built-in generator or transformer names. No other plugin runs. */
export function pluginReferences(config: unknown): Reference[] {
  if (textAt(config, 'apiVersion')?.replace(/^\//, '') !== 'builtin') return [];
  return withRole('data', [
    ...textsAt(config, 'path'),
    ...textsAt(config, 'paths').filter((target) => !inlineObjects(target)),
    ...textsAt(config, 'targetFilePath'),
    ...textsAt(config, 'replacements', 'path'),
    ...generatorFiles(config),
  ]);
}

export function valuesIn(text: string, source: string): unknown[] {
  return flattenLists(readDocuments(text, source)).map(({ value }) => value);
}

function generatorFiles(generator: unknown): string[] {
  const files = textsAt(generator, 'files').map((keyAndPath) => keyAndPath.slice(keyAndPath.indexOf('=') + 1));
  return [...files, ...textsAt(generator, 'envs'), ...textsAt(generator, 'env')];
}

/** Some fields take either a path or the objects themselves. */
function inlineObjects(text: string): unknown[] | undefined {
  const values = unlessInvalid(() => valuesIn(text, 'The entry')) ?? [];
  const named = values.every((value) => textAt(value, 'kind') && textAt(value, 'metadata', 'name'));
  return named && values.length > 0 ? values : undefined;
}

function withRole(role: Reference['role'], targets: readonly string[]): Reference[] {
  return targets.filter(Boolean).map((target) => ({ target, role }));
}

function textsAt(data: unknown, ...path: readonly string[]): string[] {
  return valuesAt(data, ...path).filter((value) => typeof value === 'string');
}

/** Looks through lists, and ignores the case of field names as kustomize does. */
function valuesAt(data: unknown, ...path: readonly string[]): unknown[] {
  const [field, ...rest] = path;
  if (Array.isArray(data)) return data.flatMap((item) => valuesAt(item, ...path));
  if (field === undefined) return [data];
  return Object.entries(isRecord(data) ? data : {})
    .filter(([key]) => key.toUpperCase() === field.toUpperCase())
    .flatMap(([, value]) => valuesAt(value, ...rest));
}
