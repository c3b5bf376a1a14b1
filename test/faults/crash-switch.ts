// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { expect } from 'vitest';
import { startLab } from '../lab/lab.js';
import { pathWith } from '../lab/programs.js';
import { prefixed, shopChart } from '../support/charts.js';
import { login } from '../support/flux.js';
import { child } from '../support/layout.js';
import { useLeanRelease } from '../support/lean-release.js';
import { claim, claimsOf, filesOf, fromVariables, release, withHelm } from '../support/objects.js';
import { callLibrary } from './crash-goals.js';
import { type Point, runUntil } from './crash-kill.js';
import type { Recovery } from './crash-trial.js';
import { listObjects, settleAll } from './model-settle.js';

/** Two branches give the same claims, each from a variable of its own. A mix of the two gives others. */
const sides = [
  { branch: 'main', variable: 'env' },
  { branch: 'next', variable: 'stage' },
];

const filesFor = (variable: string) =>
  filesOf({
    'clusters/prod/apps.yaml': child('apps', './apps', fromVariables),
    'apps/nested.yaml': child('nested', './nested', fromVariables),
    'nested/db.yaml': claim(`db-\${${variable}:=none}`),
    'apps/shop.yaml': release('shop', { values: { [variable]: true } }),
    ...prefixed('chart', shopChart()),
    'apps/db.yaml': claim(`files-\${${variable}:=none}`),
  });

/** Kills a run that changes the branch and a variable's name, while a colleague commits. */
export async function startSwitching() {
  const lab = await startLab();
  await useLeanRelease(lab);
  const [server, cluster] = await Promise.all([lab.gitServer({ login }), lab.cluster()]);
  const front = await lab.apiFront(cluster);
  const repository = await server.createRepository('fleet', { files: filesFor('env') });
  await repository.createBranch('next');
  await repository.commit(filesFor('stage'), { branch: 'next' });
  const { FLUXSTRAP_RELEASE_MIRROR } = process.env;
  const env = { PATH: await pathWith(['kustomize', 'helm']), HOME: lab.dir, FLUXSTRAP_RELEASE_MIRROR };
  const run = ({ branch, variable }, point?: Point) => {
    const git = { url: repository.url, branch, http: { ...login, allowInsecureHttp: true } };
    const options = {
      kubernetes: { configPath: front.kubeconfig },
      git,
      path: 'clusters/prod',
      components: withHelm,
      variables: { [variable]: 'prod' },
    };
    return runUntil({ front, server }, () => callLibrary({ env }, 'bootstrap', options), point);
  };
  let [from, to] = sides;
  let added = 0;
  expect((await run(from)).stderr).toBe('');

  async function crash(point: Point, recovery: Recovery = 'finish') {
    await settleAll(cluster);
    let claims = await claimsOf(cluster);
    const expectNothingLost = async () => {
      await settleAll(cluster);
      const now = await claimsOf(cluster);
      expect(now).toMatchObject(claims);
      expect(Object.keys(now).join()).not.toContain('-none');
      claims = now;
    };
    const outcome = await run(to, point);
    const late = filesOf({ [`nested/late-${++added}.yaml`]: claim(`late-${added}`) });
    await repository.commit(late, from);
    await expectNothingLost();

    // If the colleague's claim has been applied, a run that would prune it is refused until both branches have it.
    const goal = outcome.killedAt && recovery === 'undo' ? from : to;
    const { status, stderr } = await run(goal);
    if (status !== 0) expect(stderr).toContain(`PersistentVolumeClaim default/late-${added},`);
    await expectNothingLost();
    await repository.commit(late, to);
    if (status !== 0) expect((await run(goal)).stderr).toBe('');
    await expectNothingLost();
    expect(claims).toHaveProperty(`late-${added}`);
    const appliers = await listObjects(cluster, ['Kustomization', 'HelmRelease']);
    expect(JSON.stringify(appliers.map(({ spec, metadata }) => [spec.suspend, metadata.annotations]))).not.toMatch(
      /true|fluxstrap\/held|io\/reconcile"/,
    );
    if (goal === to) [from, to] = [to, from];
    return outcome;
  }
  return { crash, stop: lab.stop };
}
