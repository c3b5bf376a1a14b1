import { isDeepStrictEqual } from 'node:util';
import { renderComponents } from '../../manifests/components.js';
import { sameMeaning } from '../../manifests/kustomization.js';
import { parseObjects } from '../../manifests/objects.js';
import { versionOfComponents } from '../../manifests/recover.js';
import { defaultFluxVersion, isVersion, variablesName } from '../../spec/flux.js';
import type { InstallSpec } from '../../spec/install.js';
import { isRecord, listAt, textAt, valueAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import { describeObject, type KubeObject, objectId } from '../../support/kube-object.js';
import { firstLines } from '../../support/wording.js';
import { gitRepositories, isKind, kustomizations } from '../model/flux-objects.js';
import { type Files, filePaths } from './files.js';
import { componentSettings } from './settings.js';
import type { ReleaseTools } from './version.js';

const maxListed = 15;
/** The fields of the sync objects that some option sets, so that a change in them need be nobody's edit. */
const generatedFields =
  /^(apiVersion|metadata\.name|spec\.(url|path|provider|recurseSubmodules|sparseCheckout|ref\.branch|(secretRef|sourceRef)(\.name)?))$/;

/** Says what would be lost of people's edits to the generated files that are about to be replaced. */
export async function warnOfHandEdits(
  tools: ReleaseTools,
  spec: InstallSpec,
  existing: Files,
  wanted: Files,
): Promise<void> {
  const { components, sync, kustomization } = filePaths(spec);
  for (const path of [components, sync]) {
    const [current, next] = [existing.get(path), wanted.get(path)];
    if (current === undefined || next === undefined || current === next) continue;
    const finding = path === sync ? syncEdits(current, next) : componentEdits(tools, spec, current);
    // A file that does not parse, or whose release cannot be had, has no edits that we could name.
    const lost = await finding.catch((error: unknown) => {
      if (!(error instanceof FluxstrapError) || tools.operation.signal.aborted) throw error;
      return [];
    });
    if (lost.length === 0) continue;
    tools.operation.report({
      type: 'warning',
      summary: `Edits made by hand to ${path} will be overwritten`,
      detail: firstLines(lost, maxListed),
      remedy: `To keep them, make them patches in ${kustomization}.`,
    });
  }
}

async function syncEdits(current: string, next: string): Promise<string[]> {
  const [objects, generated] = [parseObjects(current, 'gotk-sync.yaml'), parseObjects(next, 'gotk-sync.yaml')];
  const firsts = [gitRepositories, kustomizations].map((kind) => objects.find((object) => isKind(object, kind)));
  return objects.flatMap((object) => {
    if (!firsts.includes(object)) return `${describeObject(object)}, which was added`;
    const twin = generated.find(({ kind }) => kind === object.kind);
    const sources = listAt(object, 'spec', 'postBuild', 'substituteFrom').map((source) => textAt(source, 'name'));
    const hasOurVariables = sources.join() === variablesName && !valueAt(object, 'spec', 'postBuild', 'substitute');
    const isGenerated = (field: string): boolean =>
      generatedFields.test(field) ||
      (field === 'spec.interval' && isKind(object, gitRepositories)) ||
      (field === 'spec.postBuild' && (hasOurVariables || valueAt(object, 'spec', 'postBuild') === undefined));
    const fields = differingFields(object, twin).filter((field) => !isGenerated(field));
    return fields.map((field) => `${describeObject(object)}: ${field}`);
  });
}

/** Renders the file again with the release and options that it shows, and compares. */
async function componentEdits(
  { releases, operation }: ReleaseTools,
  spec: InstallSpec,
  current: string,
): Promise<string[]> {
  const version = versionOfComponents(current) ?? '';
  const objects = parseObjects(current, 'gotk-components.yaml');
  const settings = componentSettings(objects);
  const isAtHand = version === defaultFluxVersion || (isVersion(version) && !spec.embeddedManifests);
  if (!settings || !isAtHand || spec.localManifests !== undefined) return [];
  const release = await releases.load(version, spec.embeddedManifests ? {} : spec.releaseSource, operation);
  const { components = [], componentsExtra = [], tolerationKeys = [], imagePullSecret } = settings;
  const text = renderComponents(release, {
    namespace: spec.namespace,
    components: [...components, ...componentsExtra],
    registry: settings.registry ?? spec.registry,
    watchAllNamespaces: settings.watchAllNamespaces ?? true,
    networkPolicy: settings.networkPolicy ?? true,
    logLevel: settings.logLevel ?? spec.logLevel,
    clusterDomain: settings.clusterDomain ?? spec.clusterDomain,
    imagePullSecret,
    tolerationKeys,
  });
  return sameMeaning(current, text) ? [] : objectEdits(objects, parseObjects(text, 'gotk-components.yaml'));
}

function objectEdits(objects: readonly KubeObject[], generated: readonly KubeObject[]): string[] {
  const twins = new Map(generated.map((object) => [objectId(object), object]));
  const edits = objects.flatMap((object) => {
    const twin = twins.get(objectId(object));
    twins.delete(objectId(object));
    if (!twin) return `${describeObject(object)}, which was added`;
    return differingFields(object, twin).map((field) => `${describeObject(object)}: ${field}`);
  });
  return [...edits, ...[...twins.values()].map((object) => `${describeObject(object)}, which was removed`)];
}

/** Paths only, never values, as an edit may hold a secret. */
function differingFields(a: unknown, b: unknown, path = ''): string[] {
  if (isDeepStrictEqual(a, b)) return [];
  if (Array.isArray(a) && Array.isArray(b) && a.length === b.length && a.every(isRecord)) {
    return a.flatMap((item, index) => differingFields(item, b[index], `${path}[${index}]`));
  }
  if (!isRecord(a) || !isRecord(b)) return [path];
  return Object.keys({ ...a, ...b }).flatMap((key) => differingFields(a[key], b[key], path ? `${path}.${key}` : key));
}
