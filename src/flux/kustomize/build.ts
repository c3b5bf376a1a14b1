import { resolvePath, withFiles } from '../../manifests/files.js';
import { isRecord, valueAt } from '../../support/data.js';
import { sha256 } from '../../support/digest.js';
import { isContentError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import type { Moment } from '../controller.js';
import { once } from '../controller.js';
import { isGenerated } from '../inventory.js';
import { sourceOf } from '../objects.js';
import type { Artifact } from '../source/artifact.js';
import { attempt, Unrendered } from '../unrendered.js';
import type { Renderer } from '../world.js';
import type { Recipe } from './recipe.js';
import { recipeOf } from './recipe.js';

/** The objects of a Kustomization, before its variables are filled in. */
export function buildKustomization(
  files: Artifact,
  kustomization: KubeObject,
  renderer: Renderer,
): Promise<readonly KubeObject[] | Unrendered> {
  return attempt(async () => {
    const recipe = await recipeOf(files, kustomization);
    return buildRecipe(recipe, [...recipe.resources.keys()], renderer);
  });
}

/** The same, from the source that the Kustomization has at some moment. */
export async function buildIn(
  { sources }: Moment,
  kustomization: KubeObject,
  renderer: Renderer,
): Promise<readonly KubeObject[] | Unrendered> {
  const files = await attempt((await sources.resolve(sourceOf(kustomization))).open);
  return files instanceof Unrendered ? files : buildKustomization(files, kustomization, renderer);
}

/** Builds some of a recipe's resources. */
export function buildRecipe(recipe: Recipe, resources: readonly string[], renderer: Renderer): Promise<KubeObject[]> {
  const inputs = resources.map((target) => [target, recipe.resources.get(target)]);
  return once(renderer, sha256(JSON.stringify([recipe.settingsDigest, inputs])), () =>
    runRecipe(recipe, resources, renderer).catch((error: unknown) => {
      throw recipe.isPartlyUnread && isContentError(error) ? new Unrendered('unknown', error) : error;
    }),
  );
}

/** If the recipe has no settings, its folders are built separately, so that plain ones need no kustomize. */
async function runRecipe(
  { files, folder, path, settings }: Recipe,
  resources: readonly string[],
  renderer: Renderer,
): Promise<KubeObject[]> {
  const together = (targets: readonly string[]): Promise<KubeObject[]> => {
    const text = JSON.stringify({ ...settings, resources: targets });
    return renderer.kustomize(withFiles(files, new Map([[path, text]])), folder);
  };
  if (!Object.keys(settings).every((field) => field === 'apiVersion' || field === 'kind')) return together(resources);
  const [folders, others]: [string[], string[]] = [[], []];
  for (const target of resources) {
    const place = resolvePath(folder, target);
    if (place !== undefined && (await files.entry(place))?.type === 'folder') folders.push(place);
    else others.push(target);
  }
  const builds = [
    ...folders.map((place) => renderer.kustomize(files, place)),
    ...(others.length > 0 ? [together(others)] : []),
  ];
  const objects = (await Promise.all(builds)).flat();
  if (builds.length < 2) return objects;
  // kustomize updates the references to a generated name in all resources, and refuses an object that two of them have.
  const isEntangled = objects.some(isGenerated) || new Set(objects.map(objectId)).size < objects.length;
  return isEntangled ? together(resources) : objects;
}

/** Adds the labels and annotations of an applier's `commonMetadata`. */
export function withCommonMetadata(objects: readonly KubeObject[], common: unknown): readonly KubeObject[] {
  const fields = (['labels', 'annotations'] as const).filter((field) => isRecord(valueAt(common, field)));
  if (fields.length === 0) return objects;
  return objects.map((object) => {
    const added = fields.map((field) => [field, { ...object.metadata[field], ...Object(valueAt(common, field)) }]);
    return { ...object, metadata: { ...object.metadata, ...Object.fromEntries(added) } };
  });
}
