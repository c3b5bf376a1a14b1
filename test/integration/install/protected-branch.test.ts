import { beforeAll, expect } from 'vitest';
import { bootstrap, destroy } from '../../../src/index.js';
import { twoControllers } from '../../support/components.js';
import {
  containerOf,
  expectReady,
  fluxFiles,
  identities,
  login,
  patched,
  paths,
  setting,
  syncNow,
  workload,
} from '../../support/flux.js';
import { story } from '../../support/story.js';
import { dryRun } from './dry-run.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const review = { git: { push: 'review' } };
let side = '';

beforeAll(() =>
  scene.repository.setHook('pre-receive', 'while read old new ref; do [ $ref != refs/heads/main ] || exit 1; done'),
);

/** As a host's squash merge does it, which leaves the side branch outside the history of main. */
async function merge() {
  const { repository } = scene;
  const tree = await repository.git('merge-tree', '--write-tree', 'main', side);
  const author = ['-c', 'user.name=Reviewer', '-c', 'user.email=reviewer@example.com'];
  await repository.git(
    'update-ref',
    'refs/heads/main',
    await repository.git(...author, 'commit-tree', '-p', 'main', '-m', 'Merge', tree),
  );
}

const proposed = async () => (await scene.repository.git('diff', '--name-only', `main...${side}`)).split('\n');

const step = story('the life of an install on a protected branch');

step('never refuses a branch that holds no install', async () => {
  expect(await scene.refusal({ git: { push: 'never' } })).toContain('The branch main lacks');
});

step('review proposes on one side branch, also on a busy one, and installs nothing before the merge', async () => {
  const { cluster, repository, server } = scene;
  let rivals = 0;
  const stop = server.intercept(async ({ service, method }) => {
    if (service === 'git-receive-pack' && method === 'GET' && rivals++ === 0)
      await repository.commit({ 'busy.txt': '1' });
  });
  const result = await scene.bootstrap(review).finally(stop);
  side = result.review ?? '';
  expect(result).toMatchObject({ pushed: false, applied: [], warnings: [expect.stringContaining(side)] });
  expect(await proposed()).toEqual(fluxFiles(scene.folder));
  expect(await cluster.writes()).toEqual([]);

  const head = await repository.head(side);
  await repository.commit({ 'busy.txt': '2' });
  expect((await scene.bootstrap(review)).review).toBe(side);
  expect(await repository.head(side)).toBe(head);
});

step('the run after the merge finishes the job', async () => {
  await merge();
  expect(await scene.bootstrap(review)).toMatchObject({ review: undefined, warnings: [] });
  await expectReady(scene.cluster, paths.root());
});

step('a later change stays out of the cluster until it is merged, and a newer proposal replaces an older', async () => {
  const { cluster, folder } = scene;
  expect((await scene.bootstrap({ ...review, interval: '7m' })).applied).toEqual([]);
  expect((await scene.bootstrap({ ...review, logLevel: 'debug' })).applied).toEqual([]);
  expect(await proposed()).toEqual([`${folder}/gotk-components.yaml`]);
  expect(await dryRun(scene, { ...review, logLevel: 'debug' })).toMatchObject({ files: await proposed(), objects: [] });
  expect(await dryRun(scene, { git: { push: 'never' }, logLevel: 'debug' })).toMatchObject({ files: [], diff: '' });
  expect((await containerOf(cluster, 'source-controller')).args).toContain('--log-level=info');

  await merge();
  await scene.bootstrap({ ...review, logLevel: 'debug' });
  expect((await containerOf(cluster, 'source-controller')).args).toContain('--log-level=debug');
  expect((await cluster.get(paths.source()))?.spec.interval).toBe('1m0s');
});

step('a proposal that has become harmful is withdrawn', async () => {
  const { repository, cluster } = scene;
  const options = {
    ...review,
    logLevel: 'debug',
    kustomizationOverride: patched(setting('GitRepository', '/spec/ignore', 'db.yaml')),
  };
  await scene.bootstrap(options);
  expect(await proposed()).toEqual([`${scene.folder}/kustomization.yaml`]);
  await repository.commit({ 'clusters/prod/db.yaml': workload('db') });
  await syncNow(cluster);
  const before = await identities(cluster, [paths.workload('db')]);
  await expect(bootstrap(scene.options(options))).rejects.toThrow('ConfigMap default/db');
  await merge();
  await syncNow(cluster);
  expect(await repository.read(`${scene.folder}/kustomization.yaml`)).not.toContain('ignore');
  expect(await identities(cluster, [paths.workload('db')])).toEqual(before);
  await repository.commit({ 'clusters/prod/db.yaml': null });
});

step('a rename of the root that is merged while no run is there prunes nothing', async () => {
  const { cluster } = scene;
  const watched = [paths.workload(), paths.namespace()];
  const before = await identities(cluster, watched);
  const renamed = { ...review, logLevel: 'debug', kustomizationName: 'root' };
  await scene.bootstrap(renamed);
  await merge();
  await syncNow(cluster);
  expect(await identities(cluster, [...watched, paths.root()])).toEqual([...before, expect.any(String)]);

  await scene.bootstrap(renamed);
  await syncNow(cluster, paths.source(), paths.root('root'));
  expect(await cluster.get(paths.root())).toBeUndefined();
  expect(await identities(cluster, watched)).toEqual(before);
});

step('never installs what Git holds, warns of the difference, and needs no write access even to destroy', async () => {
  const { cluster, repository, server } = scene;
  [server.login, server.readOnlyLogin] = [{ bearerToken: 'unused' }, login];
  const refs = await repository.git('for-each-ref');
  const never = { git: { push: 'never' }, keepNamespace: true };
  await destroy(scene.options(never));
  expect(await cluster.get(paths.deployment('source-controller'))).toBeUndefined();

  const { warnings } = await scene.bootstrap(never);
  expect(warnings).toEqual([expect.stringMatching(/Git differs.*\n.*gotk-components\.yaml/)]);
  expect((await containerOf(cluster, 'source-controller')).args).toContain('--log-level=debug');
  await expectReady(cluster, paths.root('root'));
  expect(await repository.git('for-each-ref')).toBe(refs);
  [server.login, server.readOnlyLogin] = [login, undefined];
});

step('a destroy under review uninstalls, and proposes the removal', async () => {
  await destroy(scene.options({ ...review, keepNamespace: true }));
  expect(await scene.cluster.get(paths.deployment('source-controller'))).toBeUndefined();
  await merge();
  expect(await scene.repository.files()).toEqual(['busy.txt', 'clusters/prod/shop.yaml']);
});
