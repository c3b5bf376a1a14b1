import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { inspect } from 'node:util';
import { dump } from 'js-yaml';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { resolveAccess } from '../../../src/cluster/access.js';
import type { KubernetesSpec } from '../../../src/spec/kubernetes.js';
import { runOperation } from '../../../src/support/operation.js';
import { createAuthority } from '../../lab/certificates.js';

// Resolving access sends nothing, so the addresses here are never contacted.
const { ca } = createAuthority();
let home: string;
beforeEach(async () => {
  home = await mkdtemp(join(tmpdir(), 'fluxstrap-access-'));
  vi.stubEnv('HOME', home);
});
afterEach(async () => {
  vi.unstubAllEnvs();
  await rm(home, { recursive: true });
});

async function save(name: string, content: string | Buffer) {
  await mkdir(dirname(join(home, name)), { recursive: true });
  await writeFile(join(home, name), content);
  return join(home, name);
}

const config = (name: string, user: object = { token: name }, cluster: object = {}) =>
  dump({
    clusters: [{ name, cluster: { server: `https://${name}.invalid`, ...cluster } }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
    'current-context': name,
  });

const resolve = (spec: KubernetesSpec) =>
  runOperation({ timeout: 60_000 }, async (operation) => {
    const { endpoint, login } = await resolveAccess(spec, operation);
    return { ...endpoint, ...(await login.credential()) };
  });
const reaches = (cluster: string, token = cluster) => ({
  server: `https://${cluster}.invalid`,
  authorization: `Bearer ${token}`,
});

test('among merged files the first to define a name wins, and missing or empty ones are skipped', async () => {
  const files = [await save('empty', ''), await save('z', config('z')), await save('a', config('a'))];
  const configPaths = [join(home, 'absent'), ...files, await save('again', config('z', { token: 'late' }))];
  expect(await resolve({ configPaths })).toMatchObject(reaches('z'));
  expect(await resolve({ configPaths, configContext: 'a' })).toMatchObject(reaches('a'));
  expect(await resolve({ configPaths, configContextCluster: 'a' })).toMatchObject(reaches('a', 'z'));
  expect(await resolve({ configPaths, configContextAuthInfo: 'a' })).toMatchObject(reaches('z', 'a'));
  expect(await resolve({ configPaths, configPath: '~/a' })).toMatchObject(reaches('a'));
});

test('a path is relative to the file that holds it', async () => {
  await Promise.all([save('one/ca', ca), save('two/token', 'two\n'), save('one/token', 'one')]);
  const configPaths = [
    await save('one/config', config('a', {}, { 'certificate-authority': 'ca' })),
    await save('two/config', config('b', { tokenFile: 'token', token: 'older' })),
  ];
  expect(await resolve({ configPaths, configContextAuthInfo: 'b' })).toMatchObject({ ...reaches('a', 'two'), ca });
});

test.each(['utf8', 'utf16le'] as const)('a kubeconfig in %s may have a BOM and CRLF', async (encoding) => {
  const configPath = await save('config', Buffer.from(`\uFEFF${config('a').replaceAll('\n', '\r\n')}`, encoding));
  expect(await resolve({ configPath })).toMatchObject(reaches('a'));
});

test('inline settings override the file', async () => {
  const cluster = { 'certificate-authority-data': btoa(ca), 'tls-server-name': 'inner' };
  const configPath = await save('config', config('a', { username: 'me', password: 'old' }, cluster));
  expect(await resolve({ configPath })).toMatchObject({
    ca,
    serverName: 'inner',
    authorization: `Basic ${btoa('me:old')}`,
  });
  expect(await resolve({ configPath, host: 'b.invalid', insecure: true, password: 'new' })).toMatchObject({
    server: 'https://b.invalid',
    ca: undefined,
    insecure: true,
    serverName: undefined,
    authorization: `Basic ${btoa('me:new')}`,
  });
});

test('a host without a scheme is https only with a TLS setting, and http carries no credentials', async () => {
  const spec = { host: 'a.invalid', token: 'a' };
  expect(await resolve({ ...spec, clusterCaCertificate: ca })).toMatchObject(reaches('a'));
  expect(await resolve({ ...spec, insecure: true })).toMatchObject(reaches('a'));
  expect(await resolve(spec)).toMatchObject({ server: 'http://a.invalid', authorization: undefined });
});

test("neither the usual kubeconfigs nor the pod's cluster stand in for a named context", async () => {
  vi.stubEnv('KUBECONFIG', await save('.kube/config', config('a')));
  vi.stubEnv('KUBERNETES_SERVICE_HOST', 'pod.invalid');
  for (const spec of [{}, { inCluster: true, configContext: 'a' }]) {
    await expect(resolve(spec)).rejects.toThrow('No Kubernetes cluster is configured');
  }
});

test.each<[string, string, KubernetesSpec]>([
  ['There is no kubeconfig at', '', { configPath: '~/absent' }],
  ['There is no cluster in', '', {}],
  ['Line 2 holds a no-break space', 'kind: Config\nusers:\u00a0[]\nclusters: []', {}],
  ['There are: a.', config('a'), { configContext: 'b' }],
  ['There is no cluster "b"', config('a'), { configContextCluster: 'b' }],
  ['There is no user "b"', config('a'), { configContextAuthInfo: 'b' }],
  ['is not valid YAML', 'users:\n- user: {token: s3cret\n', {}],
  ['is not a kubeconfig', 's3cret', {}],
  ['Cannot read the token file', config('a', { tokenFile: 'absent' }), {}],
  ['not one line of ASCII', config('a', { token: 's3cret\nmore' }), {}],
  ['has retired', config('a', { 'auth-provider': { name: 'gcp' } }), {}],
  ['has no command', config('a', { exec: {} }), {}],
  ['has the apiVersion "v0"', config('a', { exec: { command: 'true', apiVersion: 'v0' } }), {}],
  ['URL without a login', config('a'), { host: 'https://me:s3cret@a.invalid' }],
  ['not a certificate in PEM form', config('a', {}, { 'certificate-authority-data': btoa('s3cret') }), {}],
  ['is turned off', config('a'), { clusterCaCertificate: ca, insecure: true }],
  ['needs a user', config('a'), { impersonate: { groups: ['admins'] } }],
  ['control character', config('a', { as: 'me\nyou' }), {}],
])('bad input is refused, and no secret shown: %s', async (words, content, spec) => {
  const error = await resolve({ configPath: await save('config', content), ...spec }).catch((reason) => reason);
  expect(error).toMatchObject({ name: 'FluxstrapError', message: expect.stringContaining(words) });
  expect(inspect(error)).not.toContain('s3cret');
});
