import { readFile } from 'node:fs/promises';
import { beforeAll, expect, test } from 'vitest';
import { defaultFluxVersion } from '../../src/spec/flux.js';
import { decodeMemory } from '../../src/terraform/plugin/memory.js';
import { outputOf } from '../lab/processes.js';
import { twoControllers } from '../support/components.js';
import {
  containerOf,
  expectReady,
  expectUninstalled,
  fluxFiles,
  identities,
  login,
  paths,
  secretData,
  syncNow,
} from '../support/flux.js';
import { Expression, fluxModule, hcl } from '../support/hcl.js';
import { markersIn, recordingPath } from '../support/leaks.js';
import { story } from '../support/story.js';
import { oneLine, type Site, useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
let site: Site;
beforeAll(async () => {
  site = await scene.site({ cli: 'terraform-1.15' });
});

const markers = {
  password: login.password,
  key: 'AGE-SECRET-KEY-1MARKER',
  manifests: 'openAPIV3Schema',
};
const sync = (more = {}) => ({
  url: site.repository.url,
  path: 'clusters/prod',
  username: login.username,
  password_wo: login.password,
  certificate_authority: scene.server.ca,
  ...more,
});
const guard = '/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/fluxstrap-guard-flux-system';
const moved = (from: string, to: string) => `moved {\nfrom = ${from}.this\nto = ${to}.this\n}\n`;
const pods = async () => (await site.cluster.list(`${paths.namespace()}/pods`)).map(({ metadata }) => metadata.uid);
const ownWrites = async () => (await site.cluster.writes()).filter(({ object }) => !object.startsWith('leases '));

/** With no `git` in the provider block. */
function configure(where: Site, resource: object = {}, more = '') {
  const provider = { kubernetes: { config_path: site.cluster.kubeconfig } };
  const module = fluxModule(provider, { components: twoControllers, sync: sync(), ...resource });
  return where.write(module.replace('"flux_bootstrap_git"', '"flux_install"') + more);
}

async function stored(where: Site, type = 'flux_install') {
  const [instance] = (await where.state()).resources.find((each: { type: string }) => each.type === type).instances;
  return { ...instance, memory: decodeMemory(Buffer.from(instance.private ?? '', 'base64')) };
}

test('messages name its attributes', async () => {
  await configure(site, { sync: sync({ password_wo: undefined }) });
  expect(await site.failure('validate')).toContain('`sync.username` needs `sync.password_wo`');
});

const step = story('the life of a flux_install');

step(
  'it installs with no commit and no git program, and neither plan nor state holds a secret or a manifest',
  async () => {
    const head = await site.repository.head();
    await configure(site, { secrets_wo: { 'sops-age': { 'age.agekey': markers.key } } });
    const env = { PATH: (await recordingPath(scene.lab.dir, process.env.PATH ?? '', ['node'])).path };
    const plan = await site.plan({ env });
    expect(oneLine(plan.output)).toMatch(/Summary of the change to flux-system in .* Flux: none -> v2/);
    await site.apply({ env, args: [plan.file] });

    await expectReady(site.cluster, paths.root());
    await identities(site.cluster, [paths.workload(), paths.secret('sops-age')]);
    expect(await secretData(site.cluster)).toMatchObject(login);
    expect(await site.repository.head()).toBe(head);
    expect(await site.expectEmptyPlan()).not.toContain('Warning');

    // The plan's file also has the module's own text, with the literals that this test puts there.
    const planned = await outputOf('unzip', ['-p', plan.file, 'tfplan']);
    const state = await readFile(`${site.dir}/terraform.tfstate`, 'utf8');
    const instance = await stored(site);
    expect(markersIn([planned, plan.output, state, JSON.stringify(instance.memory)].join(), markers)).toEqual([]);
    expect(state.length).toBeLessThan(10_000);
    expect(instance).toMatchObject({
      attributes: { version: defaultFluxVersion, drift: [], sync: { password_wo: null } },
      identity: { namespace: 'flux-system', config_path: null },
    });
  },
);

step('drift shows in the plan, and an apply repairs it along with a change', async () => {
  await site.cluster.delete(paths.secret());
  await site.cluster.patch(paths.root(), { spec: { prune: false } });
  await configure(site, { log_level: 'debug', deletion_guard: true });
  const output = oneLine(await site.apply());
  await identities(site.cluster, [guard]);
  expect(output).toMatch(/Secret flux-system\/flux-system is missing/);
  expect(output).toMatch(/differs in spec\.prune.*log_level: info -> debug.*Objects changed: /);
  expect(await secretData(site.cluster)).toMatchObject(login);
  expect((await site.cluster.get(paths.root()))?.spec.prune).toBe(true);
  expect((await containerOf(site.cluster, 'source-controller')).args).toContain('--log-level=debug');
});

step('an import by identity plans empty, and the data sources agree with the cluster', async () => {
  const kubernetes = { config_path: site.cluster.kubeconfig };
  const blocks = [
    `import ${hcl({ to: new Expression('flux_install.this'), identity: kubernetes })}`,
    `data "flux_manifests" "this" ${hcl({ components: twoControllers, log_level: 'debug' })}`,
    'data "flux_status" "this" {}\n',
  ];
  await site.forgetState();
  await configure(site, { log_level: 'debug', kubernetes }, blocks.join('\n'));
  expect(await site.apply()).toContain('1 imported, 0 added, 0 changed');

  const [manifests, status] = [await stored(site, 'flux_manifests'), await stored(site, 'flux_status')];
  expect(status.attributes).toMatchObject({ health: 'healthy', version: manifests.attributes.version });
  expect(manifests.attributes.images).toEqual(Object.values(status.attributes.images));
  expect(manifests.attributes.text).toContain('--log-level=debug');
  expect(markersIn(manifests.attributes.text, markers)).toEqual(['manifests']);
});

let tofu: Site;
let before: unknown;
const running = async () => [await pods(), await identities(site.cluster, [paths.workload(), paths.root()])];
const owner = async () => (await site.cluster.get(paths.namespace()))?.metadata.annotations?.['fluxstrap/owner'];
const options = { log_level: 'debug' };

step('with OpenTofu, after lost state it adopts the install, and writes only its mark', async () => {
  tofu = await scene.site({ cli: 'tofu', cluster: site.cluster, repository: site.repository });
  const { length } = await ownWrites();
  before = await running();
  await configure(tofu, options);
  await tofu.apply();
  expect((await ownWrites()).slice(length)).toMatchObject([{ verb: 'patch', path: paths.namespace() }]);
});

step('a moved block changes it over to flux_bootstrap_git, with no restart', async () => {
  const mark = await owner();
  await tofu.configure(options);
  await tofu.write(moved('flux_install', 'flux_bootstrap_git'), 'moved.tf');
  expect(await tofu.apply()).toContain('0 added, 1 changed, 0 destroyed');
  await syncNow(site.cluster);
  expect(await site.repository.files()).toEqual(expect.arrayContaining(fluxFiles(site.folder)));
  expect([await running(), await owner()]).toEqual([before, mark]);
  expect((await stored(tofu, 'flux_bootstrap_git')).memory).not.toHaveProperty('changesOver');
  await tofu.expectEmptyPlan();
});

step('the way back outlasts an apply that fails, and allows no destroy meanwhile', async () => {
  const mark = await owner();
  await tofu.write(moved('flux_bootstrap_git', 'flux_install'), 'moved.tf');
  await configure(tofu, { log_level: 'error' });
  expect(await tofu.failure()).toContain('The change-over would also change Flux itself');
  expect(JSON.stringify(await stored(tofu)).length).toBeLessThan(10_000);
  expect(await tofu.failure('destroy', '-auto-approve')).toContain('before its change-over has been applied');

  await configure(tofu, options);
  expect(await tofu.apply()).toContain('0 added, 1 changed, 0 destroyed');
  await syncNow(site.cluster);
  expect([await running(), await owner()]).toEqual([before, mark]);
  await tofu.expectEmptyPlan();
});

step('a destroy uninstalls Flux, and keeps the workload', async () => {
  await identities(site.cluster, [guard]);
  await tofu.destroy();
  await expectUninstalled(site.cluster);
  expect(await site.cluster.get(guard)).toBeUndefined();
  await identities(site.cluster, [paths.workload()]);
});
