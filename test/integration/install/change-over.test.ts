import { beforeAll, expect } from 'vitest';
import { destroy, destroyInstall, findDrift, findInstallDrift } from '../../../src/index.js';
import { settle } from '../../faults/crash-settle.js';
import { eventually } from '../../lab/lab.js';
import { twoControllers } from '../../support/components.js';
import {
  child,
  containerOf,
  expectReady,
  fluxFiles,
  identities,
  patched,
  paths,
  setting,
  syncNow,
  withProxy,
  workload,
} from '../../support/flux.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const own = [withProxy, setting('Kustomization', '/spec/timeout', '7m0s', 'flux-system')];
const kustomizationOverride = patched(...own);
const patches = JSON.stringify(own.map((each) => ({ ...each, patch: JSON.stringify(each.patch) })));
const sync = () => ({ url: scene.repository.url, insecure: true, path: 'clusters/prod', secretName: 'flux-system' });
const watched = [paths.workload(), paths.workload('db'), paths.root(), paths.root('apps')];
const pods = async () => (await scene.cluster.list(`${paths.namespace()}/pods`)).map(({ metadata }) => metadata.uid);
const state = async () => [await identities(scene.cluster, watched), await pods()];
let before: unknown;

beforeAll(async () => {
  await scene.repository.commit({ 'clusters/prod/apps.yaml': child('apps', './apps'), 'apps/db.yaml': workload('db') });
  await scene.bootstrap({ kustomizationOverride, waitFor: ['Kustomization/flux-system/apps'] });
  await settle(scene.cluster);
  before = await state();
});

async function expectUndisturbed(source = paths.source()) {
  await syncNow(scene.cluster, source);
  await expectReady(scene.cluster, paths.root());
  expect(await state()).toEqual(before);
}

const step = story('a bootstrap changes over to a direct install, and back');

step('a bootstrapped Flux is not taken over unasked, nor where a patch or its login would be lost', async () => {
  expect(await scene.installRefusal({ sync: sync(), patches })).toContain('was bootstrapped');
  await expect(destroyInstall(scene.installOptions({ sync: sync() }))).rejects.toThrow(
    /was bootstrapped.*use fluxstrap destroy/s,
  );
  const refusal = await scene.installRefusal({ sync: { ...sync(), secretName: undefined }, changeOver: true });
  expect(refusal).toMatch(/kustomize-controller: .*HTTPS_PROXY/);
  expect(refusal).toContain('Kustomization flux-system/flux-system: spec.timeout');
  expect(refusal).toContain('GitRepository flux-system/flux-system: spec.secretRef');
});

step("it changes over with nothing restarted, and Flux's files in Git no longer count", async () => {
  const options = { sync: sync(), patches };
  const { warnings, deletions } = await scene.install({ ...options, changeOver: true });
  expect([deletions, warnings]).toEqual([[], [expect.stringContaining('no longer have any effect')]]);
  await expectUndisturbed();
  expect(await findInstallDrift(scene.installOptions(options))).toEqual([]);
  expect((await scene.install(options)).steps).toEqual([]);

  const returning = await scene.installRefusal({
    sync: { ...sync(), kustomizationName: 'root' },
    patches,
    networkPolicy: false,
  });
  expect(returning).toContain('Kustomization flux-system/flux-system, by Kustomization flux-system/root');
  expect(returning).toContain('NetworkPolicy flux-system/allow-egress, by');

  // Git still has this patch, and Flux held the field.
  await scene.install({ sync: sync(), patches: JSON.stringify(JSON.parse(patches).slice(0, 1)) });
  await expectUndisturbed();
  expect((await scene.cluster.get(paths.root()))?.spec.timeout).toBeUndefined();
  await scene.install(options);

  await scene.repository.commit(Object.fromEntries(fluxFiles(scene.folder).map((path) => [path, null])));
  await expectUndisturbed();
  expect(await findInstallDrift(scene.installOptions(options))).toEqual([]);
});

step('a direct install is not bootstrapped over unasked, nor with a restart', async () => {
  expect(await scene.refusal({ kustomizationOverride })).toContain('is a direct install');
  await expect(destroy(scene.options())).rejects.toThrow(/is a direct install.*use fluxstrap destroy without --url/s);
  expect(await scene.refusal({ changeOver: true })).toMatch(/would also change Flux itself\n.*HTTPS_PROXY/);
});

step('it changes back from an OCI sync, and Flux then follows Git again', async () => {
  const registry = await scene.lab.registry();
  await registry.push('prod', 'latest', { 'shop.yaml': workload(), 'apps.yaml': child('apps', './apps') });
  const { warnings } = await scene.install({ sync: { url: registry.url('prod'), insecure: true }, patches });
  // The Kustomization `apps` still reads it.
  expect(warnings).toEqual([expect.stringContaining('GitRepository flux-system/flux-system gives way to')]);
  await expectUndisturbed(paths.ociSource());

  expect(await scene.bootstrap({ kustomizationOverride, changeOver: true })).toMatchObject({
    pushed: true,
    deletions: [],
  });
  await expectUndisturbed();
  await eventually(async () => (await scene.cluster.get(paths.ociSource())) === undefined);
  expect(await scene.cluster.get(`${paths.namespace()}/configmaps/fluxstrap-settings`)).toBeUndefined();
  expect(await findDrift(scene.options({ kustomizationOverride }))).toEqual([]);
  expect((await scene.bootstrap({ kustomizationOverride })).steps).toEqual([]);

  await scene.repository.commit({
    [`${scene.folder}/kustomization.yaml`]: patched(
      ...own,
      setting('Deployment', '/spec/template/spec/containers/0/args/-', '--concurrent=3'),
    ),
  });
  await syncNow(scene.cluster);
  await eventually(async () =>
    expect((await containerOf(scene.cluster, 'source-controller')).args).toContain('--concurrent=3'),
  );
});
