import { connectTo, type Manifest } from '../../test/lab/kube-api.js';
import { asYaml, child } from '../../test/support/layout.js';
import { bootstraps } from '../commands.js';
import { count, effort, seconds, size } from '../format.js';
import { type Measurement, measureSuccess, repeat, typical } from '../measure.js';
import { atMost, type Bench, type Row } from '../row.js';
import type { Install } from '../site.js';

/** The names of the ConfigMaps that each Kustomization applies, by its name. */
type Apps = ReadonlyMap<string, readonly string[]>;

export function forecastRows(bench: Bench): Record<'deletions' | 'wide', Row> {
  const { deletions, kustomizations } = bench.scale.forecast;
  const names = (prefix: string, length: number): string[] =>
    Array.from({ length }, (_, index) => `${prefix}-${index}`);
  const summary = (run: Measurement): string[] => [`${effort(run)}, ${count(run.apiRequests, 'API request')}`];
  return {
    deletions: {
      work: `A dry run of a branch that drops ${count(deletions, 'object')}`,
      async run() {
        const apps = new Map(names('app', 21).map((app) => [app, names(app, deletions / 21)]));
        const run = await dryRunOfBranch(bench, apps, new Map([...apps.keys()].map((app) => [app, []])));
        const checks = [
          atMost(200, run.apiRequests, (value) => count(value, 'API request')),
          atMost(500e6, run.peakBytes, size, 'peak'),
        ];
        return { ours: summary(run), peer: [], checks, races: [] };
      },
    },
    wide: {
      work: `A dry run of a branch that changes one of ${count(kustomizations, 'Kustomization')}`,
      async run() {
        const apps = new Map(names('app', kustomizations).map((app) => [app, [app]]));
        const run = await dryRunOfBranch(bench, apps, new Map([['app-0', ['renamed']]]));
        const checks = [atMost(4, run.cpuSeconds, seconds, 'of CPU'), atMost(343e6, run.peakBytes, size, 'peak')];
        return { ours: summary(run), peer: [], checks, races: [] };
      },
    },
  };
}

function dryRunOfBranch({ scale, withSite }: Bench, apps: Apps, changed: Apps): Promise<Measurement> {
  return withSite({ repository: 'tiny', ownCluster: true }, async (site) => {
    const install = site.installs[0] as Install;
    const run = async (...flags: string[]): Promise<Measurement> =>
      measureSuccess(site, (await bootstraps('ours', site, ...flags))[0]);
    await run();
    await install.cluster.stopControllers();
    await plant(install, apps);
    const children = [...apps.keys()].map((app) => [
      `${install.path}/${app}.yaml`,
      asYaml(child(app, `./apps/${app}`)),
    ]);
    await site.repository.commit({ ...Object.fromEntries(children), ...filesOf(apps) });
    await site.repository.createBranch('next');
    await site.repository.commit(filesOf(changed), { branch: 'next' });
    return typical(
      await repeat(scale.repeats, () => run('--branch=next', '--dry-run', '--allow-prune=ConfigMap/default/*')),
    );
  });
}

function configMap(name: string, labels?: object): Manifest {
  return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'default', labels } };
}

function filesOf(apps: Apps): Record<string, string> {
  const textOf = (names: readonly string[]): string => names.map((name) => `---\n${asYaml(configMap(name))}`).join('');
  return Object.fromEntries([...apps].map(([app, names]) => [`apps/${app}/objects.yaml`, textOf(names)]));
}

/** Stores the objects as Flux would have left them. Its own sync of so many would take far longer. */
async function plant({ cluster }: Install, apps: Apps): Promise<void> {
  const api = connectTo(cluster, 'lab');
  const ownedBy = (name: string): object => ({
    'kustomize.toolkit.fluxcd.io/name': name,
    'kustomize.toolkit.fluxcd.io/namespace': 'flux-system',
  });
  const writes = [...apps].flatMap(([app, names]) => [
    ...names.map((name) => () => api.post('/api/v1/namespaces/default/configmaps', configMap(name, ownedBy(app)))),
    async (): Promise<Manifest> => {
      const { metadata, ...rest } = child(app, `./apps/${app}`);
      const made = await api.applyAs('lab', { ...rest, metadata: { ...metadata, labels: ownedBy('flux-system') } });
      const entries = names.map((name) => ({ id: `default_${name}__ConfigMap`, v: 'v1' }));
      return api.patch(`${await api.pathOf(made)}/status`, { status: { inventory: { entries } } });
    },
  ]);
  const work = async (): Promise<void> => {
    for (let write = writes.pop(); write; write = writes.pop()) await write();
  };
  await Promise.all(Array.from({ length: 16 }, work)).finally(api.close);
}
