import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, mkdir, readdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { projectRoot } from '../../scripts/files.js';
import { hostPlatform } from '../../scripts/release/platforms.js';
import { version } from '../../src/support/version.js';
import type { Cluster } from '../lab/lab.js';
import { eventually } from '../lab/lab.js';
import { outputOf, startProgram } from '../lab/processes.js';
import { startProxy } from '../lab/proxy.js';
import { createSshClient } from '../lab/ssh-client.js';
import { createSshKey } from '../lab/ssh-keys.js';
import { twoControllers } from '../support/components.js';
import { containerOf, expectUninstalled, patched, paths, setting, workload } from '../support/flux.js';
import { fluxModule } from '../support/hcl.js';
import { useSigningKeys } from '../support/signing-keys.js';
import { useScene } from './scene.js';

const scene = useScene({ hasRealRelease: true });
const keys = useSigningKeys();
const platform = hostPlatform().name;
const providerZip = `terraform-provider-flux_${version}_${platform}.zip`;
const at = (...path: string[]) => join(scene.lab.dir, ...path);
const release = (args: string[], env: NodeJS.ProcessEnv) =>
  startProgram(process.execPath, ['--import=tsx', 'scripts/release/main.ts', ...args], { cwd: projectRoot, env })
    .finished;
let cluster: Cluster;
let bareEnv: NodeJS.ProcessEnv;

beforeAll(async () => {
  const { fingerprint } = await keys.gpgKey({ algorithm: 'rsa2048', passphrase: 'release' });
  const env = { ...process.env, GNUPGHOME: keys.home(), GPG_PASSPHRASE: 'release' };
  const { status, stderr } = await release(
    [`--platform=${platform}`, `--key=${fingerprint}`, `--out=${at('out')}`],
    env,
  );
  expect(status, stderr).toBe(0);
  for (const registry of ['registry.terraform.io', 'registry.opentofu.org']) {
    await cp(at('out/provider', providerZip), at('zips', registry, 'fluxstrap/flux', providerZip));
  }
  // No node, kustomize or kubectl.
  await mkdir(at('bin'));
  for (const name of ['git', 'ssh', 'sh']) {
    await symlink(execFileSync('sh', ['-c', `command -v ${name}`], { encoding: 'utf8' }).trim(), at('bin', name));
  }
  const client = await createSshClient(scene.lab.dir);
  bareEnv = { PATH: `${client.onPath().split(':')[0]}:${at('bin')}` };
  cluster = await scene.lab.cluster();
}, 600_000);

test('the release is laid out as the registries want it, and signed', async () => {
  const [cwd, stem] = [at('out/provider'), `terraform-provider-flux_${version}`];
  const listed = [providerZip, `${stem}_manifest.json`];
  expect((await readdir(cwd)).sort()).toEqual([`${stem}_SHA256SUMS`, `${stem}_SHA256SUMS.sig`, ...listed]);
  expect(await outputOf('sha256sum', ['--check', `${stem}_SHA256SUMS`], { cwd })).toBe(
    listed.map((name) => `${name}: OK\n`).join(''),
  );
  const env = { ...process.env, GNUPGHOME: keys.home() };
  await outputOf('gpg', ['--verify', `${stem}_SHA256SUMS.sig`, `${stem}_SHA256SUMS`], { cwd, env });
  expect(JSON.parse(await readFile(join(cwd, `${stem}_manifest.json`), 'utf8'))).toEqual({
    version: 1,
    metadata: { protocol_versions: ['6.0'] },
  });
});

test('a platform whose kustomize cannot be had fails by name', async () => {
  const env = { ...bareEnv, XDG_CACHE_HOME: at('empty') };
  const run = await release(['--platform=darwin_arm64', `--out=${at('none')}`], env);
  expect(run).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/kustomize .* cannot be had for darwin_arm64/),
  });
  expect(existsSync(at('none'))).toBe(false);
});

test.each(['terraform', 'tofu'] as const)('%s runs the zip with an override, SSH and signing', async (cli) => {
  const { lab } = scene;
  const [server, key, proxy] = await Promise.all([
    lab.sshServer(),
    createSshKey(lab.dir, 'ed25519', 'open'),
    startProxy(),
  ]);
  onTestFinished(proxy.stop);
  await server.authorize(key.publicLine);
  const repository = await server.createRepository(cli, { files: { 'clusters/prod/shop.yaml': workload(cli) } });
  const signer = cli === 'tofu' ? await keys.sshKey(['-t', 'ecdsa']) : await keys.gpgKey();
  const signing = 'text' in signer ? { ssh_signing_key: signer.text } : { gpg_key_ring: await signer.armoured() };
  // The executable has its own TLS and HTTP, so the less common ways to a cluster are tried here too.
  const identity = cluster.clientCertificate('operator', ['system:masters']);
  const kubernetes = {
    host: cluster.url,
    cluster_ca_certificate: cluster.ca,
    client_certificate: identity.cert,
    client_key: identity.key,
    proxy_url: cli === 'tofu' ? proxy.url : undefined,
  };
  const git = { url: repository.url, ssh: { username: 'git', private_key: key.text, password: 'open' }, ...signing };
  const argument = setting('Deployment', '/spec/template/spec/containers/0/args/-', '--concurrent=9');
  const components = twoControllers;
  const workspace = await lab.workspace({ cli, mirror: at('zips') });
  await workspace.write(
    fluxModule({ kubernetes, git }, { path: 'clusters/prod', components, kustomization_override: patched(argument) }),
  );
  await workspace.write('preload = ["./preload.js"]\n', 'bunfig.toml');
  await workspace.write('process.exit(3);\n', 'preload.js');
  await workspace.write('KUBE_TOKEN=wrong\nKUBE_TLS_SERVER_NAME=wrong\n', '.env');

  await workspace.init({ env: bareEnv });
  await workspace.apply({ env: bareEnv });
  expect((await containerOf(cluster, 'source-controller')).args).toContain('--concurrent=9');
  expect(await cluster.get(paths.workload(cli))).toBeDefined();
  expect(await keys.signerOf(repository)).toBe(signer.fingerprint);
  expect(proxy.requests.length > 0).toBe(cli === 'tofu');

  await workspace.destroy({ env: bareEnv });
  await expectUninstalled(cluster);
  expect(await repository.read('clusters/prod/flux-system/gotk-sync.yaml')).toBeUndefined();
});

test("the CLI's zip installs the same provider as the provider's zip holds", async () => {
  await outputOf('unzip', ['-q', at('out/cli', `fluxstrap_${version}_${platform}.zip`), '-d', at('cli')]);
  const fluxstrap = (...args: string[]) => outputOf(at('cli/fluxstrap'), args, { env: bareEnv });
  expect(await fluxstrap('--version')).toBe(`fluxstrap ${version}\n`);
  expect(await readFile(at('cli/LICENSE.kustomize'), 'utf8')).toContain('Apache License');
  expect(await readFile(at('cli/LICENSE.fluxstrap'), 'utf8')).toMatch(/^openpgp .*LGPL.*^Bun /ms);
  await fluxstrap('provider', 'install', '--dir', at('unpacked'));

  const checksumFrom = async (mirror: string) => {
    const workspace = await scene.lab.workspace({ mirror });
    await workspace.write(fluxModule({}, {}));
    await workspace.init({ env: bareEnv });
    return /h1:\S+/.exec(await readFile(join(workspace.dir, '.terraform.lock.hcl'), 'utf8'))?.[0] ?? mirror;
  };
  expect(await checksumFrom(at('unpacked'))).toBe(await checksumFrom(at('zips')));
});

test("an error's JSON holds no position in the executable's own code", async () => {
  const run = startProgram(at('cli/fluxstrap'), ['fleet', 'plan', 'fleet.yaml', '--json', '--nope'], { env: bareEnv });
  expect(JSON.parse((await run.finished).stdout).errors).toMatchObject([{ file: null, line: null, column: null }]);
});

test('SIGKILL leaves no scratch folder behind', async () => {
  const repository = await scene.repository();
  const stalled = new Promise<void>((resolve) => {
    onTestFinished(
      scene.server.intercept(() => {
        resolve();
        return 'stall';
      }),
    );
  });
  await Promise.all([mkdir(at('tmp')), writeFile(at('ca.pem'), scene.server.ca)]);
  const flags = [`--url=${repository.url}`, `--ca-file=${at('ca.pem')}`, `--kubeconfig=${cluster.kubeconfig}`];
  const env = { ...bareEnv, TMPDIR: at('tmp'), GIT_PASSWORD: 'unused' };
  const run = startProgram(at('cli/fluxstrap'), ['bootstrap', 'git', '--token-auth', ...flags], { env });
  await stalled;
  expect(await readdir(at('tmp'))).toHaveLength(1);
  await run.kill();
  await eventually(async () => expect(await readdir(at('tmp'))).toEqual([]), { timeout: 20_000 });
});
