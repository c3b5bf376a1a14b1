import { beforeAll, expect } from 'vitest';
import { bootstrap, findDrift } from '../../../src/index.js';
import { withEngine } from '../../../src/install/engine.js';
import { resolveSpec } from '../../../src/spec/spec.js';
import { allRoots, settle } from '../../faults/crash-settle.js';
import { eventually } from '../../lab/lab.js';
import { twoControllers } from '../../support/components.js';
import { expectReady, fluxFiles, identities, paths } from '../../support/flux.js';
import { withApps } from '../../support/layout.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const watched = [
  ...[
    paths.workload(),
    paths.workload('web'),
    paths.namespace(),
    paths.source(),
    ...twoControllers.map((name) => paths.deployment(name)),
  ],
  paths.crd('kustomizations.kustomize.toolkit.fluxcd.io'),
  '/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/cluster-reconciler-flux-system',
];
const syncFile = `${scene.folder}/gotk-sync.yaml`;
let before: unknown;
beforeAll(async () => {
  await scene.repository.commit(withApps);
  await scene.bootstrap({ selfProtection: false });
  await settle(scene.cluster);
  before = await identities(scene.cluster, watched);
});

async function expectWhole(root?: string) {
  await settle(scene.cluster);
  expect(await identities(scene.cluster, watched)).toEqual(before);
  if (!root) return;
  await expectReady(scene.cluster, paths.root(root));
  expect((await scene.cluster.list(allRoots)).map(({ metadata }) => metadata.name)).toEqual(['apps', root]);
}
const protection = async () =>
  (await scene.cluster.get(paths.namespace()))?.metadata.annotations?.['kustomize.toolkit.fluxcd.io/prune'];
const renamedIn = (text: string) => text.replace(/(kind: Kustomization\nmetadata:\n {2}name:) .*/, '$1 root');

const step = story('Flux is protected from deleting itself');

step('its absence is no drift, but is told, and the next run that writes adds it without a commit', async () => {
  const warnings: string[] = [];
  const controls = { timeout: 60_000, onProgress: (event) => event.type === 'warning' && warnings.push(event.summary) };
  const spec = resolveSpec(scene.options());
  await withEngine(async (engine) => {
    await engine.clusterStatus({ kubernetes: spec.kubernetes, namespace: 'flux-system' }, controls);
    await engine.doctor(spec, controls);
  });
  expect(warnings).toEqual(Array(2).fill('Flux is not protected from deleting itself'));
  expect(await findDrift(scene.options())).toEqual([]);
  expect((await scene.bootstrap()).steps).toEqual([]);
  expect(await findDrift(scene.options({ selfProtection: true }))).toEqual([
    'Flux is not protected from deleting itself',
  ]);

  for (const [selfProtection, value] of [
    [true, 'disabled'],
    [false, undefined],
  ]) {
    expect((await scene.bootstrap({ selfProtection })).pushed).toBe(false);
    expect(await protection()).toBe(value);
  }
  await scene.bootstrap({ interval: '1h' });
  expect(await protection()).toBe('disabled');
});

step('a commit that removes the Flux folder deletes nothing that Flux needs', async () => {
  await scene.repository.commit(Object.fromEntries(fluxFiles(scene.folder).map((path) => [path, null])));
  await expectWhole('flux-system');
  await scene.bootstrap();
});

step('two runs take turns', async () => {
  const { server, cluster } = scene;
  const messages: string[] = [];
  const onProgress = (event) => messages.push(event.message);
  let older: Promise<unknown> | undefined;
  const stop = server.intercept(async ({ isPush }) => {
    if (!isPush || older) return;
    older = bootstrap(scene.options(), { onProgress });
    await eventually(() => messages.includes('Waiting for another run on this install to end'));
    expect((await cluster.get(paths.root()))?.spec.suspend).toBe(true);
  });
  await bootstrap(scene.options({ kustomizationName: 'root' })).finally(stop);
  await older;
  await expectWhole('flux-system');
  expect(await cluster.list('/apis/coordination.k8s.io/v1/namespaces/default/leases')).toEqual([]);
});

step("a dead run's push that lands after its suspension was lifted deletes nothing", async () => {
  const { server, repository } = scene;
  const run = new AbortController();
  const stop = server.intercept(({ isPush }) => {
    if (isPush) run.abort();
    return isPush ? 'stall' : undefined;
  });
  await expect(
    bootstrap(scene.options({ kustomizationName: 'root' }), { signal: run.signal }).finally(stop),
  ).rejects.toThrow('Interrupted');
  await scene.bootstrap({ selfProtection: false });
  await scene.bootstrap({ selfProtection: true });
  await repository.commit({ [syncFile]: renamedIn((await repository.read(syncFile)) ?? '') });
  await expectWhole();
  await scene.bootstrap();
  await expectWhole('flux-system');
});

step('a rename that a colleague reverts in mid-run is finished by the rerun', async () => {
  const { server, repository } = scene;
  const original = (await repository.read(syncFile)) ?? '';
  const stop = server.intercept(({ isPush }) =>
    isPush ? { after: async () => void (await repository.commit({ [syncFile]: original })) } : undefined,
  );
  await expect(bootstrap(scene.options({ kustomizationName: 'root' })).finally(stop)).rejects.toThrow(
    'is no longer on main',
  );
  await expectWhole();
  await scene.bootstrap({ kustomizationName: 'root' });
  await expectWhole('root');
  await scene.bootstrap();
});

step(
  'a cluster that only follows survives a rename and its reversal, and the destroy of the one that pushes',
  async () => {
    const { repository } = scene;
    const follows = { git: { push: 'never' }, selfProtection: true };
    await scene.bootstrap({ ...follows, selfProtection: false });
    await scene.bootstrap(follows);
    const original = (await repository.read(syncFile)) ?? '';
    for (const text of [renamedIn(original), original]) {
      await repository.commit({ [syncFile]: text });
      await expectWhole();
    }
    await scene.bootstrap(follows);
    await expectWhole('flux-system');
    await repository.commit({ [scene.folder]: null });
    await expectWhole('flux-system');
  },
);
