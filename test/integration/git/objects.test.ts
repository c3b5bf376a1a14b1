import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { editTree } from '../../../src/git/objects/edit-tree.js';
import { type CatFile, FetchedObjects, readObjects } from '../../../src/git/objects/fetched-objects.js';
import { NewObjects } from '../../../src/git/objects/new-objects.js';
import { blobOf, idOf } from '../../../src/git/objects/object.js';
import { createScratch } from '../../../src/support/scratch.js';
import { gitEnvironment } from '../../lab/repository.js';
import { seeded } from '../../support/random.js';

function createRepository() {
  const { path, remove } = createScratch();
  onTestFinished(remove);
  const env = { ...gitEnvironment(), GIT_DIR: path };
  const git = (args: string[], input?: string | Buffer) => execFileSync('git', args, { env, input }).toString().trim();
  git(['init', '--quiet', '--bare', '--template=']);
  const fetched = new FetchedObjects(join(path, 'objects'));
  const catFile: CatFile = async (args, input) =>
    execFileSync('git', ['cat-file', ...args], { env, input, maxBuffer: 2 ** 24 });
  const packAll = async () => {
    const ids = git(['cat-file', '--batch-all-objects', '--batch-check=%(objectname)']);
    git(['pack-objects', '--quiet', join(fetched.path, 'pack', 'pack')], `${ids}\n`);
    await fetched.loadNew(catFile);
    return ids.split('\n');
  };
  return { git, catFile, fetched, packAll, added: new NewObjects(fetched.path, fetched) };
}

test.each([1, 2, 3, 4])('edits give the trees that git gives (seed %i)', async (seed) => {
  const random = seeded(seed);
  const { git, added, packAll } = createRepository();
  // These sort differently as files and as folders, and as UTF-8 and as UTF-16.
  const names = ['a', 'a.b', 'a-', 'a0', 'a b', 'é', '～', '😀'];
  const randomPath = () => Array.from({ length: random.integer(1, 3) }, () => random.pick(names)).join('/');
  const blobs = ['', '1', '2'].map((text) => git(['hash-object', '-w', '--stdin'], text));
  const modes = new Map<string, string>();
  const fits = (path: string) =>
    ![...modes.keys()].some((old) => old.startsWith(`${path}/`) || path.startsWith(`${old}/`));
  const treeAfter = (lines: string[], encoding: BufferEncoding = 'utf8') => {
    git(['update-index', '-z', '--index-info'], Buffer.from(lines.map((line) => `${line}\0`).join(''), encoding));
    return git(['write-tree']);
  };

  for (const path of Array.from({ length: 12 }, randomPath)) if (fits(path)) modes.set(path, '100755');
  treeAfter([`120000 ${blobs[1]}\tlink`, `160000 ${'1'.repeat(40)}\tmodule`, `100644 ${blobs[1]}\t\xff\xfe`], 'latin1');
  let root = treeAfter([...modes].map(([path, mode]) => `${mode} ${blobs[0]}\t${path}`));
  await packAll();

  for (let step = 0; step < 20; step++) {
    const writes = new Map<string, string | null>();
    for (const path of [...modes.keys()]) {
      if (!random.chance(0.4)) continue;
      writes.set(path, random.chance(0.3) ? random.pick(blobs) : null);
      if (!writes.get(path)) modes.delete(path);
    }
    for (const path of Array.from({ length: 6 }, randomPath)) {
      if (!fits(path) || writes.has(path)) continue;
      writes.set(path, random.pick(blobs));
      modes.set(path, modes.get(path) ?? '100644');
    }
    // Git has written its trees read-only, and this step may write the same one.
    execFileSync('chmod', ['-R', 'u+w', git(['rev-parse', '--absolute-git-dir'])]);
    root = editTree(added, root, new Map(random.shuffle([...writes])));
    const lines = [...writes].map(
      ([path, id]) => `${id ? `${modes.get(path)} ${id}` : `0 ${'0'.repeat(40)}`}\t${path}`,
    );
    expect(root).toBe(treeAfter(lines));
  }
  git(['fsck', '--strict', '--no-dangling', '--no-progress', root]);
});

test('every object is read back from a pack with deltas', async () => {
  const random = seeded('packs');
  const { git, catFile, added, fetched, packAll } = createRepository();
  let text = Array.from({ length: 12_000 }, random.fraction).join('\n');
  for (let version = 0; version < 12; version++) {
    const at = random.integer(0, text.length);
    text = text.slice(0, at) + random.text('abc\n', 0, 200) + text.slice(at + random.integer(0, 500));
    added.add(blobOf(text));
  }
  for (const content of ['', '\n', 'a blob 1\n\0']) added.add(blobOf(content));
  const ids = await packAll();
  git(['prune-packed']);
  expect(git(['cat-file', '--batch-all-objects', '--batch-check=%(deltabase)'])).toMatch(/[1-9]/);
  expect([...(await readObjects(catFile, ids)).values()].map(idOf)).toEqual(ids);
  expect(ids.every((id) => fetched.has(id))).toBe(true);
  expect(fetched.has(idOf(blobOf('absent')))).toBe(false);
  await expect(readObjects(catFile, [idOf(blobOf('absent'))])).rejects.toThrow('is missing');
});
