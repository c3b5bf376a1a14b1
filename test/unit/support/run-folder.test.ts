import { mkdir, mkdtemp, readdir, rename, rm, symlink, utimes, writeFile } from 'node:fs/promises';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createRunFolder, sweepRunFolders } from '../../../src/support/run-folder.js';

let parent: string;
let ours: string;
beforeEach(async () => {
  parent = await mkdtemp(join(tmpdir(), 'sweep-'));
  const sample = createRunFolder(parent);
  ours = basename(sample.path).slice(0, -6);
  sample.remove();
});
afterEach(async () => {
  vi.restoreAllMocks();
  await rm(parent, { recursive: true });
});

const elsewhere = 'fluxstrap-run-00000000-';
const age = (path: string, days: number) => utimes(path, new Date(), new Date(Date.now() - days * 86_400_000));
const afterSweep = () => sweepRunFolders(parent).then(async () => (await readdir(parent)).sort());

/** A folder with a socket on which nobody listens. */
async function deadFolder(name: string, days = 0) {
  const path = join(parent, name);
  await mkdir(path, { mode: 0o700 });
  const server = createServer().listen(join(path, 's'));
  await rename(join(path, 's'), join(path, 'owner'));
  server.close();
  await age(path, days);
  return path;
}

test("a dead owner's folder goes, and a live one's stays however old it is", async () => {
  await deadFolder(`${ours}aaaaaa`);
  const live = createRunFolder(parent);
  await age(live.path, 100);
  expect(await afterSweep()).toEqual([basename(live.path)]);
  live.remove();
  expect(await readdir(parent)).toEqual([]);
});

test('a folder from another machine, or without a socket, gets a week', async () => {
  await Promise.all([deadFolder(`${elsewhere}recent`, 6), deadFolder(`${elsewhere}oldest`, 8)]);
  for (const name of ['recent', 'oldest']) await mkdir(join(parent, ours + name));
  await age(join(parent, `${ours}oldest`), 8);
  expect(await afterSweep()).toEqual([`${elsewhere}recent`, `${ours}recent`].sort());
});

test('other names, files and links stay, and no link is followed', async () => {
  const target = await deadFolder('fluxstrap-lab-aaaaaa', 100);
  await deadFolder(`${ours}aaaaaa.kept`, 100);
  await symlink(target, join(parent, `${ours}linked`));
  await writeFile(join(parent, `${ours}afile1`), '');
  await age(join(parent, `${ours}afile1`), 100);
  const before = (await readdir(parent)).sort();
  await symlink(target, join(await deadFolder(`${ours}bbbbbb`), 'link'));
  expect(await afterSweep()).toEqual(before);
  expect(await readdir(target)).toEqual(['owner']);
});

test("another user's folder stays", async () => {
  await deadFolder(`${ours}aaaaaa`, 100);
  const other = (process.getuid?.() ?? 0) + 1;
  vi.spyOn(process as { getuid(): number }, 'getuid').mockReturnValue(other);
  expect(await afterSweep()).toEqual([`${ours}aaaaaa`]);
});
