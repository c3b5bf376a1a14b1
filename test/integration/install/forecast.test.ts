// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { beforeAll, expect, test } from 'vitest';
import { settle } from '../../faults/crash-settle.js';
import { eventually } from '../../lab/lab.js';
import type { FileChanges } from '../../lab/repository.js';
import { twoControllers } from '../../support/components.js';
import { identities, patched, paths, setting, workload } from '../../support/flux.js';
import { asYaml, child, withApps } from '../../support/layout.js';
import { dryRun } from './dry-run.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const watched = ['shop', 'web', 'db', 'for-one'].map(paths.workload);
const base = { variables: { env: 'one' }, kustomizationOverride: patched() };
const varied = { postBuild: { substituteFrom: [{ kind: 'ConfigMap', name: 'flux-variables' }] } };
const ignoring = (rules: string) => ({
  kustomizationOverride: patched(setting('GitRepository', '/spec/ignore', rules)),
});
let branches = 0;

beforeAll(async () => {
  await scene.repository.commit({
    ...withApps,
    'apps/tenant.yaml': asYaml(child('tenant', './tenant', varied)),
    'tenant/settings.yaml': workload('for-${env}'),
    'tenant/home.yaml': asYaml({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: 'tenant' } }),
  });
  await scene.bootstrap(base);
  await settle(scene.cluster);
  await scene.cluster.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'by-hand', namespace: 'tenant' } });
});

/** A test that changes the install ends with this. */
async function backToBase() {
  await scene.bootstrap({ ...base, extraFiles: {} });
  await settle(scene.cluster);
}

async function branchWith(files: FileChanges) {
  const branch = `next-${++branches}`;
  await scene.repository.createBranch(branch);
  await scene.repository.commit(files, { branch });
  return { ...base, git: { branch } };
}
const lost = (message: string) => message.match(/^\w+ \S+(?=, (from|with) )/gm);
const [db, forOne, web] = ['db', 'for-one', 'web'].map((name) => `ConfigMap default/${name}`);
// What holds data is listed first, and the tenant's namespace has contents.
const tenant = ['Kustomization flux-system/tenant', 'Namespace tenant'];
const byHand = 'Secret tenant/by-hand';

test.each([
  ["lacks part of a child's path", { 'apps/db': null }, ['ConfigMap default/db']],
  ['hides a workload', { '.sourceignore': 'db.yaml\r\n' }, ['ConfigMap default/db']],
  ['hides it further down', { 'apps/db/.sourceignore': '*\n' }, ['ConfigMap default/db']],
  [
    'lacks a child, and so all under it',
    { 'clusters/prod/apps.yaml': null },
    ['Kustomization flux-system/apps', ...tenant, db, forOne, web, byHand],
  ],
  [
    'points a child elsewhere',
    { 'clusters/prod/apps.yaml': asYaml(child('apps', './apps/web')) },
    [...tenant, db, forOne, byHand],
  ],
  [
    'gives a child a prefix',
    { 'apps/tenant.yaml': asYaml(child('tenant', './tenant', { ...varied, namePrefix: 'new-' })) },
    ['ConfigMap default/for-one'],
  ],
])('a branch that %s is refused', async (_name, files, objects) => {
  expect(lost(await scene.refusal(await branchWith(files)))).toEqual(objects);
});

test('a branch that lacks a folder of the sparse checkout is refused, as the hand-over could never end', async () => {
  const options = {
    ...(await branchWith({ 'README.md': 'Next' })),
    sparseCheckout: ['clusters', 'apps', 'tenant', 'absent'],
    force: true,
  };
  expect(await scene.refusal(options)).toContain('will fetch nothing until the branch has absent');
});

test.each([
  [
    'a checkout of part of it',
    { sparseCheckout: ['clusters', 'apps/web', 'apps/tenant.yaml', 'tenant'] },
    ['ConfigMap default/db'],
  ],
  [
    'an ignore rule that comes after an exception',
    ignoring('/*\n!/clusters\n!/apps\n!/tenant\n/apps/db/\n'),
    ['ConfigMap default/db'],
  ],
  ['another value in a name', { variables: { env: 'two' } }, ['ConfigMap default/for-one']],
  [
    "a file of ours that takes a child's place",
    {
      kustomizationOverride: `${patched().replace('patches:', '  - mine.yaml')}`,
      extraFiles: { 'mine.yaml': asYaml(child('tenant', './apps/web')) },
    },
    ['Namespace tenant', forOne, byHand],
  ],
])('%s is refused', async (_name, changes, objects) => {
  expect(lost(await scene.refusal({ ...base, ...changes }))).toEqual(objects);
});

test('a repository that lacks part of it is refused', async () => {
  const { 'apps/db/db.yaml': _, ...files } = withApps;
  const other = await scene.server.createRepository('other', {
    files: { ...files, 'clusters/prod/shop.yaml': workload() },
  });
  expect(lost(await scene.refusal({ ...base, git: { url: other.url } }))).toEqual([...tenant, db, forOne, byHand]);
});

test("an allow-list that omits the cluster's path is refused with its file and rule", async () => {
  const message = await scene.refusal(await branchWith({ '.sourceignore': '/*\n!/apps\n' }));
  expect(message).toMatch(/would not get its own .*the rule "\/\*" in \.sourceignore/);
});

test('a branch that cannot be built here is refused, until its Kustomization is named', async () => {
  const changes = await branchWith({
    'apps/db/kustomization.yaml': 'resources: [../../base/db]\n',
    base: { submoduleAt: '1'.repeat(40) },
  });
  const recursing = { ...changes, recurseSubmodules: true };
  expect(await scene.refusal(recursing)).toMatch(
    /Cannot forecast what Kustomization flux-system\/apps would prune.*base is a submodule/s,
  );
  const { warnings } = await dryRun(scene, { ...recursing, allowPrune: ['Kustomization/flux-system/apps'] });
  expect(warnings).toEqual([expect.stringContaining('Cannot forecast')]);
  // Flux leaves the submodule empty, and is sure to fail.
  expect((await dryRun(scene, changes)).warnings).toEqual([expect.stringContaining('apps would stop syncing')]);
});

test('another namespace on the same path is refused', async () => {
  expect(await scene.refusal({ namespace: 'flux' })).toContain('./clusters/prod would hold two Flux installs');
});

test('a rename that a patch does not follow is refused', async () => {
  const kustomizationOverride = patched(setting('Kustomization', '/spec/timeout', '3m', 'flux-system'));
  await scene.bootstrap({ ...base, kustomizationOverride });
  expect(await scene.refusal({ ...base, kustomizationOverride, kustomizationName: 'root' })).toContain(
    'would lack the patched spec.timeout',
  );
  await backToBase();
});

test("a harmless move passes, and so do a colleague's deletion and dropping one's own file", async () => {
  const { cluster, repository } = scene;
  const before = await identities(cluster, watched);
  await repository.commit({ 'apps/old.yaml': workload('old') });
  const listing = patched().replace('patches:', '  - mine.yaml');
  await scene.bootstrap({ ...base, kustomizationOverride: listing, extraFiles: { 'mine.yaml': workload('mine') } });
  await settle(cluster);
  await repository.commit({ 'apps/old.yaml': null });
  const moved = await branchWith({ 'apps/db/db.yaml': null, 'apps/data/db.yml': workload('db'), 'README.md': 'Moved' });
  expect(await scene.bootstrap({ ...moved, extraFiles: {} })).toMatchObject({
    deletions: ['ConfigMap default/mine'],
    warnings: [],
  });
  await settle(cluster);
  expect(await cluster.get(paths.workload('mine'))).toBeUndefined();
  expect(await identities(cluster, watched)).toEqual(before);
  await backToBase();
});

test('consent covers the named losses and no others, and exactly those go', async () => {
  const { cluster } = scene;
  const changes = await branchWith({ 'apps/db': null, 'apps/web': null });
  expect(lost(await scene.refusal({ ...changes, allowPrune: ['ConfigMap/*/d*'] }))).toEqual(['ConfigMap default/web']);
  const allowed = { ...changes, allowPrune: ['ConfigMap/*/d*', 'configmap/default/web'] };
  expect((await dryRun(scene, allowed)).diff).toContain(
    'Flux will then delete:\n- ConfigMap default/db\n- ConfigMap default/web\n',
  );
  expect((await scene.bootstrap(allowed)).deletions).toEqual(['ConfigMap default/db', 'ConfigMap default/web']);
  await settle(cluster);
  await eventually(
    async () => (await Promise.all(watched.map(cluster.get))).map(Boolean).join() === 'true,false,false,true',
  );
  await backToBase();
});
