import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { cp, mkdir, readdir, readFile, rm, stat, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { projectRoot } from '../../scripts/files.js';
import { hostPlatform } from '../../scripts/release/platforms.js';
import { version } from '../../src/support/version.js';
import { createBareRoot } from '../lab/bare-root.js';
import type { Cluster, Repository } from '../lab/lab.js';
import { eventually } from '../lab/lab.js';
import { outputOf, startProgram } from '../lab/processes.js';
import { program } from '../lab/programs.js';
import { startProviderRegistry } from '../lab/provider-registry.js';
import { startProxy } from '../lab/proxy.js';
import { createSshClient } from '../lab/ssh-client.js';
import { createSshKey } from '../lab/ssh-keys.js';
import { twoControllers } from '../support/components.js';
import { containerOf, expectUninstalled, login, patched, paths, setting, workload } from '../support/flux.js';
import { fluxModule } from '../support/hcl.js';
import { useSigningKeys } from '../support/signing-keys.js';
import { oneLine, useScene } from './scene.js';

type GpgKey = Awaited<ReturnType<typeof keys.gpgKey>>;

const scene = useScene({ hasRealRelease: true });
const keys = useSigningKeys();
const platform = hostPlatform().name;
const providerZip = `terraform-provider-flux_${version}_${platform}.zip`;
const cliZip = `fluxstrap_${version}_${platform}.zip`;
const at = (...path: string[]) => join(scene.lab.dir, ...path);
const release = (args: string[], env: NodeJS.ProcessEnv) =>
  startProgram(process.execPath, ['--import=tsx', 'scripts/release/main.ts', ...args], { cwd: projectRoot, env })
    .finished;
let cluster: Cluster;
let bareEnv: NodeJS.ProcessEnv;
let releaseKey: GpgKey;

beforeAll(async () => {
  releaseKey = await keys.gpgKey({ algorithm: 'rsa2048', passphrase: 'release' });
  const env = { ...process.env, GNUPGHOME: keys.home(), GPG_PASSPHRASE: 'release' };
  const { status, stderr } = await release(
    [`--platform=${platform}`, `--key=${releaseKey.fingerprint}`, `--out=${at('out')}`],
    env,
  );
  expect(status, stderr).toBe(0);
  for (const registry of ['registry.terraform.io', 'registry.opentofu.org']) {
    await cp(at('out/provider', providerZip), at('zips', registry, 'fluxstrap/flux', providerZip));
  }
  await outputOf('unzip', ['-q', at('out/cli', cliZip), '-d', at('cli')]);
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

/** A module that takes the provider from a registry, which serves the release and names `key` as its signer. */
async function registryUser(cli: 'terraform' | 'tofu', key: GpgKey) {
  const publicKey = await readFile(await key.save('--armor', '--export'), 'utf8');
  const registry = await startProviderRegistry(at('out/provider'), publicKey);
  onTestFinished(registry.stop);
  const env = { SSL_CERT_FILE: await keys.file(registry.ca) };
  const workspace = await scene.lab.workspace({ cli, mirror: registry, env });
  await workspace.write(fluxModule({}, {}, `${registry.host}/fluxstrap/flux`));
  return workspace;
}

test.each(['terraform', 'tofu'] as const)('%s installs the release from a registry, and verifies it', async (cli) => {
  const workspace = await registryUser(cli, releaseKey);
  expect(await workspace.init()).toMatch(new RegExp(`signed, key ID \\S*${releaseKey.fingerprint.slice(-16)}`));
  const [checksum] = (await outputOf('sha256sum', [at('out/provider', providerZip)])).split(' ');
  expect(await readFile(join(workspace.dir, '.terraform.lock.hcl'), 'utf8')).toContain(`zh:${checksum}`);
  expect((await workspace.run(['providers', 'schema', '-json'])).stdout).toContain('"flux_bootstrap_git"');

  const misled = await registryUser(cli, await keys.gpgKey({ algorithm: 'rsa2048' }));
  await expect(misled.init()).rejects.toThrow(/unknown\s+issuer|not\s+signed\s+with\s+a\s+valid/);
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

test('the zip is at most 70 MB', async () => {
  expect((await stat(at('out/provider', providerZip))).size).toBeLessThanOrEqual(70e6);
});

/** A runner without glibc, whose working folder is read-only, and whose plugin cache is a link to a path with a space. */
async function runner(cli: 'terraform' | 'tofu', module: string, env: NodeJS.ProcessEnv = {}) {
  const root = await createBareRoot(scene.lab.dir);
  await root.transplant(await program(cli), `/bin/${cli}`);
  await cp(at('zips'), join(root.dir, 'zips'), { recursive: true });
  await mkdir(join(root.dir, 'tmp/plugin cache'));
  await symlink('/tmp/plugin cache', join(root.dir, 'cache'));
  const files = {
    '/etc/hosts': '127.0.0.1 cluster.test\n',
    '/etc/settings.tfrc': 'provider_installation {\n  filesystem_mirror {\n    path = "/zips"\n  }\n}\n',
    '/module/main.tf': `${module}terraform {\n  backend "local" {\n    path = "/tmp/state"\n  }\n}\n`,
    // Bun would act on these by default.
    '/module/bunfig.toml': 'preload = ["./preload.js"]\n',
    '/module/preload.js': 'process.exit(3);\n',
    '/module/.env': 'KUBE_TOKEN=wrong\nKUBE_TLS_SERVER_NAME=wrong\n',
  };
  for (const [path, content] of Object.entries(files)) await root.write(path, content);
  const settings = {
    TF_CLI_CONFIG_FILE: '/etc/settings.tfrc',
    TF_PLUGIN_CACHE_DIR: '/cache',
    TF_DATA_DIR: '/tmp/data dir',
  };
  const run = (args: string[], cwd = '/module') =>
    root.run([cli, ...args, '-no-color'], { cwd, env: { ...settings, CHECKPOINT_DISABLE: '1', ...env } });
  const succeed = async (args: string[], cwd?: string) => {
    const { status, stdout, stderr } = await run(args, cwd);
    expect(status, stderr + stdout.slice(-2000)).toBe(0);
  };
  // The lock file, which a team commits, is written in a copy.
  await cp(join(root.dir, 'module'), join(root.dir, 'tmp/module'), { recursive: true });
  await succeed(['init'], '/tmp/module');
  await cp(join(root.dir, 'tmp/module'), join(root.dir, 'module'), { recursive: true });
  return { root, run, succeed };
}

const argument = setting('Deployment', '/spec/template/spec/containers/0/args/-', '--concurrent=9');
const resource = { path: 'clusters/prod', components: twoControllers, kustomization_override: patched(argument) };

async function applyAndDestroy(
  { succeed }: Awaited<ReturnType<typeof runner>>,
  repository: Repository,
  name: string,
  signer: string,
) {
  await succeed(['apply', '-auto-approve']);
  expect((await containerOf(cluster, 'source-controller')).args).toContain('--concurrent=9');
  expect(await cluster.get(paths.workload(name))).toBeDefined();
  expect(await keys.signerOf(repository)).toBe(signer);
  await succeed(['destroy', '-auto-approve']);
  await expectUninstalled(cluster);
  expect(await repository.read('clusters/prod/flux-system/gotk-sync.yaml')).toBeUndefined();
}

// The executable has its own TLS and HTTP, so the less common ways to a cluster are tried here too.
test('without glibc, terraform runs the zip over SSH, with a patch, a host name, a proxy and a client certificate', async () => {
  const { lab } = scene;
  const [server, key, proxy] = await Promise.all([
    lab.sshServer(),
    createSshKey(lab.dir, 'ed25519', 'open'),
    startProxy(),
  ]);
  onTestFinished(proxy.stop);
  await server.authorize(key.publicLine);
  const repository = await server.createRepository('fleet', { files: { 'clusters/prod/shop.yaml': workload('ssh') } });
  const signer = await keys.gpgKey();
  const identity = cluster.clientCertificate('operator', ['system:masters']);
  const kubernetes = {
    host: cluster.url,
    cluster_ca_certificate: cluster.ca,
    client_certificate: identity.cert,
    client_key: identity.key,
    proxy_url: proxy.url.replace('127.0.0.1', 'cluster.test'),
  };
  const ssh = { username: 'git', private_key: key.text, password: 'open' };
  const git = { url: repository.url, ssh, gpg_key_ring: await signer.armoured() };
  const terraform = await runner('terraform', fluxModule({ kubernetes, git }, resource));
  await applyAndDestroy(terraform, repository, 'ssh', signer.fingerprint);
  expect(proxy.requests).not.toEqual([]);

  for (const [name, packaged] of Object.entries({ ssh: 'openssh-client', git: 'git' })) {
    await rm(join(terraform.root.dir, 'bin', name));
    const { status, stderr } = await terraform.run(['plan']);
    expect([status, oneLine(stderr)]).toEqual([
      1,
      expect.stringMatching(`program ${name} was not found.*package ${packaged}`),
    ]);
  }
});

test('without glibc, tofu runs the zip over HTTPS, as a pod with its service account', async () => {
  const repository = await scene.repository({ 'clusters/prod/shop.yaml': workload('https') });
  const signer = await keys.sshKey(['-t', 'ecdsa']);
  const git = {
    url: repository.url,
    http: { ...login, certificate_authority: scene.server.ca },
    ssh_signing_key: signer.text,
  };
  const { hostname, port } = new URL(cluster.url);
  const pod = { KUBERNETES_SERVICE_HOST: hostname, KUBERNETES_SERVICE_PORT: port };
  const tofu = await runner('tofu', fluxModule({ kubernetes: {}, git }, resource), pod);
  await cluster.kubectl('create', 'serviceaccount', 'runner');
  await cluster.kubectl(
    'create',
    'clusterrolebinding',
    'runner',
    '--clusterrole=cluster-admin',
    '--serviceaccount=default:runner',
  );
  const account = '/var/run/secrets/kubernetes.io/serviceaccount';
  await tofu.root.write(`${account}/token`, await cluster.kubectl('create', 'token', 'runner'));
  await tofu.root.write(`${account}/ca.crt`, cluster.ca);
  await applyAndDestroy(tofu, repository, 'https', signer.fingerprint);
  expect((await cluster.writes()).map(({ user }) => user)).toContain('system:serviceaccount:default:runner');
});

test("the CLI starts through a link, from an odd path, on musl with an imitation of glibc's loader", async () => {
  const root = await createBareRoot(scene.lab.dir);
  await outputOf('unzip', ['-q', at('out/cli', cliZip), '-d', join(root.dir, 'a b:c')]);
  await symlink('../a b:c/fluxstrap', join(root.dir, 'bin/fluxstrap'));
  await root.transplant('/usr/bin/readlink', '/bin/readlink');
  const loaders = [
    '/lib64/ld-linux-x86-64.so.2',
    '/lib/ld-linux-aarch64.so.1',
    '/lib/ld-musl-x86_64.so.1',
    '/lib/ld-musl-aarch64.so.1',
  ];
  for (const path of [...loaders, '/etc/ld.so.cache']) await root.write(path, '');
  expect(await root.run(['fluxstrap', '--version'])).toMatchObject({ stdout: `fluxstrap ${version}\n` });
  // The root can show the difference: the program alone does not start in it.
  expect(await root.run(['/a b:c/fluxstrap-runtime/fluxstrap', 'fluxstrap', '--version'])).toMatchObject({
    status: 1,
    stdout: '',
  });

  await cp(join(root.dir, 'a b:c/fluxstrap'), join(root.dir, 'alone'));
  expect(await root.run(['/alone'])).toMatchObject({
    status: 1,
    stderr: expect.stringContaining('Unpack the whole zip'),
  });
});

test("the CLI's zip installs the same provider as the provider's zip holds", async () => {
  const fluxstrap = (...args: string[]) => outputOf(at('cli/fluxstrap'), args, { env: bareEnv });
  expect(await fluxstrap('--version')).toBe(`fluxstrap ${version}\n`);
  expect(await readFile(at('cli/LICENSE.kustomize'), 'utf8')).toContain('Apache License');
  expect(await readFile(at('cli/LICENSE.fluxstrap'), 'utf8')).toMatch(/^openpgp .*LGPL.*^Bun /ms);
  expect(await readFile(at('cli/LICENSE.glibc'), 'utf8')).toMatch(/glibc-\S+\.src\.rpm.*LESSER GENERAL PUBLIC/s);
  const smoke = [join(projectRoot, 'scripts/smoke.sh'), at('cli/fluxstrap'), await program('terraform')];
  await outputOf('sh', smoke, { env: { PATH: process.env.PATH, HOME: at(), CHECKPOINT_DISABLE: '1' } });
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
  await eventually(async () => expect(await readdir(at('tmp'))).toEqual([]));
});
