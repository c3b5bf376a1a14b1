import { afterAll, beforeAll, expect, test } from 'vitest';
import { buildKustomization } from '../../../src/flux/kustomize/build.js';
import { programRenderer } from '../../../src/flux/live.js';
import { Artifact } from '../../../src/flux/source/artifact.js';
import { snapshotFor } from '../../../src/flux/source/fetch.js';
import { unpack } from '../../../src/flux/source/trees.js';
import { GitRemotes } from '../../../src/git/remotes.js';
import { checkAliasExpansion } from '../../../src/manifests/aliases.js';
import { runOperation } from '../../../src/support/operation.js';
import { type Lab, startLab } from '../../lab/lab.js';
import { outputOf } from '../../lab/processes.js';
import { gitEnvironment } from '../../lab/repository.js';
import { pack } from '../../support/release-server.js';

let lab: Lab;
beforeAll(async () => {
  lab = await startLab();
});
afterAll(() => lab.stop());

const source = (spec: object) => ({ apiVersion: 'v1', kind: 'GitRepository', metadata: { name: 'fleet' }, spec });

test('of tags that differ only in their build metadata, the one with the newest commit is read', async () => {
  const repository = await (await lab.gitServer()).createRepository('fleet', { files: { 'README.md': 'Fleet' } });
  const commits = [];
  for (const [build, year] of [
    [1, 2020],
    [2, 2022],
    [3, 2021],
  ]) {
    const person = ['-c', 'user.name=lab', '-c', 'user.email=lab@example.com'];
    const env = { ...gitEnvironment(), GIT_COMMITTER_DATE: `${year}-01-01T00:00:00Z` };
    commits.push(
      (
        await outputOf('git', [...person, 'commit-tree', '-m', 'Build', 'main^{tree}'], { cwd: repository.dir, env })
      ).trim(),
    );
    await repository.tag(`v1.0.0+${build}`, commits.at(-1));
  }
  const remotes = new GitRemotes();
  const branch = remotes.branch({ url: repository.url, branch: 'main', login: { kind: 'none' } }, {});
  const snapshot = await runOperation({ timeout: 60_000 }, (operation) =>
    snapshotFor({ branch, operation }, source({ ref: { semver: '1.x' } })),
  );
  await remotes.close();
  expect(snapshot?.commit).toBe(commits[1]);
});

test('an empty folder in an archive builds to nothing, so Flux prunes all', async () => {
  const files = new Artifact(await unpack(pack([{ path: 'apps/', type: 'Directory' }]), 'The layer'), source({}));
  const built = await runOperation({ timeout: 60_000 }, (operation) =>
    buildKustomization(files, source({ path: './apps' }), programRenderer(operation)),
  );
  expect(built).toEqual([]);
});

test.each([
  ['an unknown tag', 'tagged: !mine x'],
  ['a repeated key', 'twice: 1\ntwice: 2'],
])('an alias bomb beside %s is refused', (_name, oddity) => {
  const levels = Array.from(
    { length: 9 },
    (_, level) => `a${level + 1}: &a${level + 1} [${Array(9).fill(`*a${level}`)}]`,
  );
  const check = (lines: string[]) => () =>
    checkAliasExpansion(new Map([['bomb.yaml', Buffer.from([oddity, 'a0: &a0 [x]', ...lines].join('\n'))]]));
  expect(check(levels)).toThrow('bomb.yaml is too large to read');
  expect(check(['b: *a0'])).not.toThrow();
});
