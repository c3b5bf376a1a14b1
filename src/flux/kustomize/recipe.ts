import { randomUUID } from 'node:crypto';
import { posix } from 'node:path';
import { checkExtent, resolvePath } from '../../manifests/files.js';
import { isRemote } from '../../manifests/gather.js';
import type { Reference } from '../../manifests/references.js';
import { pluginReferences, referencesOf } from '../../manifests/references.js';
import { findKustomization, scanFolder } from '../../manifests/scan.js';
import { kustomizationFile } from '../../spec/flux.js';
import { isRecord, listAt, mapValues, textAt, valueAt } from '../../support/data.js';
import { sha256 } from '../../support/digest.js';
import type { KubeObject } from '../../support/kube-object.js';
import { remember } from '../../support/remember.js';
import { canonical, settingsOf } from '../fields.js';
import type { Artifact } from '../source/artifact.js';
import { parentOf, pathWithin } from '../source/trees.js';
import { Unrendered } from '../unrendered.js';

/** The kustomization that kustomize-controller would run for a Kustomization, and all that it would read. */
export interface Recipe {
  readonly files: Artifact;
  readonly folder: string;
  /** The path of the kustomization file that the recipe replaces. */
  readonly path: string;
  /** The kustomization's fields, apart from `resources`. */
  readonly settings: Readonly<Record<string, unknown>>;
  /** Equal for equal settings whose files are equal too. */
  readonly settingsDigest: string;
  /** Each resource, with a digest of all that it leads to. */
  readonly resources: ReadonlyMap<string, string>;
  /** Whether it leads into a submodule or an included repository that cannot be read. */
  readonly isPartlyUnread: boolean;
}

/** Flux reads the top kustomization into kustomize's own type, whatever the case of its keys, and drops all others. */
const kustomizationFields = new Map(
  `apiVersion kind metadata openapi namePrefix nameSuffix namespace commonLabels labels commonAnnotations
  patchesStrategicMerge patchesJson6902 patches images imageTags replacements replicas vars sortOptions resources
  components crds bases configMapGenerator secretGenerator helmGlobals helmCharts helmChartInflationGenerator
  generatorOptions configurations generators transformers validators buildMetadata`
    .split(/\s+/)
    .map((name) => [name.toLowerCase(), name]),
);

/** Works out the recipe without building it. Only kustomization files and plugins' configurations are read. */
export function recipeOf(files: Artifact, kustomization: KubeObject): Promise<Recipe> {
  // The clusters of a fleet often differ only in their variables.
  const key = settingsOf({ ...kustomization, spec: { ...Object(kustomization.spec), postBuild: undefined } });
  return remember(files.derived, key, () => workOutRecipe(files, kustomization)) as Promise<Recipe>;
}

async function workOutRecipe(files: Artifact, kustomization: KubeObject): Promise<Recipe> {
  const spec = (field: string): unknown => valueAt(kustomization, 'spec', field);
  const folder = pathWithin(String(spec('path') ?? ''));
  const opaque = await opaquePartOf(files, folder);
  if (opaque) return opaqueRecipe(files, folder, kustomization, opaque);
  if ((await files.entry(folder))?.type !== 'folder') throw await missing(files, folder, `The path ./${folder}`);

  const file = await findKustomization(files, folder);
  const [written] = file ? await files.documentsAt(file) : [{ resources: await scan(files, folder) }];
  const components: unknown[] = [];
  for (const component of listAt(spec('components'))) {
    const path = resolvePath(folder, String(component));
    const isAbsent = path !== undefined && !(await files.entry(path)) && !(await opaquePartOf(files, path));
    if (!isAbsent || spec('ignoreMissingComponents') !== true) components.push(component);
  }
  const known = Object.entries(isRecord(written) ? written : {}).flatMap(([key, value]) => {
    const field = kustomizationFields.get(key.toLowerCase());
    return field ? [[field, value] as const] : [];
  });
  const { resources = [], ...own } = Object.fromEntries(known);
  const patches = patchesOf(kustomization.spec);
  const added = {
    namespace: spec('targetNamespace') || undefined,
    namePrefix: spec('namePrefix') || undefined,
    nameSuffix: spec('nameSuffix') || undefined,
    ...mapValues(patches, (more, field) => joined(own[field], more)),
    components: joined(own.components, components),
    images: joined([], mergedImages(listAt(own.images), listAt(spec('images')))),
    buildMetadata: joined([], listAt(spec('buildMetadata'))),
  };
  const settings = { ...own, ...Object.fromEntries(Object.entries(added).filter(([, value]) => value !== undefined)) };
  const path = file ?? posix.join(folder, kustomizationFile);
  const unread: string[] = [];
  const digests = listAt(resources)
    .map(String)
    .map(async (target) => [target, await digestOf(files, path, [{ target, role: 'resource' }], unread)] as const);
  const [settingsInputs, entries] = await Promise.all([
    digestOf(files, path, referencesOf(settings), unread),
    Promise.all(digests),
  ]);
  return {
    files,
    folder,
    path,
    settings,
    settingsDigest: canonical([path, settings, settingsInputs]),
    resources: new Map(entries),
    isPartlyUnread: unread.length > 0,
  };
}

/** The patches of a Kustomization's spec or of a post-renderer, as a kustomization file holds them. */
export function patchesOf(settings: unknown): Record<string, readonly unknown[]> {
  const asText = (patch: unknown): unknown => ({ ...Object(patch), patch: JSON.stringify(valueAt(patch, 'patch')) });
  return {
    patches: listAt(settings, 'patches'),
    patchesJson6902: listAt(settings, 'patchesJson6902').map(asText),
    patchesStrategicMerge: listAt(settings, 'patchesStrategicMerge').map(canonical),
  };
}

/** An image in the Kustomization's spec overrides the fields of the file's image with that name. */
function mergedImages(own: readonly unknown[], added: readonly unknown[]): unknown[] {
  const images = [...own];
  for (const image of added) {
    const index = images.findIndex((each) => textAt(each, 'name') === textAt(image, 'name'));
    const versions = textAt(image, 'newTag') || textAt(image, 'digest') ? { newTag: undefined, digest: undefined } : {};
    if (index < 0) images.push(image);
    else images[index] = { ...Object(images[index]), ...versions, ...Object(image) };
  }
  return images;
}

/** For a path inside a submodule or an included repository. It cannot be built, but two such recipes can be compared. */
function opaqueRecipe(files: Artifact, folder: string, kustomization: KubeObject, content: string): Recipe {
  const settingsDigest = settingsOf(kustomization);
  return {
    files,
    folder: '',
    path: kustomizationFile,
    settings: {},
    settingsDigest,
    resources: new Map([[`./${folder}`, content]]),
    isPartlyUnread: true,
  };
}

function joined(first: unknown, second: readonly unknown[]): unknown[] | undefined {
  const all = [...listAt(first), ...second];
  return all.length > 0 ? all : undefined;
}

/** Unlike the flux CLI, the controller takes every file with a YAML ending, and no other. */
async function scan(files: Artifact, folder: string): Promise<string[]> {
  const found = await scanFolder(files, folder);
  return found
    .filter(({ path, type }) => type !== 'file' || /\.ya?ml$/.test(path))
    .map(({ path }) => `./${posix.relative(folder, path)}`);
}

/** A digest of the ids of all the files that some references in `origin` lead to. It adds to `unread` what it cannot enter. */
async function digestOf(
  files: Artifact,
  origin: string,
  references: readonly Reference[],
  unread: string[],
): Promise<string> {
  const seen = new Map<string, string>();
  const visit = async (holder: string, { target, role }: Reference, level: number): Promise<void> => {
    const path = resolvePath(parentOf(holder), target);
    const entry = path === undefined ? undefined : await files.entry(path);
    const opaque = path === undefined ? undefined : await opaquePartOf(files, path);
    if (opaque) unread.push(target);
    if (path === undefined || opaque || (!entry && isRemote(target)))
      return void seen.set(`${holder} ${target}`, opaque ?? '');
    if (!entry) throw await missing(files, path, `${path}, which ${holder} refers to,`);
    const isFolder = entry.type === 'folder';
    const file = isFolder ? await findKustomization(files, path) : path;
    if (!file) throw await missing(files, posix.join(path, kustomizationFile), `The kustomization of ${path}`);
    if (seen.has(file)) return;
    seen.set(file, '');
    seen.set(file, (await files.entry(file))?.id ?? '');
    checkExtent(origin, seen.size, level);
    if (!isFolder && role !== 'plugin') return;
    const documents = await files.documentsAt(file);
    const next = isFolder
      ? documents
          .flatMap(referencesOf)
          .map((reference) => visit(file, role === 'plugin' ? { ...reference, role } : reference, level + 1))
      : documents.flatMap(pluginReferences).map((reference) => visitPluginData(holder, reference, level + 1));
    await Promise.all(next);
  };
  // A plugin's paths start from the kustomization that runs it, which may lie higher up. So a file that is not found
  // here may exist, and may have changed.
  const visitPluginData = (holder: string, reference: Reference, level: number): Promise<void> =>
    visit(holder, reference, level).catch((error: unknown) => {
      if (!(error instanceof Unrendered)) throw error;
      seen.set(reference.target, randomUUID());
    });
  await Promise.all(references.map((reference) => visit(origin, reference, 0)));
  return sha256(JSON.stringify([...seen].sort()));
}

/** The id of the submodule or included repository that a path lies in. */
async function opaquePartOf(files: Artifact, path: string): Promise<string | undefined> {
  const entry = await files.entry(path);
  if (entry) return entry.type === 'submodule' ? entry.id : undefined;
  return opaquePartOf(files, parentOf(path));
}

async function missing(files: Artifact, path: string, subject: string): Promise<Unrendered> {
  const cause = await files.whyHidden(path);
  return new Unrendered('invalid', `${subject} is not in the source${cause ? `: ${cause}` : ''}`);
}
