import { posix } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { podSpecOf } from '../../manifests/edit.js';
import { versionOfComponents } from '../../manifests/recover.js';
import { controllerSettings } from '../../spec/controllers.js';
import { snakeCase } from '../../spec/field.js';
import { formatGitUrl, parseGitUrl } from '../../spec/git-url.js';
import type { InstallSpec } from '../../spec/install.js';
import { isRecord, listAt, textAt } from '../../support/data.js';
import { describeObject, type KubeObject, objectId } from '../../support/kube-object.js';
import { firstNames, printable } from '../../support/wording.js';
import { labels } from '../model/parts.js';
import type { Files } from '../model/prior.js';
import { editsBetween, filePaths, objectsIn } from './render/files.js';
import { settingsIn } from './render/settings.js';

type Objects = ReadonlyMap<string, KubeObject>;

const maxNamed = 5;

/**
 * A change to our files in a few lines, or none where there is no change. It reads the files as they are written,
 * before any patch, as a Terraform plan has nothing else. It gives names, settings and images, and no other value.
 */
export function summarise(spec: InstallSpec, before: Files, after: Files): string[] {
  const paths = [...editsBetween(before, after).keys()].sort();

  const [old, next] = [objectsOf(before, paths), objectsOf(after, paths)];
  const names = paths.map((path) => posix.relative(spec.fluxFolder, path));
  const lines = [
    ...changedSettings(spec, before, after),
    ...imageLines(imagesOf(old), imagesOf(next)),
    ...objectLines(old, next),
    ...(paths.length > 0 ? [`Files: ${firstNames(names, maxNamed)}`] : []),
  ];
  return lines.map(printable);
}

/** The release, and each option in which two states of the generated files differ. */
export function changedSettings(spec: InstallSpec, before: Files, after: Files): string[] {
  const { components, sync } = filePaths(spec);
  if ([components, sync].every((path) => before.get(path) === after.get(path))) return [];
  const [from, to] = [before, after].map((files) => versionOfComponents(files.get(components) ?? '') ?? 'none');
  const [old, next] = [before, after].map((files): Record<string, unknown> | undefined => {
    const settings = settingsIn(spec, files);
    if (!settings) return undefined;
    const { url = '', branch, provider } = settings.git;
    const address = parseGitUrl(url);
    return { ...settings.install, version: undefined, url: address && formatGitUrl(address), branch, provider };
  });
  const shown = (value: unknown): string => [value ?? []].flat().toSorted().join(', ') || 'none';
  const lines = Object.keys(old && next ? old : {}).flatMap((name) =>
    name === 'controllers'
      ? changedControllers(old?.[name], next?.[name])
      : shown(old?.[name]) === shown(next?.[name])
        ? []
        : `${snakeCase(name)}: ${shown(old?.[name])} -> ${shown(next?.[name])}`,
  );
  return [...(from === to ? [] : [`Flux: ${from} -> ${to}`]), ...lines].map(printable);
}

function changedControllers(before: unknown, after: unknown): string[] {
  const old = controllerSettings(before);
  return [...controllerSettings(after)].flatMap(([path, value]) => {
    if (isDeepStrictEqual(old.get(path), value)) return [];
    return `${snakeCase(path)}: ${value === undefined ? 'removed' : old.get(path) === undefined ? 'added' : 'changed'}`;
  });
}

function objectsOf(files: Files, paths: readonly string[]): Objects {
  const objects = paths.filter((path) => /\.(ya?ml|json)$/.test(path)).flatMap((path) => objectsIn(files, path));
  return new Map(objects.map((object) => [objectId(object), object]));
}

/** By Deployment, and by container where it has several. */
function imagesOf(objects: Objects): ReadonlyMap<string, string> {
  const entries = [...objects.values()].flatMap((object) => {
    const containers = object.kind === 'Deployment' ? listAt(podSpecOf(object), 'containers') : [];
    return containers.flatMap((container) => {
      const name = `${object.metadata.name}${containers.length > 1 ? `/${textAt(container, 'name')}` : ''}`;
      const image = textAt(container, 'image');
      return image ? [[name, image] as const] : [];
    });
  });
  return new Map(entries);
}

function imageLines(before: ReadonlyMap<string, string>, after: ReadonlyMap<string, string>): string[] {
  return [...new Set([...before.keys(), ...after.keys()])].sort().flatMap((name) => {
    const [from = 'none', to = 'none'] = [before.get(name), after.get(name)];
    if (from === to) return [];
    const repository = /^(.+:)[^:/]+$/.exec(from)?.[1];
    const shared = repository && to.startsWith(repository) ? repository.length : 0;
    return `Image of ${name}: ${from.slice(shared)} -> ${to.slice(shared)}`;
  });
}

function objectLines(before: Objects, after: Objects): string[] {
  const missingFrom = (others: Objects, objects: Objects): KubeObject[] =>
    [...objects].flatMap(([id, object]) => (others.has(id) ? [] : object));
  const differing = [...after].flatMap(([id, object]) =>
    before.has(id) && !isDeepStrictEqual(before.get(id), object) ? object : [],
  );
  const changed = differing.filter(
    (object) => !isDeepStrictEqual(unversioned(before.get(objectId(object))), unversioned(object)),
  );
  const groups = { added: missingFrom(before, after), changed, removed: missingFrom(after, before) };
  const relabelled = differing.length - changed.length;
  return [
    ...Object.entries(groups).flatMap(([what, objects]) =>
      objects.length > 0 ? `Objects ${what}: ${listed(objects)}` : [],
    ),
    ...(relabelled > 0 ? [`Objects with only a new version label: ${relabelled}`] : []),
  ];
}

/** An upgrade relabels every object, which would hide those that really change. */
function unversioned(object: KubeObject | undefined): unknown {
  if (!object || !isRecord(object.metadata.labels)) return object;
  return { ...object, metadata: { ...object.metadata, labels: { ...object.metadata.labels, [labels.version]: '' } } };
}

/** A few by name, and more by kind. */
function listed(objects: readonly KubeObject[]): string {
  if (objects.length <= maxNamed) return objects.map(describeObject).sort().join(', ');
  const kinds = objects.map(({ kind }) => kind).sort();
  const counts = [...new Set(kinds)].map((kind) => `${kinds.filter((each) => each === kind).length} ${kind}`);
  return `${objects.length} (${counts.join(', ')})`;
}
