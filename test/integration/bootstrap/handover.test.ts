import { beforeAll, expect, test } from 'vitest';
import { bootstrap, findDrift } from '../../../src/index.js';
import { expectReady, identities, paths, syncNow } from '../../support/flux.js';
import { useScene } from './scene.js';

const scene = useScene();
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

test('a refused push leaves the old root running', async () => {
  await scene.repository.setHook('pre-receive', 'exit 1');
  await expect(scene.bootstrap({ kustomizationName: 'root' })).rejects.toMatchObject({ code: 'git-rejected' });
  await scene.repository.setHook('pre-receive', null);
  await expectOnlyRoot('flux-system');
});

test('a rename that died before its push can be given up', async () => {
  await interruptRename('root', 'reset');
  expect(await findDrift(scene.options())).toEqual([expect.stringContaining('was left suspended')]);
  await scene.bootstrap();
  await expectOnlyRoot('flux-system');
});

test('a rename that died after its push prunes nothing while it waits, and can be finished', async () => {
  await interruptRename('root', 'drop-reply');
  await syncNow(scene.cluster);
  expect(await identities(scene.cluster, watched)).toEqual(before);
  await scene.bootstrap({ kustomizationName: 'root' });
  await expectOnlyRoot('root');
});

test('a rename that died after its push can be taken back', async () => {
  await interruptRename('other', 'drop-reply');
  await syncNow(scene.cluster, paths.source(), paths.root('root'));
  await scene.bootstrap({ kustomizationName: 'root' });
  await expectOnlyRoot('root');
});

test('the new root waits until the source has the new files, even without a health check', async () => {
  const stop = scene.server.intercept(({ isFromCluster }) => (isFromCluster ? { status: 503 } : undefined));
  const renaming = scene.bootstrap({ kustomizationName: 'last', healthCheck: 'skip' }, 10_000);
  await expect(renaming.finally(stop)).rejects.toMatchObject({ code: 'unhealthy' });
  expect(await scene.cluster.get(paths.root('last'))).toBeUndefined();

  await scene.bootstrap({ kustomizationName: 'last' });
  await expectOnlyRoot('last');
});
