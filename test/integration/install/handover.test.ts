import { beforeAll, expect, test } from 'vitest';
import { bootstrap, findDrift } from '../../../src/index.js';
import { eventually } from '../../lab/lab.js';
import { twoControllers } from '../../support/components.js';
import { expectReady, identities, login, patched, paths, setting, syncNow } from '../../support/flux.js';
import { story } from '../../support/story.js';
import { dryRun } from './dry-run.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const watched = [paths.workload(), paths.namespace(), paths.deployment('source-controller')];
let before: unknown;
beforeAll(async () => {
  await scene.bootstrap();
  before = await identities(scene.cluster, watched);
});

async function expectOnlyRoot(name: string) {
  const { cluster } = scene;
  await syncNow(cluster, paths.source(), paths.root(name));
  await expectReady(cluster, paths.root(name));
  expect((await cluster.list(paths.root('').slice(0, -1))).map(({ metadata }) => metadata.name)).toEqual([name]);
  expect(await identities(cluster, watched)).toEqual(before);
}

/** Ends a rename as its push arrives, which then lands or not. */
async function interruptRename(name: string, fault: 'reset' | 'drop-reply') {
  const run = new AbortController();
  const head = await scene.repository.head();
  let pushed = false;
  const stop = scene.server.intercept(({ isPush, isFromCluster }) => {
    if (isFromCluster) return undefined;
    if (pushed) run.abort();
    pushed ||= isPush;
    return isPush ? fault : pushed ? 'reset' : undefined;
  });
  const renaming = bootstrap(scene.options({ kustomizationName: name }), { signal: run.signal });
  await expect(renaming.finally(stop)).rejects.toMatchObject({ code: 'interrupted' });
  expect((await scene.repository.head()) !== head).toBe(fault === 'drop-reply');
}

test('a dry run of a rename names both roots, and holds neither', async () => {
  expect((await dryRun(scene, { kustomizationName: 'root' })).diff).toContain(
    '+ Kustomization flux-system/root\n- Kustomization flux-system/flux-system, once its successor has taken over\n',
  );
});

test('a refused push leaves the old root running', async () => {
  await scene.repository.setHook('pre-receive', 'exit 1');
  await expect(scene.bootstrap({ kustomizationName: 'root' })).rejects.toMatchObject({ code: 'git-rejected' });
  await scene.repository.setHook('pre-receive', null);
  await expectOnlyRoot('flux-system');
});

test('a login that may not push leaves the old root running', async () => {
  const { server } = scene;
  [server.login, server.readOnlyLogin] = [{ bearerToken: 'unused' }, login];
  await expect(scene.bootstrap({ kustomizationName: 'root' })).rejects.toMatchObject({ code: 'git-login' });
  [server.login, server.readOnlyLogin] = [login, undefined];
  await expectOnlyRoot('flux-system');
});

test('a source that is pinned above the Flux folder stays pinned, and follows the branch once that is removed', async () => {
  const { cluster, repository } = scene;
  const pin = patched(setting('GitRepository', '/spec/ref/tag', 'pinned'));
  await repository.commit({
    'clusters/prod/kustomization.yaml': pin
      .replace('gotk-components.yaml', 'flux-system')
      .replace('gotk-sync.yaml', 'shop.yaml'),
  });
  await repository.tag('pinned');
  await syncNow(cluster);
  await expectReady(cluster, paths.source());
  expect(await findDrift(scene.options())).toEqual([]);
  expect((await scene.bootstrap()).applied).toEqual([]);

  await repository.commit({ 'clusters/prod/kustomization.yaml': null });
  await scene.bootstrap();
  expect((await cluster.get(paths.source()))?.spec.ref).toEqual({ branch: 'main' });
  await expectOnlyRoot('flux-system');
});

test('a root that was deleted while its controller was scaled to zero comes back, and prunes nothing', async () => {
  const { cluster } = scene;
  await cluster.patch(paths.deployment('kustomize-controller'), { spec: { replicas: 0 } });
  const pods = '/api/v1/namespaces/flux-system/pods?labelSelector=app=kustomize-controller';
  await eventually(async () => (await cluster.list(pods)).length === 0);
  await cluster.delete(paths.root());
  await scene.bootstrap();
  await expectOnlyRoot('flux-system');
});

test('a rename that died before its push can be given up', async () => {
  await interruptRename('root', 'reset');
  expect(await findDrift(scene.options())).toEqual([expect.stringContaining('was left suspended')]);
  await scene.bootstrap();
  await expectOnlyRoot('flux-system');
});

const step = story('renames that die halfway are finished or taken back');

step('a rename that died after its push prunes nothing while it waits, and can be finished', async () => {
  await interruptRename('root', 'drop-reply');
  await syncNow(scene.cluster);
  expect(await identities(scene.cluster, watched)).toEqual(before);
  const { applied } = await scene.bootstrap({ kustomizationName: 'root' });
  expect(applied).toEqual(['Kustomization flux-system/root', 'Kustomization flux-system/flux-system']);
  await expectOnlyRoot('root');
});

step('a rename that died after its push can be taken back', async () => {
  await interruptRename('other', 'drop-reply');
  await syncNow(scene.cluster, paths.source(), paths.root('root'));
  await scene.bootstrap({ kustomizationName: 'root' });
  await expectOnlyRoot('root');
});

step('the new root waits until the source has the new files, even without a health check', async () => {
  const stop = scene.server.intercept(({ isFromCluster }) => (isFromCluster ? { status: 503 } : undefined));
  const renaming = scene.bootstrap({ kustomizationName: 'last', healthCheck: 'skip' }, 30_000);
  await expect(renaming.finally(stop)).rejects.toMatchObject({ code: 'unhealthy' });
  expect(await scene.cluster.get(paths.root('last'))).toBeUndefined();

  await scene.bootstrap({ kustomizationName: 'last' });
  await expectOnlyRoot('last');
});

step("a rename that is taken back leaves no source of its own behind, and spares the user's", async () => {
  const { cluster } = scene;
  const { apiVersion, kind, spec } = (await cluster.get(paths.source())) ?? {};
  await cluster.apply({ apiVersion, kind, metadata: { name: 'mine', namespace: 'flux-system' }, spec });
  const run = new AbortController();
  const stop = scene.server.intercept(async ({ isFromCluster }) => {
    if (isFromCluster && (await cluster.get(paths.source('fleet')))) run.abort();
  });
  const renamed = scene.options({ gitRepositoryName: 'fleet', kustomizationName: 'other' });
  await expect(bootstrap(renamed, { signal: run.signal }).finally(stop)).rejects.toMatchObject({ code: 'interrupted' });

  await scene.bootstrap({ kustomizationName: 'last' });
  await expectOnlyRoot('last');
  await eventually(async () => (await cluster.get(paths.source('fleet'))) === undefined);
  await identities(cluster, [paths.source('mine')]);
});

step('the root gets its first name back, which the other tests expect', async () => {
  await scene.cluster.delete(paths.source('mine'));
  await scene.bootstrap();
  await expectOnlyRoot('flux-system');
});
