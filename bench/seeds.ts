import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { copyFile, link, mkdir, readdir, readFile, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { outputOf } from '../test/lab/processes.js';
import { program } from '../test/lab/programs.js';
import { gitEnvironment } from '../test/lab/repository.js';
import { firstCommit, onlyCommit, releases } from './history.js';
import type { Scale } from './scale.js';

/** `flat` is the last tree of `huge`, in one commit. */
export type Seed = 'long' | 'huge' | 'flat';

const cache = fileURLToPath(new URL('../node_modules/.cache/fluxstrap-bench', import.meta.url));
const generators = ['seeds.ts', 'history.ts', 'fleet-files.ts'];

/** Gives an empty bare repository the fleet's files and history. Each seed is generated once, and kept. */
export async function plant(seed: Seed, scale: Scale, dir: string): Promise<void> {
  await copyRepository(await seedFolder(seed, scale), dir);
}

/** The text of a real `gotk-components.yaml`. */
export async function fluxComponents(home: string): Promise<string> {
  return outputOf(await program('flux'), ['install', '--export'], { env: { HOME: home } });
}

async function seedFolder(seed: Seed, scale: Scale): Promise<string> {
  const folder = join(cache, `${seed}-${await digest(scale)}`);
  if (existsSync(folder)) return folder;
  // A seed appears whole or not at all.
  const staging = `${folder}.${process.pid}.partial`;
  try {
    await mkdir(staging, { recursive: true });
    await git(staging, ['init', '--bare', '--template=', '--initial-branch=main']);
    const stream = await prepare(seed, scale, staging);
    console.error(`  Generating the ${seed} history, which later runs reuse`);
    await git(staging, ['fast-import', '--quiet', '--force'], stream);
    // As a host keeps it: one pack with a bitmap, and a commit graph.
    await git(staging, ['repack', '-a', '-d', '-q', '--write-bitmap-index']);
    await git(staging, ['commit-graph', 'write', '--reachable']);
    await rename(staging, folder);
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
  return folder;
}

/** Copies in the seed that this one grows from, and returns the commits to add. */
async function prepare(seed: Seed, scale: Scale, dir: string): Promise<string> {
  const { long, huge } = scale.commits;
  if (seed === 'long') {
    await git(dir, ['fast-import', '--quiet'], firstCommit(scale, await fluxComponents(dir)));
    return releases(scale, 1, long);
  }
  await plant(seed === 'huge' ? 'long' : 'huge', scale, dir);
  return seed === 'huge' ? releases(scale, long, huge) : onlyCommit(await git(dir, ['rev-parse', 'main^{tree}']));
}

async function copyRepository(from: string, to: string): Promise<void> {
  const packs = (await readdir(join(from, 'objects/pack'))).map((name) => `objects/pack/${name}`);
  for (const file of [...packs, 'objects/info/commit-graph']) {
    // Git never changes these files in place, so a link is as good as a copy.
    await link(join(from, file), join(to, file)).catch(() => copyFile(join(from, file), join(to, file)));
  }
  await git(to, ['update-ref', 'refs/heads/main', await git(from, ['rev-parse', 'main'])]);
}

async function digest({ clusters, apps, commits }: Scale): Promise<string> {
  const hash = createHash('sha256').update(JSON.stringify([clusters, apps, commits]));
  for (const file of generators) hash.update(await readFile(new URL(file, import.meta.url)));
  return hash.digest('hex').slice(0, 12);
}

async function git(dir: string, args: readonly string[], input?: string): Promise<string> {
  // Without the padding, glibc returns zlib's buffers to the kernel after every imported object.
  const env = { ...gitEnvironment(), MALLOC_TOP_PAD_: String(16 * 2 ** 20) };
  return (await outputOf('git', ['--git-dir', dir, '-c', 'core.compression=1', ...args], { env, input })).trim();
}
