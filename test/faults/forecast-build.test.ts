import { mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { Artifact } from '../../src/bootstrap/forecast/artifact.js';
import { compareBuilds } from '../../src/bootstrap/forecast/compare.js';
import { recipeOf } from '../../src/bootstrap/forecast/recipe.js';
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

const empty = { commit: undefined, entry: async () => undefined, list: async () => [], read: async () => new Map() };
const namesOf = (objects) => objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`).sort();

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
  const artifact = new Artifact({ snapshot: empty, edits: new Map(files), guesses: [] }, source);

  for (const [, text] of files.filter(([path]) => /\/sync-\d/.test(path))) {
    const kustomization = JSON.parse(text);
    const values = { env: 'one' };
    const variables = kustomization.spec.postBuild && { values, isWhole: true };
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

    const recipe = await recipeOf(artifact, kustomization);
    const ours =
      'files' in recipe
        ? await runOperation({ timeout: 60_000 }, (operation) =>
            compareBuilds(undefined, { recipe, variables }, operation),
          )
        : recipe;
    expect(
      'after' in ours ? namesOf(ours.after) : Object.keys(ours),
      `${kustomization.spec.path}: ${real.stderr}`,
    ).toEqual(real.status === 0 ? namesOf(parseManifests(real.stdout)) : ['invalid']);
  }
});
