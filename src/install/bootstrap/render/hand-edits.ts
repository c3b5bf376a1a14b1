import { gitRepositories, isKind, kustomizations } from '../../../flux/objects.js';
import { renderComponents } from '../../../manifests/components.js';
import { patched } from '../../../manifests/edit.js';
import { changesBetween, describePath, hasChange } from '../../../manifests/json-patch.js';
import { normaliseDeployment, sameMeaning } from '../../../manifests/meaning.js';
import { parseObjects } from '../../../manifests/objects.js';
import { presetsIn } from '../../../manifests/presets/record.js';
import { type RootPresets, rootPresets } from '../../../manifests/presets/root.js';
import { versionOfComponents } from '../../../manifests/recover.js';
import { componentsFile, defaultFluxVersion, isVersion, syncFile, variablesName } from '../../../spec/flux.js';
import type { InstallSpec } from '../../../spec/install.js';
import { presetsOf } from '../../../spec/presets.js';
import { listAt, mapValues, textAt, valueAt } from '../../../support/data.js';
import { FluxstrapError } from '../../../support/errors.js';
import { type KubeObject, objectId } from '../../../support/kube-object.js';
import { refusal } from '../../model/finding.js';
import type { Files } from '../../model/prior.js';
import { componentSettings } from '../../render/settings.js';
import type { ReleaseTools } from '../../render/version.js';
import type { HandEdit } from '../model/hand-edit.js';
import { filePaths, objectsIn } from './files.js';

/** The fields of the sync objects that options set. A difference in them is not taken for a hand edit. */
const generatedFields =
  /^(apiVersion|metadata\.name|spec\.(url|path|recurseSubmodules|sparseCheckout|ref\.branch|(secretRef|sourceRef)(\.name)?))$/;

/** People's edits to the generated files that are about to be replaced. */
export async function findHandEdits(
  tools: ReleaseTools,
  spec: InstallSpec,
  existing: Files,
  wanted: Files,
): Promise<HandEdit[]> {
  const { components, sync } = filePaths(spec);
  const editsIn = async (file: string): Promise<HandEdit[]> => {
    const [current, next] = [existing.get(file), wanted.get(file)];
    if (current === undefined || next === undefined || current === next) return [];
    try {
      return file === sync
        ? syncEdits(spec, file, current, next, rootPresets(presetsIn(objectsIn(existing, components))))
        : await componentEdits(tools, spec, file, current, next);
    } catch (error) {
      if (!(error instanceof FluxstrapError) || tools.operation.signal.aborted) throw error;
      // A file that does not parse, or whose release cannot be had, has no edits that we could name.
      if (spec.handEdits !== 'keep') return [];
      const remedy = 'Fix that, or make the patches yourself and leave `handEdits` out.';
      throw refusal({
        summary: `Cannot determine what was edited in ${file}`,
        detail: error.message,
        remedy,
        field: 'handEdits',
      });
    }
  };
  return (await Promise.all([components, sync].map(editsIn))).flat();
}

function syncEdits(spec: InstallSpec, file: string, current: string, next: string, former: RootPresets): HandEdit[] {
  const [objects, generated] = [parseObjects(current, syncFile), parseObjects(next, syncFile)];
  const ownOf = (twin: KubeObject): KubeObject | undefined =>
    objects.find((object) => objectId(object) === objectId(twin)) ?? objects.find((object) => isKind(object, twin));
  return objects.flatMap((object): HandEdit[] => {
    const successor = generated.find((twin) => ownOf(twin) === object);
    if (!successor) return [{ file, object, how: 'added' }];
    const sources = listAt(object, 'spec', 'postBuild', 'substituteFrom').map((source) => textAt(source, 'name'));
    const hasOurVariables = sources.join() === variablesName && !valueAt(object, 'spec', 'postBuild', 'substitute');
    // Where we write the Secret, or the options name a provider, they say how the cluster logs in.
    const ownsLogin =
      !spec.disableSecretCreation ||
      valueAt(successor, 'spec', 'provider') !== undefined ||
      textAt(object, 'spec', 'provider') === 'generic';
    const isGenerated = (field: string): boolean =>
      generatedFields.test(field) ||
      (field === 'spec.provider' && ownsLogin) ||
      (field === 'spec.interval' && isKind(object, gitRepositories)) ||
      (field === 'spec.postBuild' &&
        isKind(object, kustomizations) &&
        (hasOurVariables || valueAt(object, 'spec', 'postBuild') === undefined));
    const asGenerated = isKind(object, kustomizations)
      ? patched(successor, {
          spec: { ...mapValues<unknown, undefined>(rootPresets(spec), () => undefined), ...former },
        })
      : successor;
    const changes = changesBetween(asGenerated, object).filter(
      (change) => !isGenerated(describePath(change.path)) && !hasChange(successor, change),
    );
    return changes.length > 0 ? [{ file, object, how: 'changed', successor, changes }] : [];
  });
}

/** Renders the file again with the release and options that it shows, and compares. */
async function componentEdits(
  { releases, operation }: ReleaseTools,
  spec: InstallSpec,
  file: string,
  current: string,
  next: string,
): Promise<HandEdit[]> {
  const version = versionOfComponents(current) ?? '';
  const objects = parseObjects(current, componentsFile);
  const settings = componentSettings(objects);
  if (!settings || !isVersion(version))
    throw refusal({ summary: 'It does not show which Flux release it was made from.' });

  if (spec.localManifests !== undefined || (spec.embeddedManifests && version !== defaultFluxVersion)) {
    throw refusal({
      summary: `With \`embeddedManifests\` or \`manifestsPath\`, Flux ${version} cannot be had to compare it with.`,
    });
  }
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
    ...presetsOf(settings),
  });
  if (sameMeaning(current, text)) return [];

  const byId = (list: readonly KubeObject[]): Map<string, KubeObject> =>
    new Map(list.map((object) => [objectId(object), object]));
  const [edited, generated, coming] = [byId(objects), byId(parseObjects(text, file)), byId(parseObjects(next, file))];
  // Older renderers differ from ours in ways that are nobody's edit.
  const comparable = (object: KubeObject): unknown =>
    object.kind === 'Deployment' ? normaliseDeployment(object) : object;
  return [...new Map([...generated, ...edited])].flatMap(([id, object]): HandEdit[] => {
    const [twin, successor] = [generated.get(id), coming.get(id)];
    if (!twin) return successor ? [] : [{ file, object, how: 'added' }];
    if (!successor) return [];
    if (!edited.has(id)) return [{ file, object, how: 'removed', successor }];
    // An edit whose place a preset now takes is not lost.
    const changes = changesBetween(comparable(twin), comparable(object)).filter(
      (change) => !hasChange(comparable(successor), change),
    );
    return changes.length > 0 ? [{ file, object, how: 'changed', successor, changes }] : [];
  });
}
