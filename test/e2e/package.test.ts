import { existsSync } from 'node:fs';
import { cp, mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { projectRoot } from '../../scripts/files.js';
import { version } from '../../src/support/version.js';
import type { Cluster } from '../lab/lab.js';
import { outputOf } from '../lab/processes.js';
import { program } from '../lab/programs.js';
import { startProxy } from '../lab/proxy.js';
import { gitEnvironment } from '../lab/repository.js';
import { twoControllers } from '../support/components.js';
import { expectReady, login, paths, workload } from '../support/flux.js';
import { fluxModule } from '../support/hcl.js';
import { useScene } from './scene.js';

const scene = useScene({ hasRealRelease: true });
const origins = ['tarball', 'git'] as const;
const at = (...path: string[]) => join(scene.lab.dir, ...path);
const components = twoControllers;
let cluster: Cluster;

/** A build needs only what `npm ci` has fetched already. */
const npm = (cwd: string, ...args: string[]) =>
  outputOf('npm', [...args, '--no-audit', '--no-fund'], {
    cwd,
    env: { ...process.env, npm_config_prefer_offline: 'true' },
  });
const fluxstrap = (origin: string, args: string[], { cwd = at(origin), env = {} } = {}) =>
  outputOf(at(origin, 'node_modules/.bin/fluxstrap'), args, {
    cwd,
    env: { PATH: process.env.PATH, HOME: cwd, ...env },
  });

/** Of the files as they are now, committed or not. */
async function copyOfCheckout() {
  const listed = await outputOf('git', ['ls-files', '-z', '--cached', '--others', '--exclude-standard'], {
    cwd: projectRoot,
  });
  for (const path of listed.split('\0').filter((each) => each && existsSync(join(projectRoot, each)))) {
    await cp(join(projectRoot, path), at('source', path));
  }
  for (const args of [
    ['init'],
    ['add', '.'],
    ['-c', 'user.name=Lab', '-c', 'user.email=lab@example.com', 'commit', '-m.'],
  ]) {
    await outputOf('git', args, { cwd: at('source'), env: gitEnvironment() });
  }
  return `git+file://${at('source')}`;
}

beforeAll(async () => {
  await npm(projectRoot, 'pack', '--ignore-scripts', `--pack-destination=${scene.lab.dir}`);
  const specs = { tarball: at(`fluxstrap-${version}.tgz`), git: await copyOfCheckout() };
  for (const origin of origins) {
    await mkdir(at(origin));
    await writeFile(at(origin, 'package.json'), '{ "type": "module" }');
    await npm(at(origin), 'install', specs[origin]);
  }
  cluster = await scene.lab.cluster();
}, 600_000);

test.each(origins)('from a %s, the CLI and the typed library bootstrap a cluster', async (origin) => {
  const cwd = at(origin);
  expect((await readdir(join(cwd, 'node_modules'))).filter((name) => !name.startsWith('.'))).toEqual(['fluxstrap']);
  const { url } = await scene.repository({ 'clusters/prod/shop.yaml': workload(origin) });
  const where = { namespace: origin, path: 'clusters/prod', components, watchAllNamespaces: false };
  await writeFile(join(cwd, 'ca.pem'), scene.server.ca);
  const flags = [`--url=${url}`, '--token-auth', '-u', login.username, '--ca-file=ca.pem', '--path=clusters/prod'];
  const scope = [`--namespace=${origin}`, `--components=${components}`, '--watch-all-namespaces=false'];
  const env = { KUBECONFIG: cluster.kubeconfig, GIT_PASSWORD: login.password };
  await fluxstrap(origin, ['bootstrap', 'git', ...flags, ...scope], { env });
  await expectReady(cluster, paths.root(origin, origin));
  expect(await cluster.get(paths.workload(origin))).toBeDefined();

  const git = { url, http: { ...login, certificateAuthority: scene.server.ca } };
  const options = { ...where, git, kubernetes: { configPath: cluster.kubeconfig }, interval: '7m' };
  await writeFile(
    join(cwd, 'main.ts'),
    `import { bootstrap, type BootstrapOptions } from 'fluxstrap';
     // @ts-expect-error Types that are "any" would accept this.
     const wrong: BootstrapOptions = { git: { url: 7 } };
     const pushed: boolean = (await bootstrap(${JSON.stringify(options)})).pushed;
     console.log(pushed);`,
  );
  const tsc = join(projectRoot, 'node_modules/typescript/bin/tsc');
  await outputOf(process.execPath, [tsc, '--strict', '--module', 'nodenext', '--target', 'es2022', 'main.ts'], { cwd });
  expect(await outputOf(process.execPath, ['main.js'], { cwd, env: { PATH: process.env.PATH } })).toBe('true\n');
  expect((await cluster.get(paths.source(origin, origin)))?.spec.interval).toBe('7m0s');
});

test('both give a provider with the same checksum, so a lock file can be shared', async () => {
  const workspaces = [];
  for (const origin of origins) {
    await fluxstrap(origin, ['provider', 'install', '--dir', 'mirror']);
    const workspace = await scene.lab.workspace({ mirror: at(origin, 'mirror') });
    await workspace.write(fluxModule({}, {}));
    workspaces.push(workspace);
  }
  const [first, second] = workspaces;
  await first?.init();
  await second?.write(await readFile(join(first?.dir ?? '', '.terraform.lock.hcl'), 'utf8'), '.terraform.lock.hcl');
  expect(await second?.init({ args: ['-lockfile=readonly'] })).toContain(`fluxstrap/flux v${version}`);
});

test.each([
  ['terraform', '~> 1.8', []],
  ['tofu', '1.8.5', ['--provider-version=1.8.5']],
] as const)('under %s it stands in for fluxcd/flux %s, in that folder alone', async (cli, constraint, flags) => {
  const [cwd, home] = [at(`module-${cli}`), at(`home-${cli}`)];
  await Promise.all([mkdir(cwd), mkdir(home)]);
  const unedited = fluxModule({}, { path: 'clusters/prod' }, 'fluxcd/flux');
  await writeFile(join(cwd, 'main.tf'), unedited.replace('source =', `version = "${constraint}"\nsource =`));
  await fluxstrap('tarball', ['provider', 'install', '--source=fluxcd/flux', ...flags], { cwd, env: { HOME: home } });
  expect(await readdir(home)).toEqual([]);

  // Without settings the programs may ask a registry; this proxy would note the request and refuse it.
  const proxy = await startProxy();
  onTestFinished(proxy.stop);
  const env = { PATH: process.env.PATH, HOME: home, HTTPS_PROXY: proxy.url, CHECKPOINT_DISABLE: '1' };
  await outputOf(await program(cli), ['init'], { cwd, env });
  const schema = await outputOf(await program(cli), ['providers', 'schema', '-json'], { cwd, env });
  expect(schema).toMatch(/fluxcd\/flux".*"git_repository_name"/);
  expect(proxy.requests).toEqual([]);
});
