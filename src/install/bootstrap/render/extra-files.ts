import { holdsObjects, renderKustomization } from '../../../manifests/kustomization.js';
import { parseObjects } from '../../../manifests/objects.js';
import { checkExtraFileName } from '../../../spec/extras.js';
import { componentsFile, extraFilesRecord, syncFile } from '../../../spec/flux.js';
import type { InstallSpec } from '../../../spec/install.js';
import { cleanPath } from '../../../spec/repository-path.js';
import { listAt } from '../../../support/data.js';
import { unlessInvalid } from '../../../support/errors.js';
import type { ObjectRef } from '../../../support/kube-object.js';
import { tryParseYaml } from '../../../support/yaml.js';
import type { Files } from '../../model/prior.js';

/** A record in Git names the extra files, so that a run with no state knows which of the folder's files are ours. */

const heading = '# Files that fluxstrap wrote here, and removes when they leave its configuration.';

export function recordPath({ fluxFolder }: InstallSpec): string {
  return cleanPath(fluxFolder, extraFilesRecord);
}

/** The configured files and their record, or nothing. */
export function renderExtraFiles(install: InstallSpec): Files {
  const files = Object.entries(install.extraFiles ?? {}).map(([name, text]) => [cleanPath(name), text] as const);
  if (files.length === 0) return new Map();
  const record = [heading, ...files.map(([name]) => `./${name}`).sort(), ''].join('\n');
  const placed = files.map(([name, text]) => [cleanPath(install.fluxFolder, name), text] as const);
  return new Map([...placed, [recordPath(install), record]]);
}

/** Anyone may edit the record, so it counts only for names that the configuration could have given. */
export function recordedNames(install: InstallSpec, files: Files): string[] {
  const lines = (files.get(recordPath(install)) ?? '').split(/\r?\n/);
  return lines.filter((line) => line.startsWith('./') && !checkExtraFileName(line)).map((line) => cleanPath(line));
}

/** Whether an object is from one of the extra files. Only kind and name count, since a kustomization may set its namespace. */
export function extraTestOf(install: InstallSpec, files: Files): (object: ObjectRef) => boolean {
  const keyOf = ({ kind, metadata }: ObjectRef): string => `${kind} ${metadata.name}`;
  const paths = recordedNames(install, files).map((name) => cleanPath(install.fluxFolder, name));
  const objects = paths.flatMap((path) => unlessInvalid(() => parseObjects(files.get(path) ?? '', path)) ?? []);
  const keys = new Set(objects.map(keyOf));
  return (object) => keys.has(keyOf(object));
}

/** While a kustomization.yaml is as we generate it, new extra manifests join its list and dropped ones leave. */
export function updateResources(
  kustomization: string,
  install: InstallSpec,
  wanted: Files,
  recorded: readonly string[],
): string {
  const listed = generatedList(kustomization);
  if (!listed) return kustomization;
  const names = recordedNames(install, wanted);
  const isManifest = (name: string): boolean =>
    /\.(ya?ml|json)$/.test(name) && holdsObjects(wanted.get(cleanPath(install.fluxFolder, name)) ?? '');
  const kept = listed.filter((name) => names.includes(name) || !recorded.includes(name));
  const added = names.filter((name) => !recorded.includes(name) && !listed.includes(name) && isManifest(name));
  return renderKustomization([...kept, ...added]);
}

/** Whether a kustomization.yaml is as we generate it, and lists nothing of the user's. */
export function listsOnlyOurs(kustomization: string, recorded: readonly string[]): boolean {
  return generatedList(kustomization)?.every((name) => [componentsFile, syncFile, ...recorded].includes(name)) ?? false;
}

function generatedList(kustomization: string): string[] | undefined {
  const resources = listAt(tryParseYaml(kustomization)?.[0], 'resources').map(String);
  return renderKustomization(resources) === kustomization ? resources : undefined;
}
