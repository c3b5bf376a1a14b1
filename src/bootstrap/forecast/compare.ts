import { isDeepStrictEqual } from 'node:util';
import { buildFolder } from '../../manifests/build.js';
import { resolvePath, withFiles } from '../../manifests/files.js';
import { MissingKustomize } from '../../manifests/kustomize.js';
import type { Explanation, FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import type { Operation } from '../../support/operation.js';
import { isContentError } from '../model/install.js';
import type { Variables } from '../observe/variables.js';
import { substitute } from '../observe/variables.js';
import type { Recipe } from './recipe.js';
/** One future of a Kustomization: all that decides what it builds to. */
export interface Inputs {
  readonly recipe: Recipe;
  readonly variables: Variables | undefined;
}

/** What two futures build to, as far as they differ. Without `before`, `after` is whole. */
export interface Builds {
  readonly before?: readonly KubeObject[] | undefined;
  readonly after: readonly KubeObject[];
}

/** Settings that leave each resource's objects independent of every other resource. */
const independent =
  /^(apiVersion|kind|metadata|namespace|name(Prefix|Suffix)|labels|common(Labels|Annotations)|images|replicas|patches\w*|(configMap|secret)Generator|generatorOptions)$/;

/** Builds only the resources that differ, wherever that gives the same answer. Equal inputs cost no build. */
export async function compareBuilds(
  before: Inputs | undefined,
  after: Inputs,
  operation: Operation,
): Promise<Builds | { readonly unknown: Explanation }> {
  const shared = before && sharedResources(before, after);
  if (before && shared) {
    if (shared.size === before.recipe.resources.size && shared.size === after.recipe.resources.size)
      return { before: [], after: [] };
    if (shared.size > 0 && Object.keys(after.recipe.settings).every((field) => independent.test(field))) {
      // A patch without a target fails if its object is left out.
      const [was, now] = await Promise.all([build(before, shared, operation), build(after, shared, operation)]);
      if (!(was instanceof Error) && !(now instanceof Error)) return withKnownNames({ before: was, after: now }, true);
    }
  }
  const [was, now] = await Promise.all([
    before && build(before, new Set(), operation),
    build(after, new Set(), operation),
  ]);
  if (now instanceof Error) return { unknown: now };
  return withKnownNames(
    { before: was instanceof Error ? undefined : was, after: now },
    isDeepStrictEqual(before?.variables, after.variables),
  );
}

function sharedResources(before: Inputs, after: Inputs): Set<string> | undefined {
  if (
    before.recipe.settingsDigest !== after.recipe.settingsDigest ||
    !isDeepStrictEqual(before.variables, after.variables)
  )
    return undefined;
  return new Set(
    [...after.recipe.resources].flatMap(([target, digest]) =>
      before.recipe.resources.get(target) === digest ? target : [],
    ),
  );
}

/** A name with a variable that we could not fill in cannot be found in an inventory. */
function withKnownNames(builds: Builds, hasSameVariables: boolean): Builds | { readonly unknown: Explanation } {
  const staying = new Set(hasSameVariables ? builds.after.map(objectId) : []);
  const unnamed = (builds.before ?? builds.after).find(
    (object) => objectId(object).includes('${') && !staying.has(objectId(object)),
  );
  return unnamed
    ? { unknown: { summary: `The name of ${describeObject(unnamed)} has a variable that cannot be filled in here` } }
    : builds;
}

async function build(
  { recipe, variables }: Inputs,
  without: ReadonlySet<string>,
  operation: Operation,
): Promise<readonly KubeObject[] | FluxstrapError> {
  try {
    const resources = [...recipe.resources.keys()].filter((target) => !without.has(target));
    return substitute(await buildRecipe(recipe, resources, operation), variables);
  } catch (error) {
    if (isContentError(error) || error instanceof MissingKustomize) return error;
    throw error;
  }
}

/** Where nothing joins them, the folders are built apart, so that plain ones need no kustomize. */
export async function buildRecipe(
  { files, folder, path, settings }: Recipe,
  resources: readonly string[],
  operation: Operation,
): Promise<KubeObject[]> {
  const together = (targets: readonly string[]): Promise<KubeObject[]> => {
    const text = JSON.stringify({ ...settings, resources: targets });
    return buildFolder(withFiles(files, new Map([[path, text]])), folder, operation);
  };
  if (!Object.keys(settings).every((field) => field === 'apiVersion' || field === 'kind')) return together(resources);
  const [folders, others]: [string[], string[]] = [[], []];
  for (const target of resources) {
    const place = resolvePath(folder, target);
    if (place !== undefined && (await files.entry(place))?.type === 'folder') folders.push(place);
    else others.push(target);
  }
  const builds = [
    ...folders.map((place) => buildFolder(files, place, operation)),
    ...(others.length > 0 ? [together(others)] : []),
  ];
  return (await Promise.all(builds)).flat();
}
