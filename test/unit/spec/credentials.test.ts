import { expect, test } from 'vitest';
import { bootstrapSync } from '../../../src/install/bootstrap/render/files.js';
import { resolveSpec } from '../../../src/spec/spec.js';

const url = 'https://github.com/acme/fleet.git';
const app = { appId: 7, privateKey: '-----BEGIN RSA PRIVATE KEY-----\npushing' };
const http = { password: 'pushing' };
const resolve = (git: object, install = {}) => resolveSpec({ git: { url, ...git }, kubernetes: {}, ...install });

test.each([
  [url, {}, 'https://api.github.com', 'acme/fleet', 'ssh://git@github.com/acme/fleet.git'],
  ['git@gitlab.com:a/b/c.git', {}, 'https://gitlab.com/api/v4', 'a/b/c', 'ssh://git@gitlab.com/a/b/c.git'],
  ['https://h:8443/a/b/', { type: 'github' }, 'https://h:8443/api/v3', 'a/b', 'ssh://git@h/a/b/'],
  ['ssh://h:2222/a/b', { type: 'gitea' }, 'https://h/api/v1', 'a/b', 'ssh://git@h:2222/a/b'],
  ['https://h/tea/a/b.git', { type: 'gitea' }, 'https://h/tea/api/v1', 'a/b', 'ssh://git@h/a/b.git'],
  [
    'https://h/lab/a/b',
    { type: 'gitlab', apiUrl: 'https://h/lab/api/v4/' },
    'https://h/lab/api/v4',
    'a/b',
    'ssh://git@h/a/b',
  ],
])('%s with %j has its API at %s', (address, host, apiUrl, repository, clusterUrl) => {
  const { git } = resolve({ url: address, host: { token: 't', ...host }, cluster: { deployKey: 'read-only' } });
  expect(git).toMatchObject({ host: { apiUrl, repository }, clusterAccess: { url: clusterUrl } });
});

test('the host token and the push login stand in for each other', () => {
  expect(resolve({ http }).git.host?.login).toEqual({ kind: 'token', token: 'pushing' });
  expect(resolve({ githubApp: app }).git.host?.login).toMatchObject({ kind: 'github-app', appId: 7 });
  expect(resolve({ host: { token: 't' } }).git.access.login).toMatchObject({ password: 't' });
  expect(resolve({ http, host: { token: 't' } }).git.access.login).toMatchObject(http);
  expect(resolve({ http, url: 'https://h/a/b' }).git.host).toBeUndefined();
});

test.each([
  [{ host: { token: 'pushing' } }, { usesSecret: true }],
  [{ http, cluster: { deployKey: 'read-only' } }, { usesSecret: true }],
  [{ http, cluster: { http: { bearerToken: 'reading' } } }, { usesSecret: true }],
  [{ githubApp: app, cluster: { http: { password: 'reading' } } }, { provider: undefined }],
  [{ githubApp: app, cluster: { githubApp: { appId: 8, privateKey: '-----BEGIN KEY-----' } } }, { provider: 'github' }],
  [{ githubApp: app, cluster: { provider: 'generic' } }, { usesSecret: false }],
  [
    { url: 'https://me:pushing@h/a', cluster: { provider: 'azure' } },
    { provider: 'azure', usesSecret: false },
  ],
])('%j keeps the push login from the cluster', (git, expected) => {
  const { access, clusterAccess } = resolve(git).git;
  expect(JSON.stringify(access)).toContain('pushing');
  expect(JSON.stringify(clusterAccess)).not.toContain('pushing');
  expect(clusterAccess).toMatchObject(expected);
});

test.each([
  [{ cluster: { deployKey: 'read-only' } }, 'Set `git.host.token`'],
  [{ http, url: 'https://h/a/b', cluster: { deployKey: 'read-only' } }, '`git.host.type` is required'],
  [{ http, cluster: { deployKey: 'read-only', url } }, 'does not apply to an https URL'],
  [{ http, cluster: { deployKey: 'read-only', provider: 'azure' } }, 'cannot be used with `git.cluster.deployKey`'],
  [{ http, githubApp: app }, 'cannot be used with a password'],
  [{ githubApp: app, url: 'https://gitlab.com/a/b' }, 'does not apply to a gitlab host'],
  [{ url: 'git@github.com:a/b', cluster: { githubApp: app } }, 'Set `git.cluster.url`'],
  [{ http, cluster: { provider: 'github' } }, 'needs a GitHub App'],
  [{ cluster: { provider: 'azure', http } }, 'ignores'],
  [{ host: { apiUrl: 'http://h/api/v3' } }, 'is not encrypted'],
  [{ host: { apiUrl: 'https://me:pushing@h' } }, /with no login$/],
  [{ url: 'https://github.com/fleet', host: {} }, 'must end in owner/name'],
])('%j is refused', (git, reason) => {
  expect(() => resolve(git)).toThrow(reason);
});

test('a Secret that the user writes suits an App, but not a deploy key', () => {
  const install = { disableSecretCreation: true };
  const login = bootstrapSync(resolve({ http, cluster: { provider: 'github' } }, install), '');
  expect(login).toMatchObject({ provider: 'github', secretName: 'flux-system' });
  expect(() => resolve({ http, cluster: { deployKey: 'read-only' } }, install)).toThrow('`disableSecretCreation`');
});

test('a login that the Flux release cannot use is refused', () => {
  const loginAt = (version: string, git: object) => () => bootstrapSync(resolve(git), `# Flux Version: ${version}\n`);
  expect(loginAt('v2.8.8', { cluster: { provider: 'aws' } })).toThrow('needs Flux v2.9.0');
  expect(loginAt('v2.9.1', { cluster: { provider: 'aws' } })()).toMatchObject({
    provider: 'aws',
    secretName: undefined,
  });
  expect(loginAt('v2.7.5', { githubApp: app })).toThrow('installation ID');
});

test('a token loses the spaces around it, and a password keeps them', () => {
  const loginOf = (http: object) =>
    resolveSpec({ kubernetes: {}, git: { url: 'https://host/fleet', http } }).git.access.login;
  expect(Object.values(loginOf({ bearerToken: '\uFEFFtoken \r\n \r\n' }))).toContain('token');
  expect(Object.values(loginOf({ password: '\uFEFFword \r\n  \r\n' }))).toContain('word ');
});

test('so does a token that is given as the password', () => {
  const token = `ghp_${'a1B2'.repeat(9)}`;
  const git = { url: 'https://host/fleet', http: { password: `${token} \r\n` } };
  const { access, clusterAccess } = resolveSpec({ kubernetes: {}, git }).git;
  expect([access.login, clusterAccess.login]).toMatchObject([{ password: token }, { password: token }]);
});
