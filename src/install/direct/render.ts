import yaml from 'js-yaml';
import { crds, isKind, kindOfCrd } from '../../flux/objects.js';
import { buildFolder } from '../../manifests/build.js';
import { patched, podSpecOf } from '../../manifests/edit.js';
import { inMemory } from '../../manifests/files.js';
import { parseObjects } from '../../manifests/objects.js';
import { idlePatches } from '../../manifests/patch-targets.js';
import { renderSync } from '../../manifests/sync.js';
import type { ManifestsSpec } from '../../spec/direct.js';
import { componentsFile, kustomizationFile, syncFile } from '../../spec/flux.js';
import { problem } from '../../spec/problems.js';
import { listAt, textAt } from '../../support/data.js';
import { sha256 } from '../../support/digest.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import type { Operation } from '../../support/operation.js';
import { parseYaml } from '../../support/yaml.js';
import { directMarks } from '../model/annotations.js';
import { refusal } from '../model/finding.js';
import type { Install } from '../model/install.js';
import { findControllers, findSync } from '../model/install.js';
import { labels } from '../model/parts.js';
import type { VersionMemory } from '../model/prior.js';
import { settingsRef } from '../model/record.js';
import { type ReleaseTools, wantedComponents } from '../render/version.js';

/** The manifests of a direct install, for people and other tools. */
export interface Manifests {
  readonly version: string;
  /** Without patches and `sync`, the bytes of `flux install --export`. */
  readonly text: string;
  readonly images: readonly string[];
}

interface Rendered {
  /** Before the patches. */
  readonly text: string;
  readonly objects: readonly KubeObject[];
}

export async function renderManifests(tools: ReleaseTools, spec: ManifestsSpec): Promise<Manifests> {
  const { version, text: components } = await wantedComponents(tools, spec.install, { controllers: [] }, {});
  const { text, objects } = await withSyncAndPatches(spec, components, tools.operation);
  findDirectInstall(objects, spec);
  const images = objects
    .flatMap((object) => ['initContainers', 'containers'].flatMap((list) => listAt(podSpecOf(object), list)))
    .flatMap((container) => textAt(container, 'image') ?? []);
  return { version, text: patchesOf(spec).length > 0 ? textOf(objects) : text, images: [...new Set(images)].sort() };
}

/** What a direct install applies. `controllers` are the live ones, which bear on the choice of a release. */
export async function renderDirect(
  tools: ReleaseTools,
  spec: ManifestsSpec,
  controllers: readonly KubeObject[],
  memory: VersionMemory,
): Promise<{ readonly version: string; readonly install: Install }> {
  const { version, text: components } = await wantedComponents(tools, spec.install, { controllers }, memory);
  const { text, objects } = await withSyncAndPatches(spec, components, tools.operation);
  const marked = [...objects, settingsOf(spec)].map((each) =>
    patched(each, { metadata: { annotations: directMarks } }),
  );
  return { version, install: { ...findDirectInstall(marked, spec), digest: sha256(`${text}${spec.patches ?? ''}`) } };
}

/** Adds the sync objects to the components, and applies the patches. */
async function withSyncAndPatches(spec: ManifestsSpec, text: string, operation: Operation): Promise<Rendered> {
  const { install, sync } = spec;
  const components = parseObjects(text, componentsFile);
  // Each kind of source reached v1 in a release of its own.
  const definition = components.find((each) => isKind(each, crds) && sync && kindOfCrd(each).kind === sync.kind);
  const root = { ...install, path: `./${install.syncFolder}` };
  const syncText = sync && renderSync(root, sync, definition && kindOfCrd(definition).apiVersion);
  const whole = text + (syncText ?? '');
  const unpatched = [...components, ...parseObjects(syncText ?? '', syncFile)];
  const objects = patchesOf(spec).length > 0 ? await buildPatched(whole, patchesOf(spec), operation) : unpatched;
  // A patch may aim at the name that an earlier one gave.
  const idle = idlePatches(patchesOf(spec), [...unpatched, ...objects]);
  if (idle.length > 0) {
    const complaint = `has a target that fits no object, in item ${idle.join(' and ')}`;
    operation.report({ type: 'warning', ...problem('patches', complaint, 'Correct the target, or remove the patch.') });
  }
  return { text: whole, objects };
}

function patchesOf({ patches = '' }: ManifestsSpec): readonly unknown[] {
  return listAt(parseYaml(patches, '`patches`')[0]);
}

async function buildPatched(text: string, patches: readonly unknown[], operation: Operation): Promise<KubeObject[]> {
  const kustomization = JSON.stringify({ resources: [componentsFile], patches });
  const files = new Map([
    [componentsFile, Buffer.from(text)],
    [kustomizationFile, Buffer.from(kustomization)],
  ]);
  return buildFolder(inMemory(files), '', operation).catch((cause: unknown) => {
    if (!(cause instanceof FluxstrapError) || cause.code !== 'manifests') throw cause;
    const explanation = problem('patches', 'cannot be applied', 'Correct the patch or its target.');
    throw new FluxstrapError('manifests', { ...explanation, detail: cause.detail ?? cause.summary }, { cause });
  });
}

function settingsOf({ install: { namespace }, settings }: ManifestsSpec): KubeObject {
  const ref = settingsRef(namespace);
  return {
    ...ref,
    metadata: { name: ref.metadata.name, namespace, labels: { [labels.partOf]: 'flux', [labels.instance]: namespace } },
    data: { settings: JSON.stringify(settings, null, 2) },
  };
}

function textOf(objects: readonly KubeObject[]): string {
  const options = { lineWidth: -1, noRefs: true, noArrayIndent: true };
  return objects.map((object) => `---\n${yaml.dump(object, options)}`).join('');
}

function findDirectInstall(objects: readonly KubeObject[], { install: spec, sync }: ManifestsSpec): Install {
  const field = spec.localManifests === undefined ? 'patches' : 'manifestsPath';
  const refuse = (detail: string): Error =>
    refusal({ summary: 'The manifests are no whole Flux install', detail, remedy: `Correct \`${field}\`.`, field });
  return { ...findControllers(objects, spec, refuse), ...(sync && findSync(objects, spec, refuse, 'sync.sourceName')) };
}
