import { valueAt } from '../../support/data.js';
import { sha256 } from '../../support/digest.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { Controller, Job, Moment } from '../controller.js';
import { canonical } from '../fields.js';
import { sourceOf } from '../objects.js';
import type { Artifact } from '../source/artifact.js';
import { buildRecipe, withCommonMetadata } from './build.js';
import { recipeOf } from './recipe.js';
import { substitute, variableSources, variablesOf } from './variables.js';

/** Settings that leave each resource's objects independent of every other resource. */
const independent =
  /^(apiVersion|kind|metadata|buildMetadata|namespace|name(Prefix|Suffix)|labels|common(Labels|Annotations)|images|replicas|patches\w*|(configMap|secret)Generator|generatorOptions)$/;

export const kustomizeController: Controller = {
  configsOf: variableSources,
  async resolve(kustomization, { sources }) {
    const source = await sources.resolve(sourceOf(kustomization));
    return { ...source, open: () => source.open().then((files) => (moment) => jobOf(kustomization, files, moment)) };
  },
};

async function jobOf(kustomization: KubeObject, files: Artifact, { find, secrets, world }: Moment): Promise<Job> {
  const [recipe, variables] = await Promise.all([
    recipeOf(files, kustomization),
    variablesOf(kustomization, find, secrets),
  ]);
  const commonMetadata = valueAt(kustomization, 'spec', 'commonMetadata');
  const settings = sha256(canonical([recipe.settingsDigest, variables, commonMetadata]));
  const parts = new Map([...recipe.resources].map(([target, digest]) => [`${settings} ${target} ${digest}`, target]));
  return {
    digest: sha256(JSON.stringify([settings, ...parts.keys()])),
    parts: Object.keys(recipe.settings).every((field) => independent.test(field)) ? [...parts.keys()] : [],
    async render(renderer, { without } = {}) {
      const resources = [...parts].flatMap(([part, target]) => (without?.has(part) ? [] : target));
      const built = await buildRecipe(recipe, resources, renderer);
      return {
        objects: withCommonMetadata(
          substitute(built, variables, { isStrict: world.hasStrictVariables }),
          commonMetadata,
        ),
      };
    },
  };
}
