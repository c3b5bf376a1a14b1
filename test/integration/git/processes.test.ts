import { execFile } from 'node:child_process';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { expect, test, vi } from 'vitest';
import { requireShim } from '../../../scripts/bundle.js';
import { withScratch } from '../../../src/support/scratch.js';
import { eventually } from '../../lab/eventually.js';
import { always, failureOf, useGitServer } from './fixture.js';

const setUp = useGitServer();

test('fifty processes all get through, end by themselves and leave nothing behind', async () => {
  const { repository } = await setUp(null);
  const paths = Array.from({ length: 50 }, (_, index) => `clusters/${index}/sync.yaml`);
  await withScratch(async (folder) => {
    const outfile = join(folder, 'writer.mjs');
    const entryPoints = [fileURLToPath(new URL('writer.ts', import.meta.url))];
    await build({ entryPoints, outfile, bundle: true, platform: 'node', format: 'esm', banner: { js: requireShim } });
    const env = { ...process.env, TMPDIR: folder };
    await Promise.all(
      paths.map((path) => promisify(execFile)(process.execPath, [outfile, repository.url, path], { env })),
    );
    expect(await readdir(folder)).toEqual(['writer.mjs']);
  });
  expect(await repository.files()).toEqual(paths.sort());
  expect(await repository.log()).toHaveLength(50);
  await repository.git('fsck', '--strict');
});

test('closing ends a stalled fetch and removes the scratch folder', async () => {
  const { connect, remotes, server, when, operation } = await setUp();
  await withScratch(async (folder) => {
    vi.stubEnv('TMPDIR', folder);
    when(always, 'stall');
    const branch = connect({}, { minBackoff: 1, maxBackoff: 2 });
    expect(connect({}, { maxBackoff: 2, minBackoff: 1 })).toBe(branch);
    const failure = failureOf(branch.snapshot(operation));
    await eventually(() => server.requests.length > 0);
    expect(await readdir(folder)).toHaveLength(1);
    await remotes.close();
    expect((await failure).code).toBe('interrupted');
    expect(await readdir(folder)).toEqual([]);
  });
});
