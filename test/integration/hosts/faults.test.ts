import { generateKeyPairSync } from 'node:crypto';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { type GithubApp, mintInstallationToken } from '../../../src/hosts/github-app.js';
import { runOperation } from '../../../src/support/operation.js';
import type { FakeGithub } from '../../lab/fake-github.js';
import type { FakeGitlab } from '../../lab/fake-gitlab.js';
import { json } from '../../lab/host-front.js';
import { type Lab, startLab } from '../../lab/lab.js';
import { client, failureOf, inject } from './harness.js';

const repository = 'platform/fleet';
let lab: Lab;
let hosts: { github: FakeGithub; gitlab: FakeGitlab };
beforeAll(async () => {
  lab = await startLab();
  hosts = { github: await lab.github(), gitlab: await lab.gitlab() };
  for (const host of Object.values(hosts)) await host.createRepository('fleet');
});
afterEach(() => {
  for (const host of Object.values(hosts)) {
    host.limitRate(0);
    host.requests.length = 0;
  }
});
afterAll(() => lab.stop());

const listKeys = (changes = {}) => client(hosts.github, repository, changes)((host) => host.deployKeys());

describe.each(['github', 'gitlab'] as const)("%s's rate limit", (type) => {
  test('is waited out without polling', async () => {
    hosts[type].limitRate(1);
    expect(await client(hosts[type], repository)((host) => host.deployKeys())).toEqual([]);
    expect(hosts[type].requests.length).toBeLessThan(4);
  });

  test('fails at once if it outlasts the deadline, and says when it resets', async () => {
    hosts[type].limitRate(3000);
    const { code, detail = '' } = await failureOf(client(hosts[type], repository)((host) => host.deployKeys()));
    expect(code).toBe('host');
    expect(Date.parse(/resets at (\S+Z)/.exec(detail)?.[1] ?? '')).toBeGreaterThan(Date.now() + 2_000_000);
    expect(hosts[type].requests).toHaveLength(1);
  });
});

test('passing faults are retried', async () => {
  const secondary = json(403, { message: 'You have exceeded a secondary rate limit.' }, { 'retry-after': '0' });
  const left = inject(hosts.github, 'GET', { status: 502, body: '<html>' }, 'reset', secondary);
  expect(await listKeys()).toEqual([]);
  expect(left).toEqual([]);
});

test('the token follows a redirect within the origin, and goes nowhere else', async () => {
  const { github, gitlab } = hosts;
  inject(github, 'GET', { status: 301, headers: { location: `/api/v3/repos/${repository}/keys` } });
  expect(await client(github, 'platform/renamed')((host) => host.deployKeys())).toEqual([]);

  const trusted = { certificateAuthority: github.ca + gitlab.ca };
  inject(github, 'GET', { status: 307, headers: { location: gitlab.apiUrl } });
  expect((await failureOf(listKeys(trusted))).detail).toContain(`redirects to ${gitlab.url}`);
  inject(github, 'GET', json(200, [{ id: 1, key: 'ssh-rsa AAAA' }], { link: `<${gitlab.apiUrl}>; rel="next"` }));
  expect(await listKeys(trusted)).toHaveLength(1);
  expect(gitlab.requests).toEqual([]);
});

test('a token that the server repeats stays out of the error', async () => {
  inject(hosts.github, 'GET', json(401, { message: `${hosts.github.token} is unknown` }));
  expect((await failureOf(listKeys())).detail).toBe('*** is unknown (HTTP 401)');
});

test('another web server, or an unknown CA, is not taken for an absent repository', async () => {
  const find = (changes = {}) => failureOf(client(hosts.github, repository, changes)((host) => host.repository()));
  expect((await find({ apiUrl: hosts.github.url, certificateAuthority: undefined })).remedy).toContain('CA');
  for (const status of [200, 404]) {
    inject(hosts.github, 'GET', { status, body: '<html>' });
    expect((await find()).remedy).toContain('git.host.apiUrl');
  }
});

test.each(['fleet', 'platform/..', 'a/b/c'])('the name %s is refused before any request', async (name) => {
  expect((await failureOf(client(hosts.github, name)((host) => host.repository()))).code).toBe('invalid-input');
  expect(hosts.github.requests).toEqual([]);
});

test('a deploy token whose reply was lost is replaced', async () => {
  inject(hosts.gitlab, 'POST', 'drop-reply');
  const { username, password } = await client(hosts.gitlab, repository)((host) => host.addDeployToken('flux'));
  expect(hosts.gitlab.deployTokens()).toMatchObject([{ username, token: password, scopes: ['read_repository'] }]);
});

describe('a GitHub App', () => {
  const mint = (app: Pick<GithubApp, 'appId' | 'privateKey' | 'installationId'>) =>
    runOperation({ timeout: 60_000 }, (operation) =>
      mintInstallationToken(
        { ...app, repository, apiUrl: hosts.github.apiUrl, certificateAuthority: hosts.github.ca },
        operation,
      ),
    );

  test('gets a token for the one repository', async () => {
    const { installationId: _, ...app } = hosts.github.createApp();
    const other = await hosts.github.createRepository('other');
    const { token, ...minted } = await mint(app);
    expect(minted.expiresAt).toBeGreaterThan(Date.now());
    expect(await client(hosts.github, repository, { token })((host) => host.repository())).toBeDefined();
    expect(await client(hosts.github, other.name, { token })((host) => host.repository())).toBeUndefined();
  });

  test('is refused with the wrong key or installation', async () => {
    const [app, other] = [hosts.github.createApp(), hosts.github.createApp()];
    expect((await failureOf(mint({ ...app, privateKey: other.privateKey }))).code).toBe('host-login');
    expect((await failureOf(mint({ ...app, installationId: other.installationId }))).message).toContain('installed');
    const privateKey = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' }).toString();
    expect((await failureOf(mint({ ...app, privateKey }))).summary).toContain('not an unencrypted RSA private key');
  });
});
