import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, it, vi } from 'vitest';
import { releaseFromCli } from '../../../scripts/embed-release.js';
import { renderLocalComponents } from '../../../src/manifests/local.js';
import { coreComponents } from '../../../src/spec/flux.js';
import { createScratch } from '../../../src/support/scratch.js';
import { program } from '../../lab/programs.js';
import { run } from './release-scene.js';

const scratch = createScratch();
const render = (folder: string) =>
  run((operation) => renderLocalComponents(folder, { version: 'v2.8.8', components: coreComponents }, operation));
let flux: string;

function folderWith(name: string, kustomization?: object) {
  const folder = join(scratch.path, name);
  mkdirSync(folder);
  if (kustomization) writeFileSync(join(folder, 'kustomization.yaml'), JSON.stringify(kustomization));
  return folder;
}

async function useOnly(builder: 'kustomize' | 'kubectl') {
  const bin = folderWith(`bin-${Math.random()}`);
  symlinkSync(await program(builder), join(bin, builder));
  vi.stubEnv('PATH', bin);
}

beforeAll(async () => {
  flux = await program('flux');
  for (const [name, text] of releaseFromCli(flux).files) writeFileSync(join(scratch.path, name), text);
});
afterEach(() => void vi.unstubAllEnvs());
afterAll(scratch.remove);

it.each(['kustomize', 'kubectl'] as const)('builds a folder with %s as the flux CLI does', async (builder) => {
  const folder = folderWith(`for ${builder}`, {
    namespace: 'elsewhere',
    resources: ['../source-controller.yaml', '../rbac.yaml', '../kustomize-controller.yaml', '../policies.yaml'],
    images: [{ name: 'fluxcd/source-controller', newName: 'registry.example.test/source' }],
  });
  const expected = execFileSync(flux, ['install', '--export', `--manifests=${folder}`], { encoding: 'utf8' });
  await useOnly(builder);
  expect(await render(folder)).toBe(expected);
});

it('refuses what does not build anything', async () => {
  await useOnly('kustomize');
  await expect(render(join(scratch.path, 'absent'))).rejects.toThrow('is not a folder');
  await expect(render(join(scratch.path, 'rbac.yaml'))).rejects.toThrow('is not a folder');
  await expect(render(folderWith('bare'))).rejects.toMatchObject({ detail: expect.stringMatching(/^unable to find/) });
  await expect(render(folderWith('empty', { namespace: 'a' }))).rejects.toThrow('builds no objects');
});
