// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { beforeAll, expect, vi } from 'vitest';
import { bootstrap } from '../../../src/index.js';
import { settleAll } from '../../faults/model-settle.js';
import { eventually } from '../../lab/lab.js';
import { pathWith } from '../../lab/programs.js';
import { prefixed, shopChart } from '../../support/charts.js';
import { paths, workload } from '../../support/flux.js';
import { asYaml, child } from '../../support/layout.js';
import { claim, claimsOf, filesOf, fromVariables, keeping, release, withHelm } from '../../support/objects.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: withHelm });
const base = { variables: { env: 'prod' }, extraFiles: { 'mine.yaml': asYaml(claim('mine')) } };
const labelled = claim('labelled', { labels: { 'app.kubernetes.io/part-of': 'flux' } });
let [branch, branches, claims] = ['main', 0, {}];
const current = () => ({ ...base, git: { branch } });
const allowing = (refusal: string) => ({ allowPrune: [/the pattern (\S+) allows/.exec(refusal)[1]] });

async function branchWith(files) {
  const next = `next-${++branches}`;
  await scene.repository.createBranch(next, branch);
  await scene.repository.commit(filesOf(files), { branch: next });
  return { ...base, git: { branch: next } };
}

async function commit(files) {
  await scene.repository.commit(filesOf(files), { branch });
  await settleAll(scene.cluster);
}

async function switchTo(options) {
  const result = await scene.bootstrap(options);
  Object.assign(base, { variables: options.variables });
  branch = options.git.branch;
  await settleAll(scene.cluster);
  expect(await claimsOf(scene.cluster)).toEqual(claims);
  return result;
}

const sourceIs = (status: string) =>
  eventually(async () =>
    expect((await scene.cluster.get(paths.source())).status.conditions).toContainEqual(
      expect.objectContaining({ type: 'Ready', status }),
    ),
  );

beforeAll(async () => {
  vi.stubEnv('PATH', await pathWith(['kustomize', 'helm']));
  await scene.repository.commit(
    filesOf({
      'clusters/prod/labelled.yaml': labelled,
      'clusters/prod/apps.yaml': child('apps', './apps', fromVariables),
      'clusters/prod/other.yaml': child('other', './other'),
      'apps/db.yaml': claim('db-${env}'),
      'apps/files.yaml': claim('files'),
      'apps/shop.yaml': release('shop'),
      'other/web.yaml': workload('web'),
      ...prefixed('chart', shopChart()),
    }),
  );
  await scene.bootstrap(base);
  await settleAll(scene.cluster);
  claims = await claimsOf(scene.cluster);
});

const step = story('nothing is deleted that the user did not see or name');

step("Flux's label, a forgotten extra file, force and a standing pattern are no consent", async () => {
  expect(Object.keys(claims).sort()).toEqual(['db-prod', 'files', 'labelled', 'mine', 'shop-data']);
  expect(await scene.refusal(await branchWith({ 'clusters/prod/labelled.yaml': null }))).toContain(
    'PersistentVolumeClaim default/labelled',
  );
  expect(await scene.refusal({ ...base, extraFiles: {} })).toContain('PersistentVolumeClaim default/mine');
  const mistyped = { ...base, variables: { env: 'pord' } };
  expect(await scene.refusal({ ...mistyped, force: true })).toMatch(
    /default\/db-prod.*`force` does not allow a deletion/s,
  );
  expect(await scene.refusal({ ...mistyped, allowPrune: ['*/default/*'] })).toMatch(/default\/db-prod.*Name its kind/s);
});

step('a suspended child needs consent for what it prunes once it is resumed', async () => {
  await scene.cluster.patch(paths.root('apps'), { spec: { suspend: true } });
  expect(await scene.refusal(await branchWith({ 'apps/files.yaml': null }))).toMatch(
    /default\/files, from .* once what is suspended/,
  );
  await scene.cluster.patch(paths.root('apps'), { spec: { suspend: null } });
});

step(
  "a take-over shows its deletions at once, names what force overrides, and removes the former manager's marks",
  async () => {
    const marks = {
      labels: { 'app.kubernetes.io/managed-by': 'flux-operator', 'fluxcd.controlplane.io/name': 'flux' },
      annotations: { 'kustomize.toolkit.fluxcd.io/ssa': 'Ignore' },
    };
    const marked = [
      paths.deployment('helm-controller'),
      paths.source(),
      '/api/v1/namespaces/flux-system/serviceaccounts/helm-controller',
    ];
    for (const path of marked) await scene.cluster.patch(path, { metadata: marks });
    const harmful = await branchWith({ 'apps/files.yaml': null });
    expect(await scene.refusal(harmful)).toMatch(/managed by flux-operator.*Also: .*default\/files/s);
    expect(await scene.refusal({ ...harmful, force: true })).toMatch(/^Because of this change/);
    const { warnings } = await scene.bootstrap({ ...base, force: true });
    expect(warnings).toEqual([expect.stringContaining('managed by flux-operator (overridden by `force`)')]);
    for (const path of marked) {
      const { labels, annotations } = (await scene.cluster.get(path)).metadata;
      expect(JSON.stringify([labels, annotations])).not.toMatch(/flux-operator|controlplane|Ignore/);
    }
  },
);

step('the printed way moves an object between Kustomizations', async () => {
  const move = (object) => ({ 'apps/files.yaml': null, 'other/files.yaml': object });
  expect(await scene.refusal(await branchWith(move(claim('files'))))).toMatch(
    /1\. .*prune: disabled to PersistentVolumeClaim default\/files.*2\. Move/s,
  );
  await commit({ 'apps/files.yaml': claim('files', keeping) });
  await switchTo(await branchWith(move(claim('files', keeping))));
  await commit({ 'other/files.yaml': claim('files') });
  expect(await claimsOf(scene.cluster)).toEqual(claims);
});

step('the printed way renames a Kustomization', async () => {
  const rename = { 'clusters/prod/apps.yaml': child('shops', './apps', fromVariables) };
  const message = await scene.refusal(await branchWith(rename));
  expect(message.match(/^To .*\n.*/gm)).toEqual([
    expect.stringContaining('1. Set spec.prune: false on Kustomization flux-system/apps'),
  ]);
  await commit({ 'clusters/prod/apps.yaml': child('apps', './apps', { ...fromVariables, prune: false }) });
  const { deletions } = await switchTo({
    ...(await branchWith(rename)),
    ...allowing(message),
  });
  expect(deletions).toEqual(['Kustomization flux-system/apps']);
});

step('the printed way renames a Kustomization that has a deletion policy', async () => {
  const named = (name: string, deletionPolicy: string) => ({
    'clusters/prod/other.yaml': child(name, './other', { deletionPolicy }),
  });
  await commit(named('other', 'Delete'));
  const message = await scene.refusal(await branchWith(named('rest', 'Delete')));
  expect(message).toContain('1. Set spec.deletionPolicy: Orphan on Kustomization flux-system/other');
  await commit(named('other', 'Orphan'));
  const { deletions } = await switchTo({ ...(await branchWith(named('rest', 'Delete'))), ...allowing(message) });
  expect(deletions).toEqual(['Kustomization flux-system/other']);
});

step('the printed way renames a HelmRelease', async () => {
  const message = await scene.refusal(await branchWith({ 'apps/shop.yaml': release('store') }));
  expect(message).toMatch(/1\. Set spec.suspend: true on HelmRelease default\/shop.*2\. .*spec.releaseName: shop\./s);
  await commit({ 'apps/shop.yaml': release('shop', { suspend: true }) });
  const renamed = await branchWith({ 'apps/shop.yaml': release('store', { releaseName: 'shop' }) });
  const { deletions } = await switchTo({ ...renamed, ...allowing(message) });
  expect(deletions).toEqual(['HelmRelease default/shop']);
});

step('the printed way moves a HelmRelease to another namespace', async () => {
  const moved = (spec = {}) => ({ 'apps/shop.yaml': release('market', spec, { namespace: 'flux-system' }) });
  const message = await scene.refusal(await branchWith(moved()));
  expect(message).toContain(
    'give the new one spec.releaseName: shop and spec.targetNamespace: default and spec.storageNamespace: default.',
  );
  await commit({ 'apps/shop.yaml': release('store', { releaseName: 'shop', suspend: true }) });
  const next = await branchWith(
    moved({ releaseName: 'shop', targetNamespace: 'default', storageNamespace: 'default' }),
  );
  expect((await switchTo({ ...next, ...allowing(message) })).deletions).toEqual(['HelmRelease default/store']);
});

step('a new branch and a renamed variable arrive as one', async () => {
  const next = { ...(await branchWith({ 'apps/db.yaml': claim('db-${stage}') })), variables: { stage: 'prod' } };
  // Between the two writes, everything gets a turn.
  const front = await scene.lab.apiFront(scene.cluster);
  let settling: Promise<unknown> | undefined;
  // The run repeats a request whose reply takes long.
  const after = async () => {
    settling ??= settleAll(scene.cluster);
    await settling;
  };
  front.intercept(({ isWrite, path }) => (isWrite && path.endsWith('/flux-variables') ? { after } : undefined));
  await switchTo({ ...next, kubernetes: { configPath: front.kubeconfig } });
  expect(settling).toBeDefined();
});

step("a claim that a colleague adds during a switch is seen, and the run's suspensions are undone", async () => {
  const next = await branchWith({ 'README.md': 'Next' });
  const front = await scene.lab.apiFront(scene.cluster);
  let adding: Promise<undefined> | undefined;
  front.intercept(({ isWrite, path }) => {
    if (!isWrite || !path.includes('/kustomizations/')) return undefined;
    adding ??= commit({ 'other/late.yaml': claim('late') });
    return adding;
  });
  const run = bootstrap(scene.options({ ...next, kubernetes: { configPath: front.kubeconfig } }), { timeout: 120_000 });
  await expect(run).rejects.toThrow(/PersistentVolumeClaim default\/late/);
  await settleAll(scene.cluster);
  expect(await claimsOf(scene.cluster)).toEqual({ ...claims, late: expect.any(String) });
  expect(await scene.bootstrap(current())).toMatchObject({ applied: [] });
});

step("a login that does not work never replaces the cluster's", async () => {
  const { cluster } = scene;
  const withToken = (url?: string) => ({
    ...base,
    git: { branch, cluster: { url, http: { username: 'deploy', password: 'mistyped' } } },
  });
  expect(await scene.refusal(withToken())).toMatch(/new login does not work.*denied read access/s);

  // Only the cluster gets an answer for that login.
  const secret = (await cluster.get(paths.secret())).data;
  const mistyped = `Basic ${Buffer.from('deploy:mistyped').toString('base64')}`;
  const stop = scene.server.intercept(({ isFromCluster, headers }) =>
    !isFromCluster && headers.authorization === mistyped ? 'reset' : undefined,
  );
  await expect(bootstrap(scene.options(withToken()), { timeout: 120_000 })).rejects.toThrow(/has the former one again/);
  stop();
  expect((await cluster.get(paths.secret())).data).toEqual(secret);
  await sourceIs('True');
});

step('a login that mends the source needs consent for what was dropped while Flux could not fetch', async () => {
  const { cluster, repository } = scene;
  await cluster.patch(paths.secret(), { data: { password: btoa('expired') } });
  await cluster.patch(paths.source(), { metadata: { annotations: { 'reconcile.fluxcd.io/requestedAt': 'expired' } } });
  await sourceIs('False');
  await repository.commit({ 'other/late.yaml': null }, { branch });

  expect(await scene.refusal(current())).toMatch(/would prune 1 .*PersistentVolumeClaim default\/late/s);
  const { deletions } = await switchTo({ ...current(), allowPrune: ['PersistentVolumeClaim/default/late'] });
  expect(deletions).toEqual(['PersistentVolumeClaim default/late']);
});

step('a policy against objects in `default` does not stop a run', async () => {
  const head = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: 'not-in-default' } };
  const resourceRules = [
    { apiGroups: ['coordination.k8s.io'], apiVersions: ['*'], operations: ['CREATE'], resources: ['*'] },
  ];
  const validations = [{ expression: "request.namespace != 'default'" }];
  await scene.cluster.apply([
    { ...head, kind: 'ValidatingAdmissionPolicy', spec: { matchConstraints: { resourceRules }, validations } },
    {
      ...head,
      kind: 'ValidatingAdmissionPolicyBinding',
      spec: { policyName: 'not-in-default', validationActions: ['Deny'] },
    },
  ]);
  let probes = 0;
  await eventually(() => {
    const lease = {
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name: `probe-${++probes}`, namespace: 'default' },
    };
    return expect(scene.cluster.apply(lease)).rejects.toThrow('not-in-default');
  });
  expect(await scene.bootstrap({ ...current(), logLevel: 'debug' })).toMatchObject({ pushed: true, warnings: [] });
});
