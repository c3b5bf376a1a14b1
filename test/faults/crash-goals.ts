import { expect } from 'vitest';
import { outputOf, type Running, startProgram } from '../lab/processes.js';
import { program } from '../lab/programs.js';
import { twoControllers } from '../support/components.js';
import { child, containerOf, expectUninstalled, login, paths, secretData, workload } from '../support/flux.js';
import { fluxModule } from '../support/hcl.js';
import { startCli } from '../support/product.js';
import { otherPath, syncPath, workloadFile } from './crash-commits.js';
import { allRoots, allSources } from './crash-settle.js';
import type { Site } from './crash-site.js';

/** A state of Git and the cluster, and the command that leads to it from any other. */
export interface Goal {
  readonly hasInstall: boolean;
  /** `syncPath` if unset. */
  readonly path?: string;
  readonly removesWorkloads?: boolean;
  /** Its command makes no commit. */
  readonly isDirect?: boolean;
  start(site: Site): Promise<Running>;
  /** What the user does once it is reached. */
  afterwards?(site: Site): Promise<void>;
  expectReached(site: Site): Promise<void>;
}

export interface Scenario {
  readonly name: string;
  readonly from: Goal;
  readonly to: Goal;
  /** Makes `from` by other means than its own command. */
  readonly prepare?: (site: Site) => Promise<void>;
  /** Other starts that serve as well. From `to`, the run goes back to `from`. */
  readonly alsoFrom?: readonly Goal[];
  /** A run makes at least so many writes. The sample chooses among them. */
  readonly writes: number;
}

const components = twoControllers;
const holdMarks = ['fluxstrap/held', 'kustomize.toolkit.fluxcd.io/reconcile'];
const timeout = 180_000;

const destroyed = (onDestroy?: string): Goal => ({
  hasInstall: false,
  removesWorkloads: onDestroy !== undefined,
  start: (site) =>
    callLibrary(site, 'destroy', {
      onDestroy,
      kubernetes: { configPath: site.front.kubeconfig },
      git: { url: site.repository.url, http: { ...login, allowInsecureHttp: true } },
      path: syncPath,
      components,
    }),
  async expectReached({ cluster }) {
    await expectUninstalled(cluster);
    const bindings = '/apis/rbac.authorization.k8s.io/v1/clusterrolebindings';
    expect(await cluster.list(`${bindings}?labelSelector=app.kubernetes.io/part-of=flux`)).toEqual([]);
    if (onDestroy)
      expect(await cluster.list(paths.workload('').slice(0, -1))).not.toContainEqual(
        expect.objectContaining({ data: { open: 'always' } }),
      );
  },
});
const [removed, tornDown] = [destroyed(), destroyed('remove-workloads')];
const [here, there] = [installed({ moveFrom: otherPath }), installed({ path: otherPath, moveFrom: syncPath })];
const older = installed({ version: 'v2.8.3' });
const current = installed({});
const renamed = installed({ source: 'fleet', root: 'everything' });

/** The same goal, by `terraform apply`. */
function withTerraform(version: string): Goal {
  return {
    ...installed({ version }),
    async start(site) {
      const workspace = await site.workspace();
      const git = { url: site.repository.url, http: { ...login, allow_insecure_http: true } };
      const resource = {
        path: syncPath,
        components,
        version,
        release_mirror: site.mirror,
        network_policy: false,
        interval: '1h',
      };
      await workspace.write(fluxModule({ kubernetes: { config_path: site.front.kubeconfig }, git }, resource));
      await workspace.init();
      return workspace.start(['apply', '-auto-approve']);
    },
  };
}

/** The same goal, by two runs that start together and are killed together. */
function racing(goal: Goal): Goal {
  return {
    ...goal,
    async start(site) {
      const [first, second] = await Promise.all([goal.start(site), goal.start(site)]);
      const finished = Promise.all([first.finished, second.finished]).then(([a, b]) => (a.status === 0 ? b : a));
      return { ...first, finished, kill: async () => void (await Promise.all([first.kill(), second.kill()])) };
    },
  };
}
const [olderByTerraform, currentByTerraform] = [withTerraform('v2.8.3'), withTerraform('v2.8.8')];
const raced = racing(renamed);

/** Too slow for the sample that CI runs. */
export const sweptOnly: readonly Scenario[] = [
  { name: 'terraform', from: olderByTerraform, alsoFrom: [currentByTerraform], to: currentByTerraform, writes: 12 },
  { name: 'race', from: racing(current), alsoFrom: [raced], to: raced, writes: 9 },
  { name: 'move', from: here, prepare: installPlainly, alsoFrom: [there], to: there, writes: 6 },
  { name: 'teardown', from: installed({}), prepare: installWithChild, to: tornDown, writes: 22 },
];

/** In this order, each can start where the one before has ended. */
export const scenarios: readonly Scenario[] = [
  { name: 'create', from: removed, to: older, writes: 17 },
  { name: 'upgrade', from: older, to: current, writes: 12 },
  { name: 'rename', from: current, alsoFrom: [renamed], to: renamed, writes: 9 },
  { name: 'destroy', from: current, alsoFrom: [older, renamed], to: removed, writes: 17 },
  {
    name: 'adopt',
    from: installed({ isEmbedded: true, logLevel: 'debug' }),
    prepare: bootstrapWithFlux,
    to: installed({ isEmbedded: true }),
    writes: 5,
  },
];

export const emptyCluster = removed;

/** In a process of its own, so that it can be killed. */
export async function callLibrary({ env }: Pick<Site, 'env'>, name: string, options: object) {
  const script = `import { ${name} } from '${new URL('../../dist/index.js', import.meta.url)}';
    await ${name}(${JSON.stringify(options)}, { timeout: ${timeout} });`;
  return startProgram(process.execPath, ['--input-type=module', '--eval', script], { env });
}

export function installed({
  version = 'v2.8.8',
  source = 'flux-system',
  root = 'flux-system',
  logLevel = 'info',
  isEmbedded = false,
  path = syncPath,
  moveFrom = '',
}): Goal {
  return {
    hasInstall: true,
    path,
    start: (site) =>
      startCli(
        site.lab,
        [
          ...sharedArguments(site, site.front.kubeconfig),
          ...[
            `--version=${version}`,
            isEmbedded ? '--embedded-manifests' : `--release-mirror=${site.mirror}`,
            `--log-level=${logLevel}`,
          ],
          ...[
            `--git-repository-name=${source}`,
            `--kustomization-name=${root}`,
            `--path=${path}`,
            `--move-from=${moveFrom}`,
          ],
        ],
        { env: site.env },
      ),
    async expectReached({ cluster, repository }) {
      const revision = `main@sha1:${await repository.head()}`;
      const [sources, roots] = await Promise.all([cluster.list(allSources), cluster.list(allRoots)]);
      expect(sources.map(({ metadata }) => metadata.name)).toEqual([source]);
      expect(roots.map(({ metadata }) => metadata.name)).toEqual([root]);
      expect(sources).toMatchObject([{ spec: { secretRef: { name: 'flux-system' } } }]);
      expect(roots).toMatchObject([
        { spec: { path: `./${path}`, sourceRef: { name: source } }, status: { lastAppliedRevision: revision } },
      ]);
      for (const { metadata, spec, status } of [...sources, ...roots]) {
        expect(spec.suspend).toBeUndefined();
        expect(Object.keys(metadata.annotations).filter((name) => holdMarks.includes(name))).toEqual([]);
        expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'Ready', status: 'True' }));
      }
      for (const name of components) {
        const { labels } = (await cluster.get(paths.deployment(name)))?.metadata ?? {};
        expect(labels).toMatchObject({
          'app.kubernetes.io/version': version,
          'kustomize.toolkit.fluxcd.io/name': root,
        });
        expect((await containerOf(cluster, name)).args).toContain(`--log-level=${logLevel}`);
      }
      expect(await secretData(cluster)).toMatchObject(login);
      expect(await cluster.get(paths.workload())).toBeDefined();
    },
  };
}

async function installPlainly(site: Site) {
  const { status, stderr } = await (await current.start(site)).finished;
  expect(status, stderr).toBe(0);
}

/** The child is in the workload's file, and syncs a folder beside the cluster's. */
async function installWithChild(site: Site) {
  await site.repository.commit({
    [workloadFile]: `${workload()}---\n${child('apps', './apps')}`,
    'apps/db.yaml': workload('db'),
  });
  await installPlainly(site);
}

/** Leaves a commit to push, a Secret to create, and the source and the controllers to change. */
async function bootstrapWithFlux(site: Site) {
  const flags = ['--log-level=debug', '--secret-name=former'];
  const args = [...sharedArguments(site, site.cluster.kubeconfig), ...flags];
  await outputOf(await program('flux'), args, { env: site.env });
  await site.cluster.delete(paths.secret());
}

function sharedArguments({ repository }: Site, kubeconfig: string) {
  return [
    ...['bootstrap', 'git', '--silent', `--url=${repository.url}`, `--path=${syncPath}`, `--kubeconfig=${kubeconfig}`],
    ...['--token-auth', `--username=${login.username}`, '--allow-insecure-http'],
    ...[`--components=${components}`, '--network-policy=false', '--interval=1h', `--timeout=${timeout / 1000}s`],
  ];
}
