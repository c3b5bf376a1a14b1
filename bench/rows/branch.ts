import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { eventually } from '../../test/lab/lab.js';
import { outputOf } from '../../test/lab/processes.js';
import { program } from '../../test/lab/programs.js';
import { gitEnvironment } from '../../test/lab/repository.js';
import { child } from '../../test/support/flux.js';
import { bootstraps } from '../commands.js';
import { cost, count, seconds, times } from '../format.js';
import { type Measurement, measureSuccess, median, repeat, typical } from '../measure.js';
import { atMost, type Bench, type Row } from '../row.js';
import type { Install, Site } from '../site.js';

export function branchRow({ scale, withSite }: Bench): Row {
  const { kustomizations, differing } = scale.branch;
  const apps = Array.from({ length: kustomizations }, (_, index) => `app-${index}`);
  const changed = apps.slice(0, differing);
  return {
    work: `A new branch for a cluster with ${count(kustomizations, 'Kustomization')}, ${differing} of which differ`,
    run: () =>
      withSite({ repository: 'tiny', ownCluster: true }, async (site) => {
        const run = async (...flags: string[]): Promise<Measurement> =>
          measureSuccess(site, (await bootstraps('ours', site, ...flags))[0]);
        await site.repository.commit(firstFiles(site.installs[0] as Install, apps));
        await run();
        await untilApplied(site, apps.length);
        await site.repository.createBranch('next');
        const releases = changed.map((app) => [`apps/${app}/objects.yaml`, objectsOf(app, 2)]);
        await site.repository.commit(Object.fromEntries(releases), { branch: 'next' });
        const folders = await checkOut(site, changed);

        // In turns, so that a change in the machine's load falls on all three.
        const rounds = await repeat(scale.repeats, async () => ({
          rerun: await run(),
          planned: await run('--branch=next', '--dry-run'),
          builds: await timeBuilds(folders),
        }));
        const rerun = typical(rounds.map((round) => round.rerun));
        const planned = typical(rounds.map((round) => round.planned));
        const builds = median(rounds.map((round) => round.builds));
        // Flux's sync of every Kustomization would take longer than the rest of the row.
        const whole = await run('--branch=next', '--health-check=skip');
        return {
          ours: [
            `Dry run: ${cost(planned)}`,
            `Rerun: ${seconds(rerun.seconds)}`,
            `${count(folders.length, 'build')}: ${seconds(builds.seconds)}`,
            `Real run, health check skipped: ${seconds(whole.seconds)}`,
          ],
          peer: [],
          checks: [atMost(3, (planned.seconds - builds.seconds) / rerun.seconds, times, 'a rerun, plus the builds')],
          races: [],
        };
      }),
  };
}

/** Each app has a Kustomization, and a folder that adds its own objects to a shared base. */
function firstFiles({ path }: Install, apps: readonly string[]): Record<string, string> {
  const kustomization = (fields: object): string =>
    stringify({ apiVersion: 'kustomize.config.k8s.io/v1beta1', kind: 'Kustomization', ...fields });
  return Object.fromEntries([
    ['base/kustomization.yaml', kustomization({ resources: ['account.yaml'] })],
    ['base/account.yaml', stringify({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'account' } })],
    ...apps.flatMap((app) => [
      [`${path}/${app}.yaml`, child(app, `./apps/${app}`)],
      [
        `apps/${app}/kustomization.yaml`,
        kustomization({ namespace: 'default', namePrefix: `${app}-`, resources: ['../../base', 'objects.yaml'] }),
      ],
      [`apps/${app}/objects.yaml`, objectsOf(app, 1)],
    ]),
  ]);
}

function objectsOf(app: string, release: number): string {
  const data = { app, release: String(release) };
  return stringify({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' }, data });
}

async function untilApplied({ installs }: Site, apps: number): Promise<void> {
  const { cluster } = installs[0] as Install;
  const isDone = async (): Promise<boolean> => {
    const all = await cluster.list('/apis/kustomize.toolkit.fluxcd.io/v1/kustomizations');
    return all.filter(({ status }) => status?.lastAppliedRevision).length > apps;
  };
  await eventually(isDone, { timeout: 600_000 });
}

/** The folders of some apps, on both branches. */
async function checkOut({ dir, repository }: Site, apps: readonly string[]): Promise<string[]> {
  const folders: string[] = [];
  for (const branch of ['main', 'next']) {
    const clone = join(dir, branch);
    await outputOf('git', ['clone', '--quiet', `--branch=${branch}`, repository.dir, clone], { env: gitEnvironment() });
    folders.push(...apps.map((app) => join(clone, 'apps', app)));
  }
  return folders;
}

/** As many at once as fluxstrap would run. */
async function timeBuilds(folders: readonly string[]): Promise<{ seconds: number }> {
  const [kustomize, left] = [await program('kustomize'), [...folders]];
  const build = async (): Promise<void> => {
    for (let folder = left.pop(); folder; folder = left.pop()) await outputOf(kustomize, ['build', folder]);
  };
  const began = performance.now();
  await Promise.all(Array.from({ length: Math.min(16, availableParallelism()) }, build));
  return { seconds: (performance.now() - began) / 1000 };
}
