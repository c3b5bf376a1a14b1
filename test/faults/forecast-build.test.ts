import { mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { buildKustomization } from '../../src/flux/kustomize/build.js';
import { substitute } from '../../src/flux/kustomize/variables.js';
import { programRenderer } from '../../src/flux/live.js';
import { ownerLabels } from '../../src/flux/objects.js';
import { Artifact } from '../../src/flux/source/artifact.js';
import { inMemory } from '../../src/manifests/files.js';
import { objectId } from '../../src/support/kube-object.js';
import { runOperation } from '../../src/support/operation.js';
import { type Lab, startLab } from '../lab/lab.js';
import { parseManifests } from '../lab/manifests.js';
import { startProgram } from '../lab/processes.js';
import { pathWith, program } from '../lab/programs.js';
import { filterCheckout } from '../lab/stand-in/artifact.js';
import { drawCase, drawFilters } from './forecast-cases.js';

/** The forecast's view of a source and of a build, against the real `flux build`. */

let lab: Lab;
beforeAll(async () => {
  vi.stubEnv('PATH', await pathWith(['kustomize']));
  lab = await startLab();
});
afterAll(() => lab.stop());

const sorted = (objects) => objects.toSorted((a, b) => objectId(a).localeCompare(objectId(b)));

/** Flux adds these as it applies an object, and so does `flux build`. */
function withOwnerLabels(object, { metadata: { name, namespace } }) {
  const labels = { ...object.metadata.labels, [ownerLabels[0]]: name, [ownerLabels[1]]: namespace };
  return { ...object, metadata: { ...object.metadata, labels } };
}

test.each(Array.from({ length: 20 }, (_, seed) => seed + 1))('repository %i', async (seed) => {
  const { files: main, next } = drawCase(seed, 'https://git.invalid/fleet');
  const files = Object.entries({ ...main, ...next }).filter((entry): entry is [string, string] => entry[1] !== null);
  const [flux, spec] = [await program('flux'), drawFilters(seed)];
  const scratch = await mkdtemp(join(lab.dir, 'case-'));
  const folder = join(scratch, 'tree');
  for (const [path, text] of files) {
    await mkdir(dirname(join(folder, path)), { recursive: true });
    await writeFile(join(folder, path), text);
  }
  await filterCheckout(folder, spec, flux);
  // The CLI would apply them a second time.
  for (const path of await readdir(folder, { recursive: true }))
    if (path.endsWith('.sourceignore')) await rm(join(folder, path));
  const source = { kind: 'GitRepository', metadata: { name: 'fleet' }, spec };
  const artifact = new Artifact(inMemory(new Map(files.map(([path, text]) => [path, Buffer.from(text)]))), source);

  for (const [, text] of files.filter(([path]) => /\/sync-\d/.test(path))) {
    const kustomization = JSON.parse(text);
    const values = { env: 'one' };
    const variables = kustomization.spec.postBuild && { values, unread: [] };
    kustomization.spec.postBuild &&= { substitute: values };
    await writeFile(join(scratch, 'sync.yaml'), JSON.stringify(kustomization));
    const args = [
      'build',
      'kustomization',
      kustomization.metadata.name,
      '--dry-run',
      '--ignore-paths=!*',
      '--kustomization-file=../sync.yaml',
    ];
    const real = await startProgram(flux, [...args, `--path=${kustomization.spec.path}`], {
      cwd: folder,
      env: { HOME: scratch },
    }).finished;

    const ours = await runOperation({ timeout: 60_000 }, (operation) =>
      buildKustomization(artifact, kustomization, programRenderer(operation)),
    );
    const objects =
      Array.isArray(ours) && substitute(ours, variables).map((each) => withOwnerLabels(each, kustomization));
    expect(objects ? sorted(objects) : [ours.verdict], `${kustomization.spec.path}: ${real.stderr}`).toEqual(
      real.status === 0 ? sorted(parseManifests(real.stdout)) : ['invalid'],
    );
  }
});
