import { lstat, readdir, readFile, stat, symlink, utimes, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { load } from 'js-yaml';
import { afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import type { KubernetesSpec } from '../../../src/spec/kubernetes.js';
import { createAuthority } from '../../lab/certificates.js';
import { eventually } from '../../lab/lab.js';
import { startProxy } from '../../lab/proxy.js';
import { useCluster, userInfo, whoAmI } from './fixtures.js';
import { configMap, failureOf, scriptedServer, using } from './harness.js';
import { expiredIdToken, startIssuer } from './issuer.js';

const site = useCluster();
afterEach(() => void vi.unstubAllEnvs());

const userOf = (spec: KubernetesSpec) => using(spec, whoAmI);
const fileWith = async (user: object, cluster?: object, files = {}) => ({
  configPath: join(await site.folder({ config: site.kubeconfig(user, cluster), ...files }), 'config'),
});
const account = (name: string) => `system:serviceaccount:default:${name}`;
async function accountToken(name: string) {
  await site.cluster.apply({ apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name } });
  return (await site.cluster.kubectl('create', 'token', name)).trim();
}

describe('fixed credentials', () => {
  test('a client certificate works inline and as kubeconfig data', async () => {
    const { cert, key } = site.cluster.clientCertificate('carol');
    expect(await userOf({ ...site.address(), clientCertificate: cert, clientKey: key })).toBe('carol');
    expect(await userOf(await fileWith({ 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) }))).toBe(
      'carol',
    );
  });

  test('files beside the kubeconfig work with a BOM and CRLF', async () => {
    const saved = (text: string) => `\uFEFF${text.replaceAll('\n', '\r\n')}`;
    const { cert, key } = site.cluster.clientCertificate('carol');
    const files = {
      ca: saved(site.cluster.ca),
      cert: saved(cert),
      key: saved(key),
      token: saved(`${site.cluster.token}\n`),
    };
    const trust = { 'certificate-authority-data': undefined, 'certificate-authority': './ca' };
    expect(await userOf(await fileWith({ 'client-certificate': 'cert', 'client-key': 'key' }, trust, files))).toBe(
      'carol',
    );
    expect(await userOf(await fileWith({ tokenFile: 'token' }, trust, files))).toBe('admin');
  });

  test('a token file is read again when its token is refused', async () => {
    const spec = await fileWith({ tokenFile: 'token' }, {}, { token: 'stale' });
    await using(spec, async (client) => {
      expect((await failureOf(whoAmI(client))).code).toBe('cluster-login');
      await writeFile(join(spec.configPath, '../token'), site.cluster.token);
      expect(await whoAmI(client)).toBe('admin');
    });
  });

  test("inline credentials beat the kubeconfig user's", async () => {
    const file = await fileWith({ token: site.cluster.token });
    const { cert, key } = site.cluster.clientCertificate('carol');
    expect(await userOf({ ...file, token: site.cluster.nobodyToken })).toBe('nobody');
    expect(await userOf({ ...file, clientCertificate: cert, clientKey: key })).toBe('carol');
    // As with kubectl, a certificate still accompanies the token, since a gateway may want both. The server prefers it.
    const certified = await fileWith({ 'client-certificate-data': btoa(cert), 'client-key-data': btoa(key) });
    expect(await userOf({ ...certified, token: site.cluster.nobodyToken })).toBe('carol');
  });

  test('a missing or foreign key is refused without being shown', async () => {
    const [{ cert }, { key }] = [site.cluster.clientCertificate('a'), site.cluster.clientCertificate('b')];
    for (const clientKey of [undefined, key]) {
      const error = await failureOf(userOf({ ...site.address(), clientCertificate: cert, clientKey }));
      expect(error).toMatchObject({ code: 'cluster-login', remedy: expect.stringContaining('its own key') });
      expect(inspect(error)).not.toContain(key.split('\n')[1]);
    }
  });

  test('a password is sent as basic authentication', async () => {
    // Kubernetes itself no longer takes passwords; gateways in front of it do.
    const { spec: gateway } = await scriptedServer(({ headers }, response) =>
      response.end(JSON.stringify(configMap('a', { data: headers }))),
    );
    const seen = await using({ ...gateway, username: 'zoë', password: 'p:w' }, (client) => client.get(configMap('a')));
    expect(seen?.data).toMatchObject({ authorization: `Basic ${Buffer.from('zoë:p:w').toString('base64')}` });
  });

  test('impersonation carries the user, UID, groups and extras', async () => {
    const impersonate = { user: 'zoë', uid: '7', groups: ['a', 'b, c'], extra: { 'example.com/scope': ['x', 'y'] } };
    const expected = {
      username: 'zoë',
      uid: '7',
      groups: ['a', 'b, c', 'system:authenticated'],
      extra: impersonate.extra,
    };
    expect(await using({ ...site.admin(), impersonate }, userInfo)).toEqual(expected);
    const user = { as: 'zoë', 'as-uid': '7', 'as-groups': impersonate.groups, 'as-user-extra': impersonate.extra };
    expect(await using(await fileWith({ token: site.cluster.token, ...user }), userInfo)).toEqual(expected);
  });
});

describe("the server's certificate", () => {
  test('is checked unless that is turned off', async () => {
    const { url: host, token } = site.cluster;
    for (const clusterCaCertificate of [undefined, createAuthority().ca]) {
      const error = await failureOf(userOf({ host, token, clusterCaCertificate }));
      expect(error).toMatchObject({ code: 'cluster-unreachable', remedy: expect.stringContaining("cluster's CA") });
    }
    expect(await userOf({ host, token, insecure: true })).toBe('admin');
    const unchecked = { 'certificate-authority-data': undefined, 'insecure-skip-tls-verify': true };
    expect(await userOf(await fileWith({ token }, unchecked))).toBe('admin');
  });

  test('must hold the tls-server-name', async () => {
    const user = { token: site.cluster.token };
    expect(await userOf(await fileWith(user, { 'tls-server-name': 'localhost' }))).toBe('admin');
    const wrong = await fileWith(user, { 'tls-server-name': 'other.invalid' });
    expect((await failureOf(userOf(wrong))).detail).toContain('other.invalid');
    expect(await userOf({ ...wrong, tlsServerName: '127.0.0.1' })).toBe('admin');
  });
});

describe('exec plugins', () => {
  const apiVersion = 'client.authentication.k8s.io/v1';
  const reply = (status: object) => JSON.stringify({ apiVersion, kind: 'ExecCredential', status });

  /** Prints each status in turn, and then the last one for ever. */
  async function plugin(...statuses: object[]) {
    const script = `#!/bin/sh\ncd "$(dirname "$0")"\necho "$KUBERNETES_EXEC_INFO" >> runs\nhead -n "$(grep -c . runs)" replies | tail -n 1\n`;
    const dir = await site.folder({ plugin: script, replies: statuses.map(reply).join('\n') });
    const runs = async () =>
      (await readFile(join(dir, 'runs'), 'utf8'))
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line));
    return { dir, runs, spec: { ...site.address(), exec: { apiVersion, command: join(dir, 'plugin') } } };
  }
  const shell = (script: string, env = {}) => ({
    ...site.address(),
    exec: { apiVersion, command: 'sh', args: ['-c', script], env },
  });

  test('one run serves many requests', async () => {
    const { spec, runs } = await plugin({ token: site.cluster.token });
    const users = await using(spec, (client) => Promise.all(Array.from({ length: 30 }, () => whoAmI(client))));
    expect(new Set(users)).toEqual(new Set(['admin']));
    expect(await runs()).toEqual([{ apiVersion, kind: 'ExecCredential', spec: { interactive: false } }]);
  });

  test('get their arguments and variables', async () => {
    expect(await userOf(shell('echo "$REPLY"', { REPLY: reply({ token: site.cluster.token }) }))).toBe('admin');
  });

  test('are found beside the kubeconfig, and told of the cluster', async () => {
    const { dir, runs } = await plugin({ token: site.cluster.token });
    await writeFile(
      join(dir, 'config'),
      site.kubeconfig({ exec: { apiVersion, command: './plugin', provideClusterInfo: true } }),
    );
    expect(await userOf({ configPath: join(dir, 'config') })).toBe('admin');
    expect((await runs())[0].spec.cluster).toEqual({
      server: site.cluster.url,
      'certificate-authority-data': btoa(site.cluster.ca),
    });
  });

  test('run again when a token or certificate expires', async () => {
    const certificate = (user: string) => {
      const { cert, key } = site.cluster.clientCertificate(user);
      return { clientCertificateData: cert, clientKeyData: key };
    };
    const inHours = (hours: number) => ({
      expirationTimestamp: new Date(Date.now() + hours * 3_600_000).toISOString(),
    });
    const { spec } = await plugin(
      { token: site.cluster.token, ...inHours(1) },
      { ...certificate('carol'), ...inHours(3) },
      certificate('dave'),
    );
    vi.useFakeTimers({ toFake: ['Date'] });
    onTestFinished(() => void vi.useRealTimers());
    await using(spec, async (client) => {
      for (const user of ['admin', 'carol', 'dave']) {
        expect([await whoAmI(client), await whoAmI(client)]).toEqual([user, user]);
        vi.setSystemTime(Date.now() + 2 * 3_600_000);
      }
    });
  });

  test('run again, once, when a token is revoked mid-run', async () => {
    const { spec, runs } = await plugin({ token: await accountToken('revoked') }, { token: site.cluster.token });
    await using(spec, async (client) => {
      expect(await whoAmI(client)).toBe(account('revoked'));
      await site.cluster.delete('/api/v1/namespaces/default/serviceaccounts/revoked');
      // The server remembers a good token for some seconds. No request may fail meanwhile.
      const failures: unknown[] = [];
      const ask = () => whoAmI(client).catch((error) => failures.push(error));
      await eventually(async () => (await Promise.all([ask(), ask(), ask()])).includes('admin'));
      expect(failures).toEqual([]);
    });
    expect(await runs()).toHaveLength(2);
  });

  test('whose tokens are all refused do not run for ever', async () => {
    const { spec, runs } = await plugin({ token: 'wrong-1' }, { token: 'wrong-2' }, { token: 'wrong-3' });
    const error = await failureOf(userOf(spec));
    expect(error.code).toBe('cluster-login');
    expect(inspect(error)).not.toContain('wrong-');
    expect(await runs()).toHaveLength(2);
  });

  test.each([
    ['echo s3cret; echo "session expired" >&2; exit 3', /failed with status 3\nsession expired/],
    ['echo "{s3cret"', /printed no .* ExecCredential/],
    [`echo '${reply({ token: 's3cret' }).replace('/v1', '/v1beta1')}'`, /printed no .*\/v1 ExecCredential/],
  ])('that fail are explained without their output: %s', async (script, words) => {
    const error = await failureOf(userOf(shell(script)));
    expect(error).toMatchObject({ code: 'cluster-login', message: expect.stringMatching(words) });
    expect(inspect(error)).not.toContain('s3cret');
  });

  test('that are missing show their install hint', async () => {
    const spec = await fileWith({ exec: { apiVersion, command: './absent', installHint: 'Ask the platform team.' } });
    expect(await failureOf(userOf(spec))).toMatchObject({ code: 'cluster-login', remedy: 'Ask the platform team.' });
  });

  test('that hang end at the deadline', async () => {
    expect((await failureOf(using(shell('sleep 600'), whoAmI, { timeout: 200 }))).code).toBe('timeout');
  });
});

describe('OIDC', () => {
  // A service account's token stands for the ID token: it is a JWT that the API server accepts.
  let idToken: string;
  beforeAll(async () => {
    idToken = await accountToken('oidc');
  });

  test('a good ID token is used as it is', async () => {
    const { user, state } = await startIssuer(idToken);
    expect(await userOf(await fileWith(user({ 'id-token': idToken })))).toBe(account('oidc'));
    expect(state.renewals).toBe(0);
  });

  test.each(['utf8', 'utf16le'] as const)('renewal changes only the two tokens of a file in %s', async (encoding) => {
    const { user } = await startIssuer(idToken);
    const other = '  - name: other\n    user: {auth-provider: {name: oidc, config: {id-token: a, refresh-token: b}}}\n';
    const before =
      `\uFEFF# id-token: mine\n${site.kubeconfig(user()).replace('users:\n', `users:\n${other}`)}`.replaceAll(
        '\n',
        '\r\n',
      );
    const dir = await site.folder({ real: Buffer.from(before, encoding) });
    await symlink('real', join(dir, 'config'));

    expect(await userOf({ configPath: join(dir, 'config') })).toBe(account('oidc'));
    const after = before.replace(expiredIdToken, `"${idToken}"`).replace('refresh-0', '"refresh-1"');
    const saved = await readFile(join(dir, 'real'), 'utf8');
    expect(load(saved)).toEqual(load(after));
    expect(saved).toMatch(/^# id-token: mine\n/);
    expect((await lstat(join(dir, 'config'))).isSymbolicLink()).toBe(true);
    expect((await stat(join(dir, 'real'))).mode & 0o777).toBe(0o700);
    expect(await readdir(dir)).toEqual(['config', 'real']);
  });

  test('a missing ID token is added, to YAML and to JSON', async () => {
    for (const asJson of [false, true]) {
      const { user } = await startIssuer(idToken, { loginInForm: true });
      const yaml = site.kubeconfig(user({ 'id-token': undefined }));
      const configPath = join(
        await site.folder({ config: asJson ? JSON.stringify(load(yaml), null, 2) : yaml }),
        'config',
      );
      expect(await userOf({ configPath })).toBe(account('oidc'));
      const saved = (asJson ? JSON.parse : load)(await readFile(configPath, 'utf8'));
      expect(saved).toEqual(load(site.kubeconfig(user({ 'id-token': idToken, 'refresh-token': 'refresh-1' }))));
    }
  });

  test("runs that overlap spend the refresh token once, despite a dead run's lock", async () => {
    const { user, state } = await startIssuer(idToken);
    const spec = await fileWith(user());
    await writeFile(`${spec.configPath}.fluxstrap-lock`, '');
    await utimes(`${spec.configPath}.fluxstrap-lock`, 0, 0);
    expect(await userOf(spec)).toBe(account('oidc'));

    await writeFile(spec.configPath, site.kubeconfig(user({ 'refresh-token': 'refresh-1' })));
    expect(await Promise.all([spec, spec, spec, spec].map(userOf))).toEqual(Array(4).fill(account('oidc')));
    expect(state.renewals).toBe(2);
  });

  test('an ID token that is refused before its time is renewed', async () => {
    const { user } = await startIssuer(idToken);
    expect(await userOf(await fileWith(user({ 'id-token': idToken.replace(/[^.]+$/, 'AAAA') })))).toBe(account('oidc'));
  });

  test.each([
    [false, { 'refresh-token': 'spent-s3cret' }, 'invalid_grant'],
    [true, { 'refresh-token': 'spent-s3cret' }, 'invalid_grant'],
    [true, { 'client-secret': 'wrong-s3cret' }, 'invalid_client'],
  ])(
    'a refused renewal gives the cause, no secret, and leaves the file alone (%#)',
    async (loginInForm, settings, cause) => {
      const { user } = await startIssuer(idToken, { loginInForm });
      const spec = await fileWith(user(settings));
      const error = await failureOf(userOf(spec));
      expect(error).toMatchObject({ code: 'cluster-login', detail: expect.stringContaining(cause) });
      expect(inspect(error)).not.toMatch(/s3cret|refresh-0/);
      expect(await readFile(spec.configPath, 'utf8')).toBe(site.kubeconfig(user(settings)));
    },
  );
});

describe('proxies', () => {
  async function httpProxy() {
    const proxy = await startProxy();
    onTestFinished(proxy.stop);
    return proxy;
  }

  test('one tunnel, with its login, carries a certificate login and all later requests', async () => {
    const proxy = await httpProxy();
    const { cert, key } = site.cluster.clientCertificate('carol');
    const proxyUrl = proxy.url.replace('//', '//me:p%40ss@');
    expect(await userOf({ ...site.address(), clientCertificate: cert, clientKey: key, proxyUrl })).toBe('carol');
    expect(proxy.requests).toEqual([
      { method: 'CONNECT', target: new URL(site.cluster.url).host, authorization: `Basic ${btoa('me:p@ss')}` },
    ]);
  });

  test("the server's certificate is checked inside a tunnel too", async () => {
    const spec = { ...site.admin(), proxyUrl: (await httpProxy()).url };
    expect((await failureOf(userOf({ ...spec, clusterCaCertificate: createAuthority().ca }))).remedy).toContain('CA');
    expect((await failureOf(userOf({ ...spec, tlsServerName: 'other.invalid' }))).detail).toContain('other.invalid');
  });

  test("the kubeconfig's proxy beats the inline one, and the variables spare loopback", async () => {
    const [used, unused] = [await httpProxy(), await httpProxy()];
    vi.stubEnv('HTTPS_PROXY', unused.url);
    const file = await fileWith({ token: site.cluster.token }, { 'proxy-url': used.url });
    expect([await userOf({ ...file, proxyUrl: unused.url }), await userOf(site.admin())]).toEqual(['admin', 'admin']);
    expect([used.requests.length, unused.requests.length]).toEqual([1, 0]);
  });
});
