import { inMemory } from '../../manifests/files.js';
import type { HelmRequest } from '../../manifests/helm.js';
import { parseObjects } from '../../manifests/objects.js';
import { listAt, valueAt } from '../../support/data.js';
import { sha256 } from '../../support/digest.js';
import { isContentError } from '../../support/errors.js';
import { parseJson } from '../../support/json.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { Controller, Job, Moment, Render } from '../controller.js';
import { once } from '../controller.js';
import { canonical } from '../fields.js';
import { withCommonMetadata } from '../kustomize/build.js';
import { patchesOf } from '../kustomize/recipe.js';
import { targetsRemoteCluster } from '../objects.js';
import { placeholdersIn } from '../placeholders.js';
import type { Renderer } from '../world.js';
import type { ChartFiles } from './chart.js';
import { metadataOf } from './chart.js';
import type { ChartSource } from './chart-source.js';
import { resolveChart } from './chart-source.js';
import { templatesThatLookUp, usesChance } from './lookups.js';
import { targetOf } from './release.js';
import { composeValues, readValuesSources, valuesSources } from './values.js';

export const helmController: Controller = {
  configsOf: valuesSources,
  async resolve(release, moment) {
    const chart = await resolveChart(release, moment);
    return { ...chart, open: () => chart.open().then((source) => (later) => jobOf(release, source, later)) };
  },
};

async function jobOf(release: KubeObject, chart: ChartSource, { find, secrets, world }: Moment): Promise<Job> {
  const spec = (...path: string[]): unknown => valueAt(release, 'spec', ...path);
  const sources = await readValuesSources(release, find);
  const target = targetOf(release);
  // A generated ConfigMap's name changes with its contents, and only those count.
  const given = sources.map(({ reference, text, isUnread }) => [
    { ...Object(reference), name: isUnread && reference },
    text,
  ]);
  const digest = sha256(
    canonical([chart.digest, target, given, spec('values'), spec('postRenderers'), spec('commonMetadata')]),
  );
  let loading: Promise<ChartFiles> | undefined;
  const load = (): Promise<ChartFiles> => (loading ??= chart.load());
  return {
    digest,
    packaging: chart.packaging,
    chartName: async () => metadataOf((await load()).get('Chart.yaml')).name,
    async release() {
      const isSet = (field: string): boolean => spec('install', field) === true;
      const files = withBuildMetadata(await load(), await chart.buildMetadata?.());
      return {
        ...target,
        files: withoutSchemas(files, isSet('disableSchemaValidation')),
        values: composeValues(release, sources, secrets),
        kustomizations: kustomizationsOf(listAt(spec('postRenderers'))),
        skipsCrds: spec('install', 'crds') === 'Skip' || isSet('skipCRDs'),
        skipsHooks: isSet('disableHooks'),
        skipsValidation: isSet('disableOpenAPIValidation'),
        takesOwnership: !isSet('disableTakeOwnership'),
      };
    },
    async render(renderer, { isUpgrade = false } = {}) {
      const values = composeValues(release, sources, secrets);
      const placeholders = placeholdersIn(values);
      const skipsSchemas =
        placeholders.length > 0 || spec(isUpgrade ? 'upgrade' : 'install', 'disableSchemaValidation') === true;
      const capabilities = targetsRemoteCluster(release) ? undefined : await world.cluster.capabilities();
      const key = sha256(canonical([digest, isUpgrade, skipsSchemas, capabilities]));
      const shared = once(renderer, key, async () => {
        const files = withoutSchemas(await load(), skipsSchemas);
        if (renderer.volatile && usesChance(files)) renderer.volatile.add(key);
        const request = {
          files,
          values,
          releaseName: target.name,
          namespace: target.namespace,
          isUpgrade,
          capabilities,
        };
        const { objects, ...rest } = parseRelease(await template(request, renderer), request);
        const rendered = await postRender(objects, listAt(spec('postRenderers')), renderer);
        const placed = rendered.map((object) => inNamespace(object, target.namespace));
        return { ...rest, objects: withCommonMetadata(placed, spec('commonMetadata')), placeholders };
      });
      return shared.catch(async (error: unknown) => {
        // If the chart is what fails, the shared error may name the source of an equal release.
        await load();
        throw error;
      });
    },
  };
}

/** On an upgrade, many charts look up their passwords in the cluster, and fail if they find none. */
function template(request: HelmRequest, renderer: Renderer): Promise<string> {
  return renderer.helm(request).catch((error: unknown) => {
    const looksUp = request.isUpgrade && [...request.files.values()].some((content) => content.includes('lookup'));
    if (!looksUp || !isContentError(error)) throw error;
    return renderer.helm({ ...request, isUpgrade: false });
  });
}

/** A schema that refers to another would make helm read a file of this machine, or send a request. */
function withoutSchemas(files: ChartFiles, dropsAll: boolean): ChartFiles {
  const refersOut = (schema: Buffer): boolean =>
    /"\$(?:ref|dynamicRef|recursiveRef)":"[^#]|"\$schema":"(?!https?:\/\/json-schema\.org\/)/.test(
      JSON.stringify(parseJson(schema)) ?? '',
    );
  return new Map(
    [...files].filter(
      ([path, content]) => !/(^|\/)values\.schema\.json$/.test(path) || !(dropsAll || refersOut(content)),
    ),
  );
}

function parseRelease(output: string, { files, namespace }: HelmRequest): Required<Omit<Render, 'placeholders'>> {
  const ending = (path: string): string => path.slice(path.lastIndexOf('templates/'));
  const lookups = new Set(templatesThatLookUp(files).map(ending));
  const [objects, hooks, conditional]: [KubeObject[], KubeObject[], KubeObject[]] = [[], [], []];
  for (const document of output.split(/^---\n(?=# Source: )/m)) {
    const source = /^# Source: (.*)/.exec(document)?.[1] ?? 'The chart';
    // Only a hook may have no name of its own, and such a hook replaces nothing.
    if (/^ {2}generateName:/m.test(document) && document.includes('helm.sh/hook')) continue;
    for (const object of parseObjects(document, source)) {
      if (object.metadata.annotations?.['helm.sh/hook'] !== undefined) hooks.push(inNamespace(object, namespace));
      else objects.push(object);
      if (lookups.has(ending(source))) conditional.push(inNamespace(object, namespace));
    }
  }
  return { objects, hooks, conditional };
}

/** Charts put their version in labels, also in those of pods. */
function withBuildMetadata(files: ChartFiles, metadata: string | undefined): ChartFiles {
  if (!metadata) return files;
  const version = metadataOf(files.get('Chart.yaml')).version.replace(/^v|\+.*/g, '');
  const text = String(files.get('Chart.yaml')).replace(/^version:.*/m, `version: ${version}+${metadata}`);
  return new Map([...files, ['Chart.yaml', Buffer.from(text)]]);
}

/** The settings of a kustomization for each post-renderer. */
function kustomizationsOf(postRenderers: readonly unknown[]): object[] {
  return postRenderers
    .flatMap((each) => valueAt(each, 'kustomize') ?? [])
    .map((settings) => ({ ...patchesOf(settings), images: valueAt(settings, 'images') }));
}

async function postRender(
  objects: readonly KubeObject[],
  postRenderers: readonly unknown[],
  renderer: Renderer,
): Promise<readonly KubeObject[]> {
  let rendered = objects;
  for (const settings of kustomizationsOf(postRenderers)) {
    const kustomization = { resources: ['release.yaml'], ...settings };
    const texts = {
      'kustomization.yaml': JSON.stringify(kustomization),
      'release.yaml': rendered.map((object) => JSON.stringify(object)).join('\n---\n'),
    };
    const files = inMemory(new Map(Object.entries(texts).map(([path, text]) => [path, Buffer.from(text)])));
    if (rendered.length > 0) rendered = await renderer.kustomize(files, '');
  }
  return rendered;
}

/** A cluster-scoped object gets one too, since we cannot tell its scope. Its inventory entry is found all the same. */
function inNamespace(object: KubeObject, namespace: string): KubeObject {
  return object.metadata.namespace ? object : { ...object, metadata: { ...object.metadata, namespace } };
}
