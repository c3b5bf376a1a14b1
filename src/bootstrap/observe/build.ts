import { buildFolder, type FileSource, withFiles } from '../../manifests/build.js';
import { listResources } from '../../manifests/kustomization.js';
import { findKustomization } from '../../manifests/scan.js';
import { kustomizationFile } from '../../spec/flux.js';
import { cleanPath } from '../../spec/repository-path.js';
import { isRecord, listAt, textAt, valueAt } from '../../support/data.js';
import type { FluxstrapError } from '../../support/errors.js';
import { type KubeObject, objectId } from '../../support/kube-object.js';
import type { Operation } from '../../support/operation.js';
import { parseYaml } from '../../support/yaml.js';
import type { Live } from '../model/facts.js';
import { pathOf } from '../model/flux-objects.js';
import { findInstall, type Install, isContentError } from '../model/install.js';
import { sameOrigin, urlOf } from '../model/origin.js';
import type { Reader } from '../run.js';
import { withVariables } from './variables.js';

/** Refuses anything short of a whole install. */
export async function buildInstall(run: Reader, files: FileSource): Promise<Install> {
  const spec = run.spec.install;
  const { objects, root } = findInstall(await buildFolder(files, spec.fluxFolder, run.operation), spec);
  return findInstall(await withVariables(run, objects, root), spec);
}

/** For what Git holds now, which may be anything: the reason, where it is no whole install. */
export async function tryBuildInstall(run: Reader, files: FileSource): Promise<Install | FluxstrapError> {
  try {
    return await buildInstall(run, files);
  } catch (error) {
    if (isContentError(error)) return error;
    throw error;
  }
}

/** All that the root would apply, or undefined if that does not build. It reads the user's manifests too. */
export async function tryBuildPath(
  run: Reader,
  files: FileSource,
  root: KubeObject,
): Promise<readonly KubeObject[] | undefined> {
  try {
    return await withVariables(run, await buildAsSynced(files, pathOf(root), root, run.operation), root);
  } catch (error) {
    if (isContentError(error)) return undefined;
    throw error;
  }
}

/** A patch above the Flux folder may pin the source to a tag, say. Only a live source that differs makes us look. */
export async function withSyncedSource(run: Reader, files: FileSource, install: Install, live: Live): Promise<Install> {
  const { root, source, objects } = install;
  const current = live.find(source);
  if (!current || (sameOrigin(current, source) && urlOf(current) === urlOf(source))) return install;
  const mayBePatched = listAt(root, 'spec', 'patches').length > 0 || (await findKustomization(files, pathOf(root)));
  const synced =
    mayBePatched && (await tryBuildPath(run, files, root))?.find((each) => objectId(each) === objectId(source));
  if (!synced) return install;
  return { ...install, source: synced, objects: objects.map((each) => (each === source ? synced : each)) };
}

/** Builds a folder as the Kustomization `root` would: with its patches and names, listing the files if need be. */
export async function buildAsSynced(
  files: FileSource,
  folder: string,
  root: KubeObject,
  operation: Operation,
): Promise<KubeObject[]> {
  const path = await findKustomization(files, folder);
  const [own] = path
    ? parseYaml((await files.read([path])).get(path)?.toString() ?? '', path)
    : [{ resources: await listResources(files, folder) }];
  const kustomization = {
    ...(isRecord(own) ? own : {}),
    patches: [...listAt(own, 'patches'), ...listAt(root, 'spec', 'patches').map(targeted)],
    namespace: textAt(root, 'spec', 'targetNamespace') ?? textAt(own, 'namespace'),
    namePrefix: textAt(root, 'spec', 'namePrefix') ?? textAt(own, 'namePrefix'),
    nameSuffix: textAt(root, 'spec', 'nameSuffix') ?? textAt(own, 'nameSuffix'),
  };
  const edited = new Map([[path ?? cleanPath(folder, kustomizationFile), JSON.stringify(kustomization)]]);
  return buildFolder(withFiles(files, edited), folder, operation);
}

/** With no target, kustomize fails on a patch for an object that lies outside the folder being built. */
function targeted(entry: unknown): unknown {
  if (valueAt(entry, 'target') !== undefined) return entry;
  const patch = textAt(entry, 'patch') ?? '';
  const [object] = parseYaml(patch, 'A patch of the root Kustomization');
  const [name, namespace] = [textAt(object, 'metadata', 'name'), textAt(object, 'metadata', 'namespace')];
  return { patch, target: { kind: textAt(object, 'kind'), name, namespace } };
}
