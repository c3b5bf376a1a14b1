import { existsSync } from 'node:fs';
import { mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { join, relative } from 'node:path';
import type { Manifest } from '../kube-api.js';
import { parseManifests } from '../manifests.js';
import { startProgram } from '../processes.js';
import type { StandInSettings } from './start.js';

/** Builds a folder of an artifact with real kustomize. Artifacts are shared, so the overlay is written elsewhere. */
export async function build(folder: string, spec: Manifest['spec'], settings: StandInSettings): Promise<Manifest[]> {
  const overlay = await mkdtemp(join(settings.dir, 'build-'));
  try {
    const kustomization = {
      apiVersion: 'kustomize.config.k8s.io/v1beta1',
      kind: 'Kustomization',
      resources: (await resourcesIn(folder)).map((path) => relative(overlay, path)),
      components: spec.components?.map((path: string) => relative(overlay, join(folder, path))),
      namespace: spec.targetNamespace,
      namePrefix: spec.namePrefix,
      nameSuffix: spec.nameSuffix,
      patches: spec.patches,
      images: spec.images,
    };
    if (kustomization.resources.length === 0 && !spec.components?.length) return [];
    await writeFile(join(overlay, 'kustomization.yaml'), JSON.stringify(kustomization));
    const args = ['build', '--load-restrictor=LoadRestrictionsNone', overlay];
    const { status, stdout, stderr } = await startProgram(settings.kustomize, args, { env: {} }).finished;
    if (status !== 0) throw new Error(`kustomize build failed: ${stderr.trim().replace(/^Error: /, '')}`);
    return parseManifests(stdout);
  } finally {
    await rm(overlay, { recursive: true, force: true });
  }
}

/** A folder with a kustomization is one resource. Any other gives its YAML files and what its subfolders give. */
async function resourcesIn(folder: string): Promise<string[]> {
  const names = ['kustomization.yaml', 'kustomization.yml', 'Kustomization'];
  if (names.some((name) => existsSync(join(folder, name)))) return [folder];
  const resources: string[] = [];
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (entry.isDirectory()) resources.push(...(await resourcesIn(path)));
    else if (/\.ya?ml$/.test(entry.name)) resources.push(path);
  }
  return resources;
}
