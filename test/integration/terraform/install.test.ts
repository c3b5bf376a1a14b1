import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { createScratch } from '../../../src/support/scratch.js';
import { version } from '../../../src/support/version.js';
import { installProvider } from '../../../src/terraform/install.js';
import { nodeProvider } from '../../../src/terraform/provider-files.js';
import { outputOf } from '../../lab/processes.js';
import { program } from '../../lab/programs.js';
import { startProxy } from '../../lab/proxy.js';
import { buildSample, requirements } from './sample.js';

const scratch = createScratch();
const distDir = join(scratch.path, 'dist');
const newFolder = () => mkdtempSync(join(scratch.path, 'with space '));
const contentOf = (folder: string) =>
  Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name), 'utf8')]));

beforeAll(() => buildSample(distDir));
afterEach(() => void vi.unstubAllEnvs());
afterAll(scratch.remove);

test.each([
  ['the usual folder', false],
  ['a folder that leaves OpenTofu its XDG settings', true],
])('both programs find it in %s, after the package is gone', async (_, usesXdg) => {
  const home = newFolder();
  const place = { HOME: home, XDG_CONFIG_HOME: usesXdg ? join(home, '.config') : undefined, XDG_DATA_HOME: undefined };
  for (const [name, value] of Object.entries(place)) vi.stubEnv(name, value);
  const copy = newFolder();
  cpSync(distDir, copy, { recursive: true });
  await installProvider(await nodeProvider(copy));
  rmSync(copy, { recursive: true });
  vi.unstubAllEnvs();
  expect(existsSync(join(home, '.terraform.d'))).toBe(!usesXdg);

  // Without settings the programs may ask a registry; this proxy would note the request and refuse it.
  const proxy = await startProxy();
  onTestFinished(proxy.stop);
  const env = { ...place, PATH: process.env.PATH, HTTPS_PROXY: proxy.url, CHECKPOINT_DISABLE: '1' };
  for (const cli of ['terraform', 'tofu'] as const) {
    const [command, cwd] = [await program(cli), newFolder()];
    writeFileSync(join(cwd, 'main.tf'), requirements());
    expect(await outputOf(command, ['init', '-no-color'], { cwd, env })).toContain(`fluxstrap/flux v${version}`);
    expect(await outputOf(command, ['providers', 'schema', '-json'], { cwd, env })).toContain('"flux_note"');
  }
  expect(proxy.requests).toEqual([]);
});

test('installing again gives the same bytes, and touches nothing else', async () => {
  const dir = newFolder();
  const folders = await installProvider(await nodeProvider(distDir), { dir });
  const [folder = '', otherFolder = ''] = folders;
  const first = contentOf(folder);
  expect(contentOf(otherFolder)).toEqual(first);
  expect(Object.keys(first)).toEqual(expect.arrayContaining(readdirSync(distDir)));
  expect(JSON.stringify(first)).not.toContain(process.cwd());

  mkdirSync(join(folder, '../plan9_arm'));
  writeFileSync(join(dir, 'notes.txt'), 'Mine');
  const listing = readdirSync(dir, { recursive: true }).sort();
  writeFileSync(join(folder, 'chunk-EARLIER0.js'), '');
  writeFileSync(join(folder, 'provider.js'), 'Damaged');
  const elsewhere = newFolder();
  await buildSample(elsewhere);
  writeFileSync(join(elsewhere, 'chunk-STALE000.js'), '');

  expect(await installProvider(await nodeProvider(elsewhere), { dir })).toEqual(folders);
  expect(contentOf(folder)).toEqual(first);
  expect(readdirSync(dir, { recursive: true }).sort()).toEqual(listing);
});

test('for Windows, the one file that Terraform can start is a batch file whose name makes Go quote it', async () => {
  const [folder = ''] = await installProvider(await nodeProvider(distDir, 'win32'), { dir: newFolder() });
  const starters = readdirSync(folder).filter((name) => name.startsWith('terraform-provider-flux'));
  expect(starters).toEqual([expect.stringMatching(/^terraform-provider-flux_.* .*\.cmd$/)]);
});

test('a folder, address or version that cannot be used is refused', async () => {
  const [write, dir] = [await nodeProvider(distDir), newFolder()];
  const cases = [{ dir: '' }, { dir: join(distDir, 'provider.js') }, { source: '../up' }, { providerVersion: '../1' }];
  for (const options of cases) {
    const [field] = Object.keys(options);
    await expect(installProvider(write, { dir, ...options })).rejects.toMatchObject({ code: 'invalid-input', field });
  }
  expect(readdirSync(dir)).toEqual([]);
});

test('a folder without a build is no provider', async () => {
  await expect(nodeProvider(newFolder())).rejects.toMatchObject({ code: 'missing-program' });
});
