import { beforeAll, expect } from 'vitest';
import { eventually } from '../lab/lab.js';
import { twoControllers } from '../support/components.js';
import {
  containerOf,
  expectReady,
  expectUninstalled,
  fluxFiles,
  login,
  patched,
  paths,
  proxyVariable,
  secretData,
  syncNow,
  withProxy,
} from '../support/flux.js';
import { story } from '../support/story.js';
import { oneLine, type Site, useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const usersKustomization = patched(withProxy);
let site: Site;
beforeAll(async () => {
  site = await scene.site();
  await site.apply();
  await site.repository.commit({ [`${site.folder}/kustomization.yaml`]: usersKustomization });
  await syncNow(site.cluster);
});

async function expectRepair(reason: string | RegExp) {
  const { cluster, repository } = site;
  const head = await repository.head();
  const { output, json, file } = await site.plan();
  const { actions, before } = json.resource_changes[0].change;
  expect(actions).toEqual(['update']);
  expect(before.drift).toContainEqual(expect.stringMatching(reason));
  expect(output).toMatch(reason);

  await site.apply({ args: [file] });
  expect((await site.attributes()).drift).toEqual([]);
  expect(await repository.head()).toBe(head);
  await expectReady(cluster, paths.root());
  expect(await secretData(cluster)).toMatchObject(login);
  expect((await containerOf(cluster, 'kustomize-controller')).env).toContainEqual(proxyVariable);
}

const step = story('Terraform repairs a cluster that loses more and more');

step("the user's patches in Git are no drift", async () => {
  await site.expectEmptyPlan();
});

step('a replaced cluster gets Flux and its workloads back', async () => {
  await site.cluster.rebuild();
  await expectRepair('Namespace flux-system is missing');
  expect(await site.cluster.get(paths.workload())).toBeDefined();
  await site.expectEmptyPlan();
});

step.each([
  ['Deployment flux-system/kustomize-controller', paths.deployment('kustomize-controller')],
  ['CustomResourceDefinition helmcharts.source.toolkit.fluxcd.io', paths.crd('helmcharts.source.toolkit.fluxcd.io')],
  ['Secret flux-system/flux-system', paths.secret()],
  ['GitRepository flux-system/flux-system', paths.source()],
])('a deleted %s is planned for and repaired', async (name, path) => {
  await site.cluster.delete(path);
  await eventually(async () => (await site.cluster.get(path)) === undefined);
  await expectRepair(`${name} is missing`);
  expect(await site.cluster.get(path)).toBeDefined();
});

step('a deleted root Kustomization, which takes the workloads with it, is repaired', async () => {
  await site.cluster.delete(paths.root());
  await eventually(async () => (await site.cluster.get(paths.workload())) === undefined);
  await expectRepair(/(Namespace flux-system|Kustomization flux-system\/flux-system) is (missing|being deleted)/);
  expect(await site.cluster.get(paths.workload())).toBeDefined();
});

step('a namespace that is stuck on the finalizers of dead controllers is waited for', async () => {
  const { cluster } = site;
  const workloadId = (await cluster.get(paths.workload()))?.metadata.uid;
  await cluster.stopControllers();
  await cluster.delete(paths.namespace());
  await eventually(async () => (await cluster.get(paths.deployment('kustomize-controller'))) === undefined);
  await cluster.startControllers();

  await expectRepair('Namespace flux-system is being deleted');
  expect((await cluster.get(paths.workload()))?.metadata.uid).toBe(workloadId);
});

step("a root that fails on the user's workloads is a warning, not a diff", async () => {
  const invalid = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: Not_A_Name\n  namespace: default\n';
  await site.repository.commit({ 'clusters/prod/broken.yaml': invalid });
  await site.configure({ interval: '5m' });
  expect(oneLine(await site.apply())).toMatch(/Warning: Flux runs, but Kustomization.*Not_A_Name/);
  expect(await site.expectEmptyPlan()).toContain('cannot apply your manifests');
  await site.repository.commit({ 'clusters/prod/broken.yaml': null });
});

step('replace, taint and destroy succeed when parts are gone already', async () => {
  const { cluster, repository, folder } = site;
  await cluster.delete(paths.deployment('source-controller'));
  await cluster.delete(paths.crd('gitrepositories.source.toolkit.fluxcd.io'));
  await site.apply({ args: ['-replace=flux_bootstrap_git.this'] });
  await expectReady(cluster, paths.root());
  expect(await repository.read(`${folder}/kustomization.yaml`)).toBe(usersKustomization);

  await cluster.rebuild();
  expect((await site.run(['taint', 'flux_bootstrap_git.this'])).status).toBe(0);
  await site.apply();
  await expectReady(cluster, paths.root());

  await cluster.rebuild();
  const head = await repository.commit(Object.fromEntries(fluxFiles(folder).map((path) => [path, null])));
  await site.destroy();
  await expectUninstalled(cluster);
  expect(await repository.head()).toBe(head);
  expect(await site.attributes()).toBeUndefined();
});

step('an unreachable cluster is an error, never an absent Flux', async () => {
  await site.apply();
  await site.cluster.stop();
  expect(await site.failure('plan')).toContain(site.cluster.url);
  expect(await site.failure('destroy', '-auto-approve', '-refresh=false')).toContain(site.cluster.url);
  expect(await site.repository.files()).toEqual(expect.arrayContaining(fluxFiles(site.folder)));
});
