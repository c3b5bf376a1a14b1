import { once } from 'node:events';
import { mkdtemp, readdir, readFile, writeFile } from 'node:fs/promises';
import { request } from 'node:https';
import { dirname, join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import type { Cluster, LabHost } from '../lab/lab.js';
import { outputOf, type RunResult } from '../lab/processes.js';
import { pathWith } from '../lab/programs.js';
import { type ProxyServer, startProxy } from '../lab/proxy.js';
import { gitEnvironment, openRepository, type Repository } from '../lab/repository.js';
import { createSshClient } from '../lab/ssh-client.js';
import { createSshKey } from '../lab/ssh-keys.js';
import { twoControllers } from '../support/components.js';
import { patched, secretData, setting, workload } from '../support/flux.js';
import { fluxModule } from '../support/hcl.js';
import { markersIn, recordingPath, textUnder } from '../support/leaks.js';
import { runCli } from '../support/product.js';
import { type ReleaseServer, startReleaseServer } from '../support/release-server.js';
import { useSigningKeys } from '../support/signing-keys.js';
import { story } from '../support/story.js';
import { useScene } from './scene.js';

const scene = useScene();
const keys = useSigningKeys();
const version = 'v2.8.3';
const components = twoControllers;
/** A patch brings kustomize in. */
const override = patched(setting('Kustomization', '/spec/timeout', '3m'));
const markers: Record<string, string> = { 'any private key': 'PRIVATE KEY-----' };

let cluster: Cluster;
let proxy: ProxyServer;
let releases: ReleaseServer;
let programs: Awaited<ReturnType<typeof recordingPath>>;
let temporary: string;

beforeAll(async () => {
  const { lab } = scene;
  [cluster, proxy, releases] = await Promise.all([lab.cluster(), startProxy(), startReleaseServer()]);
  await releases.add(version);
  const realPath = (await createSshClient(lab.dir)).onPath(await pathWith(['kustomize']));
  programs = await recordingPath(lab.dir, realPath, ['node', 'git', 'ssh', 'ssh-add', 'kustomize']);
  temporary = await mkdtemp(join(lab.dir, 'tmp-'));
});
afterAll(() => Promise.all([proxy.stop(), releases.stop()]));

/** The marker is the part that no escaping changes. The rest needs escaping in a URL, a shell or JSON. */
function plant(name: string) {
  markers[name] = `planted${name.replace(/\W/g, '')}secret`;
  return `p@ "/${markers[name]}+$`;
}

/** The marker is a line from near the end, past the public half. */
function plantKey(name: string, text: string) {
  markers[name] = text.split('\n').findLast((line) => /^[\w+/]{60,}$/.test(line)) ?? expect.unreachable('No key');
  return text;
}

const withLogin = (url: string, password: string) => url.replace('://', `://user:${encodeURIComponent(password)}@`);
const leaksIn = (text: string) => markersIn(text, markers);
const printed = ({ stdout, stderr }: RunResult) => stdout + stderr;

async function file(content: string) {
  const path = join(await mkdtemp(join(scene.lab.dir, 'file-')), 'content');
  await writeFile(path, content);
  return path;
}

async function allowKey({ apiUrl, ca, token }: LabHost, repository: string, key: string) {
  const options = { method: 'POST', ca, agent: false, headers: { authorization: `Bearer ${token}` } };
  const sent = request(`${apiUrl}/repos/${repository}/keys`, options).end(JSON.stringify({ title: 'CI', key }));
  const [reply] = await once(sent, 'response');
  expect(reply.resume().statusCode).toBe(201);
}

async function expectNoTrace(repository: Repository, cache: string) {
  const objects = await repository.git('cat-file', '--batch-all-objects', '--batch');
  expect(objects).toMatch(/^gpgsig /m);
  const places = { arguments: await programs.calls(), objects, cache: await textUnder(cache) };
  for (const [place, text] of Object.entries(places)) expect(leaksIn(text), place).toEqual([]);
  expect(await readdir(temporary)).toEqual([]);
}

/** The secrets that arrived where they belong, so that the search has had something to find. */
async function delivered(...requests: unknown[]) {
  const secrets = await cluster.list('/api/v1/namespaces/flux-system/secrets');
  return leaksIn(JSON.stringify([secrets, proxy.requests, releases.requests, requests]));
}

test('the search finds a leak in any spelling, in arguments and in files', async () => {
  const secret = plant('sample');
  const base64 = (text: string) => Buffer.from(text).toString('base64');
  const encoded = ['', 'a:', 'git:'].flatMap((user) => [base64(user + secret), base64(`${user}${secret}\n`)]);
  for (const text of [JSON.stringify(secret), encodeURIComponent(secret), ...encoded]) {
    expect(leaksIn(`before ${text} after`), text).toEqual(['sample']);
  }
  const own = await recordingPath(scene.lab.dir, process.env.PATH ?? '', ['git']);
  await outputOf('git', ['-c', `test.value=${secret}`, 'version'], { env: { PATH: own.path } });
  expect(leaksIn(await own.calls())).toEqual(['sample']);
  expect(leaksIn(await textUnder(dirname(await file(secret))))).toEqual(['sample']);
});

const step = story('no planted secret leaks');

step('Terraform, traced from plan to destroy, keeps only the secrets of resource attributes', async () => {
  const { server, lab } = scene;
  const pusher = { username: 'git', password: plant('Git password') };
  const reader = { username: 'reader', password: plant("cluster's Git password") };
  Object.assign(server, { login: pusher, readOnlyLogin: reader });
  const site = await scene.site({ cluster });
  const passphrase = plant('GPG passphrase');
  const git = {
    url: site.repository.url,
    http: { ...pusher, certificate_authority: server.ca },
    cluster: { http: reader },
    gpg_key_ring: plantKey('GPG key', await (await keys.gpgKey({ passphrase })).armoured()),
    gpg_passphrase: passphrase,
  };
  markers['plugin output'] = cluster.token;
  const credential = { apiVersion: 'client.authentication.k8s.io/v1', status: { token: cluster.token } };
  const plugin = await file(`[ -n "$PLUGIN_KEY" ] && echo '${JSON.stringify(credential)}'`);
  const proxyUrl = withLogin(proxy.url, plant('proxy password'));
  const endpoint = { host: cluster.url, cluster_ca_certificate: cluster.ca };
  const pluginEnv = { PLUGIN_KEY: plant('plugin variable') };
  const exec = { api_version: credential.apiVersion, command: '/bin/sh', args: [plugin], env: pluginEnv };
  const resource = {
    path: 'clusters/prod',
    version,
    components,
    keep_namespace: true,
    kustomization_override: override,
    image_pull_secret: 'registry',
    registry_credentials_wo: `user:${plant('registry password')}`,
    secrets_wo: { sops: { key: plant('extra Secret') } },
  };
  const configure = (changes = {}) =>
    site.write(
      fluxModule({ kubernetes: { ...endpoint, proxy_url: proxyUrl, exec }, git }, { ...resource, ...changes }),
    );
  const mirror = withLogin(releases.url, plant('mirror password'));
  const cache = await mkdtemp(join(lab.dir, 'cache-'));
  const env = {
    TF_LOG: 'trace',
    PATH: programs.path,
    TMPDIR: temporary,
    HTTPS_PROXY: proxyUrl,
    FLUXSTRAP_RELEASE_MIRROR: mirror,
    FLUXSTRAP_CACHE_DIR: cache,
  };
  const run = async (status: number, ...args: string[]) => {
    const result = await site.run(args, { env });
    expect(result.status, result.stdout + result.stderr.replace(/^\d{4}-.*\n/gm, '').slice(-3000)).toBe(status);
    expect(result.stderr).toContain('[TRACE]');
    const state = await readFile(join(site.dir, 'terraform.tfstate'), 'utf8').catch(() => '');
    return { output: leaksIn(printed(result)), state: leaksIn(state) };
  };
  const none = { output: [], state: [] };

  await configure();
  expect(await run(0, 'plan')).toEqual(none);
  expect(await run(0, 'apply', '-auto-approve')).toEqual(none);
  expect(await delivered(server.requests)).toEqual([
    'Git password',
    "cluster's Git password",
    'extra Secret',
    'mirror password',
    'proxy password',
    'registry password',
  ]);
  expect(await run(0, 'refresh')).toEqual(none);

  await site.repository.setHook('pre-receive', 'echo "Not today" >&2; exit 1');
  await configure({ interval: '2m' });
  expect(await run(1, 'apply', '-auto-approve')).toEqual(none);
  await site.repository.setHook('pre-receive', null);

  const { cert, key } = cluster.clientCertificate('operator', ['system:masters']);
  const inline = { client_certificate: cert, client_key: plantKey('client key', key), token: plant('token') };
  await configure({
    kubernetes: { ...endpoint, ...inline },
    registry_credentials: resource.registry_credentials_wo,
    registry_credentials_wo: undefined,
  });
  const state = ['any private key', 'client key', 'registry password', 'token'];
  expect(await run(0, 'apply', '-auto-approve')).toEqual({ output: [], state });
  expect(await run(0, 'destroy', '-auto-approve')).toEqual(none);

  expect(await programs.calls()).toMatch(/^git .*\bpush\b/m);
  await expectNoTrace(site.repository, cache);
});

step('the CLI, at its most verbose, shows no secret', async () => {
  const { lab } = scene;
  const host = await lab.github();
  const repository = await host.createRepository('fleet', { files: { 'clusters/prod/shop.yaml': workload() } });
  const [sshPassphrase, signingPassphrase] = [plant('SSH passphrase'), plant('signing passphrase')];
  const sshKey = await createSshKey(lab.dir, 'ed25519', sshPassphrase);
  const signingKey = await createSshKey(lab.dir, 'ecdsa', signingPassphrase);
  await allowKey(host, repository.name, sshKey.publicLine);
  const { cert, key } = cluster.clientCertificate('operator', ['system:masters']);
  const user = { token: plant('token'), 'client-certificate': await file(cert) };
  const server = {
    server: cluster.url,
    'certificate-authority': await file(cluster.ca),
    'proxy-url': withLogin(proxy.url, plant('proxy password')),
  };
  const kubeconfig = {
    'current-context': 'lab',
    contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab' } }],
    clusters: [{ name: 'lab', cluster: server }],
    users: [{ name: 'lab', user: { ...user, 'client-key-data': btoa(plantKey('client key', key)) } }],
  };
  const [ca, home] = [await file(host.ca), await mkdtemp(join(lab.dir, 'home-'))];
  const flags = {
    url: repository.sshUrl,
    path: 'clusters/prod',
    kubeconfig: await file(JSON.stringify(kubeconfig)),
    'private-key-file': await file(plantKey('SSH key', sshKey.text)),
    password: sshPassphrase,
    'ssh-signing-key-file': await file(plantKey('signing key', signingKey.text)),
    'ssh-signing-password': signingPassphrase,
    'host-type': 'github',
    'host-api-url': host.apiUrl,
    'host-token': host.token,
    'ca-file': ca,
    'deploy-key': 'read-only',
    version,
    components,
    'release-mirror': withLogin(releases.url, plant('mirror password')),
    'kustomization-override': await file(override),
    'image-pull-secret': 'registry',
    'registry-creds': `user:${plant('registry password')}`,
    'secret-file': `sops/key=${await file(plant('extra Secret'))}`,
  };
  markers['host token'] = host.token;
  const bootstrap = (changes = {}) => {
    const args = Object.entries({ ...flags, ...changes }).map(([name, value]) => `--${name}=${value}`);
    const env = { PATH: programs.path, TMPDIR: temporary, HOME: home };
    return runCli(lab, ['bootstrap', 'git', '--verbose', '--silent', ...args], { env });
  };

  const absent = await bootstrap({ version: 'v2.8.99' });
  expect(absent).toMatchObject({ status: 1, stderr: expect.stringContaining('was not found at') });
  const installed = await bootstrap();
  expect(installed.status, installed.stderr).toBe(0);
  plantKey('generated key', (await secretData(cluster)).identity ?? '');
  expect(await delivered(host.requests)).toEqual(expect.arrayContaining(['generated key', 'host token']));
  const refused = await bootstrap({ 'host-token': plant('wrong host token') });
  expect(refused).toMatchObject({ status: 1, stderr: expect.stringContaining('401') });
  for (const run of [absent, installed, refused]) expect(leaksIn(printed(run))).toEqual([]);

  expect(await programs.calls()).toMatch(/^ssh .*git-receive-pack/m);
  const clone = join(lab.dir, 'clone.git');
  const env = { ...gitEnvironment(), GIT_SSL_CAINFO: ca };
  await outputOf('git', ['clone', '--mirror', withLogin(repository.url, host.token), clone], { env });
  await expectNoTrace(openRepository(clone, repository.url), home);
});

step("dry runs and the doctor show neither an App's key, its token nor a bearer token", async () => {
  const { lab } = scene;
  const [host, bearerToken] = [await lab.github(), plant('bearer token')];
  const server = await lab.gitServer({ tls: true, login: { bearerToken } });
  const app = host.createApp();
  const asApp = {
    url: (await host.createRepository('second')).url,
    'ca-file': await file(host.ca),
    'host-api-url': host.apiUrl,
    'github-app-id': app.appId,
    'github-app-private-key-file': await file(plantKey('App key', app.privateKey)),
  };
  const asBearer = {
    url: (await server.createRepository('fleet')).url,
    'ca-file': await file(server.ca),
    'with-bearer-token': true,
    password: bearerToken,
  };
  const logins = [asApp, asBearer, { ...asBearer, password: plant('wrong bearer token') }];
  const runs = [];
  for (const login of logins) {
    const flags = { ...login, kubeconfig: cluster.kubeconfig, namespace: 'second', components };
    const args = Object.entries(flags).map(([name, value]) => `--${name}=${value}`);
    for (const command of [['doctor'], ['bootstrap', 'git', '--dry-run']]) {
      runs.push(await runCli(lab, [...command, '--verbose', ...args], { env: { PATH: programs.path } }));
    }
  }
  expect(
    runs.map(({ status }) => status),
    runs.map(printed).join('\n'),
  ).toEqual([0, 0, 0, 0, 1, 1]);

  const sent = host.requests
    .map(({ headers }) => headers.authorization ?? '')
    .find((value) => value.startsWith('Basic '));
  markers['App token'] = atob(sent?.slice('Basic '.length) ?? '').split(':')[1] ?? expect.unreachable('No token');
  expect(leaksIn(JSON.stringify([host.requests, server.requests]))).toEqual([
    'App token',
    'bearer token',
    'wrong bearer token',
  ]);
  expect(leaksIn(runs.map(printed).join('\n') + (await programs.calls()))).toEqual([]);
});
