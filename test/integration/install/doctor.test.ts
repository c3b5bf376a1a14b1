import { expect, onTestFinished } from 'vitest';
import { withEngine } from '../../../src/install/engine.js';
import { type DoctorSpec, resolveWithoutGit } from '../../../src/spec/diagnosis.js';
import { resolveDirectSpec } from '../../../src/spec/direct.js';
import { resolveSpec } from '../../../src/spec/spec.js';
import { eventually } from '../../lab/lab.js';
import { twoControllers } from '../../support/components.js';
import { login, paths } from '../../support/flux.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const secret = `${paths.namespace()}/secrets/flux-system`;
const setPassword = (password: string) => scene.cluster.patch(secret, { stringData: { password } });
const direct = () => resolveDirectSpec(scene.installOptions({ sync: scene.gitSync() }));

async function doctor(spec: DoctorSpec) {
  const before = await scene.cluster.writes();
  const checks = await withEngine((engine) => engine.doctor(spec, { timeout: 60_000 }));
  expect(await scene.cluster.writes()).toEqual(before);
  expect(JSON.stringify(checks)).not.toContain('outdated');
  const failed = checks.filter(({ result }) => result === 'failed').map(({ name }) => name);
  return { failed, ...Object.fromEntries(checks.map((check) => [check.name, check])) };
}

const step = story('the doctor on a cluster that runs Flux');

step("a healthy direct install passes, with its own options, with a bootstrap's and with none", async () => {
  await scene.install({ sync: scene.gitSync() });
  const sound = { failed: [], 'sync-login': { result: 'passed' }, 'git-write': { result: 'skipped' } };
  expect(await doctor(direct())).toMatchObject({ ...sound, plan: { summary: 'A run would change nothing' } });
  const hinted = { ...sound, plan: { result: 'skipped', summary: expect.stringContaining('doctor install') } };
  expect(await doctor(resolveSpec(scene.options()))).toMatchObject(hinted);
  expect(await doctor(resolveWithoutGit(scene.installOptions()))).toMatchObject(hinted);
});

step("the cluster's own token is wrong while ours works, before Flux has noticed", async () => {
  await setPassword('outdated');
  expect(await doctor(resolveSpec(scene.options()))).toMatchObject({
    failed: ['sync-login'],
    'git-login': { result: 'passed' },
    'sync-login': {
      summary: 'GitRepository flux-system/flux-system cannot log in with Secret flux-system/flux-system',
    },
  });
});

step("where the login cannot be tried from here, Flux's own failure counts", async () => {
  await scene.cluster.patch(paths.source(), { spec: { interval: '2m' } });
  await eventually(async () =>
    expect(JSON.stringify(await scene.cluster.get(paths.source()))).toContain('FetchFailed'),
  );
  const front = await scene.lab.apiFront(scene.cluster);
  const body = JSON.stringify({ kind: 'Status', reason: 'Forbidden', code: 403, message: 'secrets is forbidden' });
  onTestFinished(front.intercept(({ path }) => (path.includes('/secrets') ? { status: 403, body } : undefined)));
  const spec = resolveWithoutGit(scene.installOptions({ kubernetes: { configPath: front.kubeconfig } }));
  expect(await doctor(spec)).toMatchObject({ failed: ['sync-login'] });
});

step('a missing Secret is named, and a bootstrap is checked in the same way', async () => {
  await scene.cluster.delete(secret);
  expect(await doctor(direct())).toMatchObject({
    failed: ['sync-login'],
    'sync-login': { detail: 'Secret flux-system/flux-system does not exist.' },
    plan: { summary: 'A run would make changes' },
  });
  await scene.install({ sync: scene.gitSync() });
  await scene.bootstrap({ changeOver: true });
  await setPassword('outdated');
  const spec = resolveSpec(scene.options());
  expect(await doctor(spec)).toMatchObject({ failed: ['sync-login'], plan: { result: 'passed' } });
  await setPassword(login.password);
  expect(await doctor(spec)).toMatchObject({ failed: [], 'git-write': { result: 'passed' } });
});
