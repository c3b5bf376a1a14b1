import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, afterEach, expect, test, vi } from 'vitest';
import { type LoadOptions, loadFleet } from '../../../src/fleet/load.js';
import type { InvalidOptionsError } from '../../../src/spec/problems.js';

const dir = await mkdtemp(join(tmpdir(), 'fluxstrap-fleet-'));
const file = join(dir, 'fleet.yaml');
const git = 'git: { url: "https://git.example.com/fleet.git" }\n';
afterAll(() => rm(dir, { recursive: true }));
afterEach(() => vi.unstubAllEnvs());

async function load(text: string | Buffer, options: Partial<LoadOptions> = {}) {
  await writeFile(file, text);
  return loadFleet(file, { kubeconfigs: ['usual'], gates: true, ...options });
}

async function specs(text: string | Buffer, options?: Partial<LoadOptions>) {
  const clusters = (await load(text, options)).flatMap((wave) => wave.clusters);
  return Object.fromEntries(clusters.map(({ name, spec }) => [name, spec]));
}

async function problems(text: string | Buffer, options?: Partial<LoadOptions>) {
  const error: InvalidOptionsError = await load(text, options).then(
    () => expect.unreachable('The file was accepted'),
    (thrown) => thrown,
  );
  return (error.problems ?? [error]).map(({ summary, detail, remedy }) =>
    [summary.replace(`${file}:`, ''), detail, remedy].filter(Boolean).join(' | '),
  );
}

test('a cluster overrides key by key: groups merge, lists are replaced and null takes back', async () => {
  vi.stubEnv('TOKEN', 'secret\n');
  const { a, b } = await specs(`
git: { url: "https://git.example.com/fleet.git", http: { username: bot, password: { env: TOKEN } } }
x-edge: &edge { log_level: debug, toleration_keys: [edge] }
defaults: { interval: 5m, toleration_keys: [infra] }
clusters:
  - { name: a, <<: *edge, git: { branch: next, http: { username: other } } }
  - { name: b, path: ./edge/b/, interval: null, git: { http: null } }
`);
  expect(a?.install).toMatchObject({
    syncFolder: 'clusters/a',
    interval: '5m',
    logLevel: 'debug',
    tolerationKeys: ['edge'],
  });
  expect(a?.git).toMatchObject({ branch: 'next', access: { login: { username: 'other', password: 'secret' } } });
  expect(b?.install).toMatchObject({ syncFolder: 'edge/b', interval: '1m0s', tolerationKeys: ['infra'] });
  expect(b?.git).toMatchObject({ branch: 'main', access: { login: { kind: 'none' } } });
});

const shared = '{ config_path: shared }';
test.each([
  ['{}', '{}', { configContext: 'a', configPaths: ['usual'] }],
  ['{}', '{ config_context: "", host: "", config_paths: [] }', { configContext: 'a', configPaths: ['usual'] }],
  ['{}', '{ config_context: c }', { configContext: 'c', configPaths: ['usual'] }],
  ['{}', '{ host: h }', { host: 'h' }],
  ['{}', '{ in_cluster: true }', { inCluster: true }],
  [shared, '{}', { configContext: 'a', configPath: join(dir, 'shared') }],
  [shared, '{ in_cluster: true }', { configContext: 'a', configPath: join(dir, 'shared'), inCluster: true }],
  [shared, '{ config_path: own }', { configPath: join(dir, 'own') }],
  [shared, '{ config_paths: [own] }', { configPaths: [join(dir, 'own')] }],
])('defaults %s and a cluster with %s never fall on a shared current context', async (defaults, own, expected) => {
  const { a } = await specs(`${git}defaults: { kubernetes: ${defaults} }\nclusters: [{ name: a, kubernetes: ${own} }]`);
  expect(a?.kubernetes).toEqual(expected);
});

test('files and programs are found beside the fleet file', async () => {
  await writeFile(join(dir, 'token'), Buffer.from('\uFEFFsecret\r\n', 'utf16le'));
  await writeFile(join(dir, 'namespace'), 'gitops\n');
  vi.stubEnv('REGION', 'eu');
  const { a } = await specs(`${git}clusters:
  - name: a
    namespace: { file: namespace }
    release_mirror: mirror
    git: { gpg_key_ring: { file: ring.gpg } }
    kubernetes:
      token: { file: token }
      exec: { api_version: v1, command: ./login, args: [-r, { env: REGION }], env: { env: x, R: { env: REGION } } }
`);
  expect(a?.install).toMatchObject({ namespace: 'gitops', releaseSource: { mirror: join(dir, 'mirror') } });
  expect(a?.git.signing).toMatchObject({ keyRing: join(dir, 'ring.gpg') });
  expect(a?.kubernetes).toMatchObject({
    token: 'secret',
    exec: { command: join(dir, 'login'), args: ['-r', 'eu'], env: { env: 'x', R: 'eu' } },
  });
});

test("a Secret's file keeps its line break, even where another attribute reads the same file as text", async () => {
  await writeFile(join(dir, 'line'), 'secret\n');
  vi.stubEnv('LINE', 'secret\n');
  const { a } = await specs(`${git}clusters:
  - name: a
    kubernetes: { token: { file: line } }
    secrets: { keys: { file: { file: line }, env: { env: LINE } } }
`);
  expect(a?.kubernetes.token).toBe('secret');
  expect(a?.install.secrets).toEqual({ keys: { file: Buffer.from('secret\n'), env: 'secret' } });
});

const faulty = `git:
  url: https://git.example.com/fleet.git
  http:
    password: hunter2
x-base: &base
  interval: soon
defaults:
  log_level: loud
  networkPolicy: false
waves: [canary]
clusters:
  - name: a
    <<: *base
    wave: canery
  - name: a
    <<: *base
    version: 2.8
  - name: 007
    kubernetes: { token:hunter2, password: { env: FLEET_TEST_UNSET } }
  - name: c
    git: { url: "https://bot:hunter2@git.example.com/fleet.git" }
`;

test.each([
  ['UTF-8', Buffer.from(faulty)],
  ['a BOM and CRLF', Buffer.from(`\uFEFF${faulty.replaceAll('\n', '\r\n')}`)],
  ['UTF-16', Buffer.from(`\uFEFF${faulty}`, 'utf16le')],
  ['big-endian UTF-16', Buffer.from(`\uFEFF${faulty}`, 'utf16le').swap16()],
])('every fault is named once, with its position and no secret, in %s', async (_, text) => {
  const found = await problems(text);
  expect(found).toEqual(
    [
      /^4:5: `git.http.password` is a secret.*env: NAME/,
      /^6:3: `interval` must be a duration/,
      /^8:3: `log_level` must be one of/,
      /^9:3: "networkPolicy" is not an attribute \| Did you mean network_policy/,
      /^14:5: `wave` is canery.*The waves are canary/,
      /^15:5: `name` is a for an earlier cluster too/,
      /^17:5: `version` must be text.*quotes/,
      /^18:5: `name` must be text.*quotes/,
      /^19:19: This key is not an attribute/,
      /^21:12: `git.url` holds a password/,
    ].map((pattern) => expect.stringMatching(pattern)),
  );
  expect(found.join()).not.toContain('hunter2');
});

test('an inherited value that is wrong for some clusters names them', async () => {
  vi.stubEnv('CREDENTIALS', 'user:password');
  const text = `${git}defaults: { registry_credentials: { env: CREDENTIALS } }
clusters: [{ name: a, image_pull_secret: pull }, { name: b }]`;
  expect(await problems(text)).toEqual([expect.stringMatching(/^2:13: .* needs `image_pull_secret`.*concerns b\./)]);
});

test('two clusters may share a path only with the same content, whatever is selected', async () => {
  const text = (own: string) => `${git}clusters:
  - { name: a, path: edge }
  - { name: b, path: edge, kubernetes: { token: { env: FLEET_TEST_UNSET } }, ${own} }`;
  expect(Object.keys(await specs(text('health_check: skip'), { only: ['a'] }))).toEqual(['a']);
  expect(await problems(text('log_level: debug'), { only: ['a'] })).toEqual([
    expect.stringMatching(/^4:16: edge\/flux-system is also claimed by a/),
  ]);
});

test('two entries for one install are refused', async () => {
  const text = `${git}defaults: { kubernetes: { config_context: prod } }\nclusters: [{ name: a }, { name: b }]`;
  expect(await problems(text)).toEqual([expect.stringContaining('b has the same `kubernetes` and `namespace` as a')]);
});

test('only the secrets of the clusters in use must exist, which includes those that a shard waits for', async () => {
  vi.stubEnv('EMPTY', '');
  const text = `${git}waves: [one, two]
clusters:
  - { name: a, wave: one, kubernetes: { client_key: { env: EMPTY }, client_certificate: { file: absent } } }
  - { name: b }`;
  const shard = { index: 2, count: 2 };
  expect(Object.keys(await specs(text, { only: ['b'] }))).toEqual(['b']);
  expect(Object.keys(await specs(text, { shard, gates: false }))).toEqual(['b']);
  expect(await problems(text, { shard })).toEqual([
    expect.stringContaining('`kubernetes.client_key` needs the variable EMPTY, which is empty'),
    expect.stringContaining(join(dir, 'absent')),
  ]);
});

const many = (count: number) =>
  `${git}clusters:\n${Array.from({ length: count }, (_, i) => `- name: c${i}\n`).join('')}`;
const bomb = Array.from({ length: 30 }, (_, i) => `x-${i + 1}: &a${i + 1} [*a${i}, *a${i}]\n`).join('');
test.each([
  ['an empty file', '', /^1:1: The file does not describe a fleet/],
  ['two documents', `${git}---\n${git}`, /several YAML documents/],
  ['a tab', `${git}clusters:\n\t- name: a\n`, /^3:1: The file is not valid YAML/],
  ['a no-break space', `${git}clusters:\n  - name:\u00a0a\n    path: b\n`, /Line 3 holds a no-break space/],
  ['a repeated key', `${git}clusters:\n  - name: a\n    name: b\n`, /^4:5: .*duplicated/],
  ['a password that reads as an alias', 'git:\n  password: *hunter2\n', /^2:\d+: .*alias\. /],
  ['no clusters', git, /`clusters` must be a list/],
  ['no git', 'clusters: [{ name: a }, { name: b }]', /^1:1: `git.url` is required/],
  ['a name that climbs', `${git}clusters: [{ name: ../a }]`, /`name` must start with a letter/],
  ['too many clusters', many(5001), /more than 5000 clusters/],
  ['an alias bomb', `x-0: &a0 [1]\n${bomb}`, /aliases expanded/],
  ['Latin-1', Buffer.from('git: { author_name: Zoë }', 'latin1'), /neither UTF-8 nor UTF-16/],
  ['a huge file', Buffer.alloc(17 * 2 ** 20, '#'), /larger than 16 MiB/],
])('%s is refused', async (_, text, pattern) => {
  expect(await problems(text)).toEqual([expect.stringMatching(pattern)]);
});

test('the largest fleet loads, and --only must name something in it', async () => {
  expect(Object.keys(await specs(many(5000)))).toHaveLength(5000);
  expect(await problems(many(2), { only: ['c1', 'c2'] })).toEqual([expect.stringContaining('--only names "c2"')]);
});

test.each(['release_mirror: URL', 'kubernetes: { proxy_url: URL }'])('a password in %s is refused', async (line) => {
  const text = `${git}defaults: { ${line.replace('URL', '"https://me:hunter2@host"')} }\nclusters: [{ name: a }]`;
  expect(await problems(text)).toEqual([expect.stringContaining('holds a password')]);
});

test('a fleet may mix methods, and each cluster inherits what its method takes', async () => {
  const { a, b, c } = await specs(`${git}
defaults: { log_level: debug, interval: 5m, sync: { url: "oci://registry.example.com/fleet" } }
clusters:
  - { name: a }
  - { name: b, method: install, sync: { tag: v2 } }
  - { name: c, method: install, sync: null }
`);
  expect(a).toMatchObject({ git: { branch: 'main' }, install: { interval: '5m', logLevel: 'debug' } });
  expect(b).toMatchObject({
    sync: { kind: 'OCIRepository', tag: 'v2' },
    install: { syncFolder: 'clusters/b', logLevel: 'debug' },
  });
  expect([b.git, c.git, c.sync]).toEqual([undefined, undefined, undefined]);
});

test.each([
  [`${git}clusters: [{ name: a, patches: "[]" }]`, '`patches` is only for clusters with method: install'],
  [`${git}defaults: { patches: "[]" }\nclusters: [{ name: a }]`, '`patches` is only for clusters with method: install'],
  ['clusters: [{ name: a, method: install, path: x }]', '`path` is only for clusters with method: bootstrap'],
  [`${git}clusters: [{ name: a, method: helm }]`, '`method` must be bootstrap or install'],
])('an attribute that would reach no cluster is refused: %s', async (text, words) => {
  expect(await problems(text)).toEqual([expect.stringContaining(words)]);
});

test.each([
  ['intervall', 'Did you mean interval?'],
  ['wiat_for', 'Did you mean wait_for?'],
  ['component_extra', 'Did you mean components_extra?'],
  ['colour', 'The attributes here are name, wave,'],
])('the mistyped attribute %s gets the nearest name, if one is near', async (key, remedy) =>
  expect(await problems(`${git}clusters: [{ name: a, ${key}: x }]`)).toEqual([expect.stringContaining(remedy)]),
);
