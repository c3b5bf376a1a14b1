import { expect, test } from 'vitest';
import { isNewer, isVersion } from '../../../src/spec/flux.js';
import { resolveSpec } from '../../../src/spec/spec.js';

const url = 'https://git.example.com/fleet.git';
const resolve = ({ git, ...install }: { git?: object; [option: string]: unknown } = {}) =>
  resolveSpec({ kubernetes: {}, git: { url, ...git }, ...install });

test('names default to the namespace, and the folder is the clean path', () => {
  expect(resolve({ namespace: 'gitops', path: './a//b/' }).install).toMatchObject({
    gitRepositoryName: 'gitops',
    kustomizationName: 'gitops',
    secretName: 'flux-system',
    path: './a//b/',
    fluxFolder: 'a/b/gitops',
  });
});

test('an empty string is unset, except for the registry', () => {
  const { git, install } = resolve({ git: { branch: '' }, kustomizationOverride: '', registry: '' });
  expect([git.branch, install.kustomizationOverride, install.registry]).toEqual(['main', undefined, '']);
});

test('a token loses what a file adds, and a login leaves the URL', () => {
  expect(resolve({ git: { http: { password: '\uFEFFa b\r\n' } } }).git.access.login).toEqual({
    kind: 'basic',
    username: 'git',
    password: 'a b',
  });
  expect(resolve({ git: { url: 'https://bot:p%40ss@Git.Example.com:443/fleet' } }).git.access).toMatchObject({
    url: 'https://Git.Example.com:443/fleet',
    login: { username: 'bot', password: 'p@ss' },
  });
});

test.each([
  [{ path: '../other' }, '`path` must stay inside the repository'],
  [{ path: 'a/.GIT/b' }, 'named .git'],
  [{ path: 'a\\b' }, 'forward slashes'],
  [{ version: 'not-latest' }, '`version` must be latest'],
  [{ components: ['source-controller'] }, 'must include source-controller and kustomize-controller'],
  [{ components: 'source-controller' }, 'must be a list of strings'],
  [{ componentsExtra: ['source-watcher', 'source-watcher'] }, 'twice'],
  [{ registryCredentials: 'a:b' }, 'needs `imagePullSecret`'],
  [{ kustomizationOverride: 'resources: [gotk-sync.yaml]' }, 'must list gotk-components.yaml'],
  [{ kustomizationOverride: 'a: [' }, 'is not valid YAML'],
  [{ path: 'clusters/a', sparseCheckout: ['apps'] }, 'leaves out `path`'],
  [{ namespce: 'x' }, '`namespce` is not an option'],
  [{ git: { url: 'http://git.example.com/x' } }, 'is not encrypted'],
  [{ git: { url: '--upload-pack=x' } }, '`git.url` must look like'],
  [{ git: { branch: '--force' } }, '`git.branch` must be a name'],
  [{ git: { authorName: 'a\ncommitter b' } }, '`git.authorName` must be one line'],
  [{ git: { ssh: {} } }, 'does not apply to an https URL'],
  [{ git: { http: { certificateAuthority: './ca.pem' } } }, 'must be PEM text'],
  [{ git: { retry: { minBackoff: '2s', maxBackoff: '1s' } } }, 'is longer than'],
])('%j is refused', (options, reason) => {
  expect(() => resolve(options)).toThrow(reason);
});

test('every problem is reported at once, and no secret with it', () => {
  const bad = () =>
    resolve({
      registryCredentials: 'hunter2',
      git: { url: 'ftp://u:hunter2@host/x', http: { password: 'hunter2\nx' } },
    });
  expect(bad).toThrow('3 options are not valid');
  expect(bad).not.toThrow('hunter2');
});

test('versions are ordered by number, with release candidates before their release', () => {
  const ordered = ['v2.8.8', 'v2.9.0-rc.2', 'v2.9.0-rc.10', 'v2.9.0', 'v2.10.0'];
  for (const [i, a] of ordered.entries()) for (const [j, b] of ordered.entries()) expect(isNewer(a, b)).toBe(i > j);
  expect(isNewer('latest', 'v2.8.8')).toBe(false);
});

test('a version is a whole release tag', () => {
  const tags = ['v2.8.8', 'v2.9.0-rc.1', 'v2.8.8-2026.01'];
  const others = ['2.8.8', 'v2.8', 'v2.8.10.1', ' v2.8.8', 'v2.8.8\n', 'v2.8.8+build', 'v2.8.8rc1', 'v2.8.8-a/b'];
  expect([...tags, ...others].filter(isVersion)).toEqual(tags);
});
