import { randomBytes } from 'node:crypto';
import { mkdtempSync, writeFileSync } from 'node:fs';
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Cluster, type GitServer, type Lab, type Repository, startLab } from '../lab/lab.js';
import { startProgram } from '../lab/processes.js';
import { pathWith } from '../lab/programs.js';
import type { FileChanges } from '../lab/repository.js';
import { twoControllers } from '../support/components.js';
import { workload } from '../support/flux.js';
import { cliCommand } from '../support/product.js';
import { pack, type ReleaseServer, smallRelease, startReleaseServer } from '../support/release-server.js';

const mebibyte = 1024 * 1024;
const folder = 'clusters/prod/flux-system';
const marker = 'not-for-the-repository';

let lab: Lab;
let cluster: Cluster;
let server: GitServer;
let releases: ReleaseServer;
let untouched: Repository;
/** Stands for the rest of the machine: no case may read its one file, or add another. */
let outside: string;
let scratch: string;
let count = 0;

beforeAll(async () => {
  lab = await startLab();
  [cluster, server, releases] = await Promise.all([
    lab.cluster({ controllers: false }),
    lab.gitServer(),
    startReleaseServer(),
  ]);
  untouched = await repositoryWith({ 'README.md': 'Fleet' });
  [outside, scratch] = [mkdtempSync(join(lab.dir, 'outside-')), mkdtempSync(join(lab.dir, 'tmp-'))];
  writeFileSync(join(outside, 'marker.yaml'), workload(marker));
});
afterAll(() => Promise.all([lab.stop(), releases.stop()]));

const repositoryWith = (files: FileChanges) => server.createRepository(`fleet-${++count}`, { files });

function file(content: string | Buffer, name = 'input.yaml') {
  const path = join(mkdtempSync(join(lab.dir, 'file-')), name);
  writeFileSync(path, content);
  return path;
}

/** Node and each program that it starts get 768 MiB of memory, and a minute of processor time. */
async function runCapped(command: readonly string[]) {
  const env = {
    PATH: await pathWith(['kustomize']),
    HOME: lab.dir,
    TMPDIR: scratch,
    KUBECONFIG: cluster.kubeconfig,
    GIT_PASSWORD: 'token',
  };
  const capped = `ulimit -d ${768 * 1024} && ulimit -t 60 && ulimit -c 0 && exec "$@"`;
  return startProgram('sh', ['-c', capped, 'sh', ...command], { env, cwd: scratch }).finished;
}

async function expectRefusal(args: readonly string[], words: readonly string[], repository = untouched) {
  const refs = await repository.git('for-each-ref');
  const { status, stdout, stderr } = await runCapped([...cliCommand, ...args, '--timeout=1m']);
  expect(status, stderr.slice(0, 2000)).toBe(1);
  for (const each of words) expect(stderr.slice(0, 2000)).toContain(each);
  expect(stderr.length).toBeLessThan(2000);
  expect(stdout + stderr).not.toContain(marker);
  expect(await repository.git('for-each-ref')).toBe(refs);
  expect(await cluster.writes()).toEqual([]);
  expect([await readdir(outside), await readdir(scratch)]).toEqual([['marker.yaml'], []]);
  expect(await readFile(join(outside, 'marker.yaml'), 'utf8')).toBe(workload(marker));
}

function bootstrap({ url }: Repository, ...flags: string[]) {
  const git = [`--url=${url}`, '--token-auth', '--allow-insecure-http'];
  return ['bootstrap', 'git', ...git, '--path=clusters/prod', '--health-check=skip', ...flags];
}

const refusesFlags = (flags: string[], ...words: string[]) => expectRefusal(bootstrap(untouched, ...flags), words);

async function refusesFiles(files: FileChanges, ...words: string[]) {
  const repository = await repositoryWith(files);
  await expectRefusal(bootstrap(repository), words, repository);
}

const kustomization = (...resources: string[]) =>
  `resources: ${JSON.stringify(['gotk-components.yaml', 'gotk-sync.yaml', ...resources])}\n`;
const listing = (content: FileChanges[string]) => ({
  [`${folder}/kustomization.yaml`]: kustomization('more.yaml'),
  [`${folder}/more.yaml`]: content,
});

test('the cap on memory holds', async () => {
  const allocate = (mebibytes: number) => runCapped([process.execPath, '-e', `Buffer.alloc(${mebibytes * mebibyte})`]);
  expect([(await allocate(100)).status, (await allocate(800)).status]).toEqual([0, 1]);
});

describe('options', () => {
  test.each([
    ['--path=../elsewhere', '`--path` must stay inside the repository'],
    ['--path=clusters/.git/hooks', '`--path` must not pass through a folder named .git'],
    ['--branch=--output=OUTSIDE/made', '`--branch` must be a name that Git allows'],
    ['--url=--upload-pack=touch OUTSIDE/made', '`--url` must look like https://'],
    ['--url=ssh://-oLogLevel=debug/fleet', '`--url` must look like https://'],
    ['--url=ext::touch OUTSIDE/made', '`--url` must look like https://'],
    ['--author-name=Flux\ncommitter Other', '`--author-name` must be one line'],
    ['--author-email=a@example.com> 0 +0000\nparent 0', '`--author-email` must be one line'],
    ['--version=../../v2.8.8', '`--version` must be'],
  ])('%j is refused', (flag, words) => refusesFlags([flag.replace('OUTSIDE', outside)], words));

  test('an extra file cannot leave the Flux folder', () =>
    refusesFlags(
      [`--extra-file=../shop.yaml=${file(workload())}`],
      '`--extra-file`',
      'must lie inside the Flux folder',
    ));

  test('a file without end is not read to its end', () =>
    refusesFlags(['--ca-file=/dev/zero'], '--ca-file cannot be read', 'larger than 4 MiB', 'Give the path'));

  test('an empty key file does not turn signing off', () =>
    refusesFlags([`--ssh-signing-key-file=${file('')}`], '--ssh-signing-key-file is empty', 'Fill it'));

  test.each([
    ['--client-key=', 'cannot be read'],
    ['--kubeconfig=', '`--kubeconfig` must be the path'],
  ])('%s with the content in place of the path does not print it', (flag, words) =>
    refusesFlags([`${flag}first line\n${marker}\n`], words),
  );
});

describe('the repository', () => {
  const leaves = ['which is outside the repository', 'Use a relative path within it'];

  test('an override cannot name a file of this machine', () => {
    const override = file(kustomization(join(outside, 'marker.yaml')));
    return refusesFlags([`--kustomization-override=${override}`], `${folder}/kustomization.yaml refers to`, ...leaves);
  });

  test('a generator in a base cannot climb out', () => {
    const path = `${'../'.repeat(20)}${outside}/marker.yaml`;
    const files = {
      [`${folder}/kustomization.yaml`]: kustomization('../../../base'),
      'base/kustomization.yaml': `configMapGenerator: [{ name: copy, files: ["key=${path}"] }]`,
    };
    return refusesFiles(files, 'base/kustomization.yaml refers to', ...leaves);
  });

  test('a listed symlink is not followed', () =>
    refusesFiles(listing({ symlinkTo: join(outside, 'marker.yaml') }), 'more.yaml is a symlink', 'Refer to ordinary'));

  test.each([
    ['clusters', 'passes through clusters, which is a symlink'],
    [`${folder}/gotk-sync.yaml`, 'gotk-sync.yaml in the repository is a symlink'],
  ])('nothing is written through a symlink at %s', (path, words) =>
    refusesFiles({ [path]: { symlinkTo: outside } }, words, 'Move it out of the way'),
  );

  test('a file stands where the folder should be', () =>
    refusesFiles({ [folder]: 'text' }, `${folder}, which is a file`, 'Move it out of the way'));

  test('a submodule stands where the folder should be', async () => {
    const repository = await repositoryWith({ 'README.md': 'Fleet' });
    await repository.git('update-index', '--add', '--cacheinfo', `160000,${await repository.head()},clusters/prod`);
    const author = ['-c', 'user.name=User', '-c', 'user.email=user@example.com'];
    const commit = await repository.git(...author, 'commit-tree', '-m', 'Add', await repository.git('write-tree'));
    await repository.git('update-ref', 'refs/heads/main', commit);
    await expectRefusal(bootstrap(repository), ['clusters/prod, which is a submodule', 'Move it'], repository);
  });

  test('folders are nested too deeply', () =>
    refusesFiles({ [`${folder}/${'a/'.repeat(60)}b.yaml`]: '' }, `${folder} leads more than 50 levels`, 'Move what'));

  test('a file is too large', () =>
    refusesFiles(listing(Buffer.alloc(33 * mebibyte, ' ')), 'more.yaml is larger than 32 MiB', 'Split it'));
});

describe('YAML', () => {
  const levels = Array.from(
    { length: 12 },
    (_, level) => `x-${level + 1}: &l${level + 1} [${`*l${level},`.repeat(9)}]`,
  );
  const manyValues = ['x-0: &l0 x', ...levels, ''].join('\n');
  const longText = `x-text: &text ${'x'.repeat(mebibyte)}\n`;
  const longTexts = `${longText}x-list: [${'*text,'.repeat(5000)}]\n`;
  const deep = `x-deep: ${'['.repeat(100_000)}${']'.repeat(100_000)}\n`;
  const remedy = 'Use fewer aliases';
  const faults = [
    [
      'aliases that only kustomize could not hold',
      `x-0: &l0 x\n${levels.slice(0, 6).join('\n')}`,
      'add more than 100000',
    ],
    ['aliases of a long text', longTexts, 'more than 64 MiB'],
    ['deep nesting', deep, 'more than 100 levels deep'],
  ];

  test.each(faults)('%s in a listed file', (_, yaml, cause) =>
    refusesFiles(listing(workload() + yaml), `${folder}/more.yaml is too large`, cause, remedy),
  );

  test('aliases in a patch file', () => {
    const files = {
      [`${folder}/kustomization.yaml`]: `${kustomization()}patches: [{ path: patch.yaml }]`,
      [`${folder}/patch.yaml`]: workload() + manyValues,
    };
    return refusesFiles(files, `${folder}/patch.yaml is too large`, 'values', remedy);
  });

  test('aliases in an inline patch', () => {
    const override = `${kustomization()}patches: ${JSON.stringify([{ patch: workload() + manyValues }])}`;
    return refusesFlags([`--kustomization-override=${file(override)}`], 'kustomization.yaml is too large', remedy);
  });

  test('aliases in the override', () =>
    refusesFlags(
      [`--kustomization-override=${file(kustomization() + manyValues)}`],
      '`--kustomization-override` is too large',
      'values',
      remedy,
    ));

  test.each([
    [manyValues, 'is too large'],
    ['\tindented: by a tab', 'is not valid YAML. Line 8'],
  ])('an extra manifest that cannot be read is not committed and passed over (%#)', (yaml, cause) =>
    refusesFlags([`--extra-file=shop.yaml=${file(workload() + yaml)}`], `"shop.yaml", which ${cause}`),
  );

  test('aliases in a kubeconfig', async () => {
    const path = file(`${manyValues}kind: Config`);
    await refusesFlags([`--kubeconfig=${path}`], `${path} is too large`, 'values', remedy);
  });

  test('millions of values in a kubeconfig, with no alias', async () => {
    const path = file(`users: [${'{},'.repeat(10_000_000)}]`);
    await refusesFlags([`--kubeconfig=${path}`], `${path} is too large`, 'values', remedy);
  });

  test.each([
    ['aliases', manyValues, 'more than 1000000 values'],
    ['deep nesting', deep, 'more than 100 levels deep'],
  ])('%s in a fleet file', (_, yaml, cause) => {
    const path = file(`${yaml}git: { url: "${untouched.url}" }\nclusters: [{ name: lab }]`);
    return expectRefusal(['fleet', 'apply', path], [path, 'too large', cause, remedy]);
  });

  test('aliases in a release', () =>
    refusesRelease(pack(smallRelease(workload() + manyValues)), '.yaml', 'is too large', 'values'));
});

function refusesRelease(archive: Buffer, ...words: string[]) {
  const version = `v2.8.${100 + ++count}`;
  releases.publish(version, archive);
  const parts = [`--components=${twoControllers}`, '--network-policy=false'];
  return refusesFlags([`--version=${version}`, `--release-mirror=${releases.url}`, ...parts], ...words);
}

describe('a release archive', () => {
  const refuses = (archive: Buffer, cause: string) =>
    refusesRelease(archive, 'manifests.tar.gz', cause, 'Set `--release-mirror`');

  test('is too large', () => refuses(randomBytes(9 * mebibyte), 'larger than 8 MiB'));

  test('unpacks to 2 GiB', () =>
    refuses(Buffer.concat(Array(256).fill(gzipSync(Buffer.alloc(8 * mebibyte)))), 'unpacks to more than 32 MiB'));

  test('has entries and links that lead out of it', () =>
    refuses(
      pack([
        { path: `${outside}/made.yaml`, content: workload() },
        { path: `${'../'.repeat(8)}${outside}/made.yaml`, content: workload() },
        { path: 'door', type: 'SymbolicLink', linkpath: outside },
        { path: 'door/marker.yaml', content: 'overwritten' },
        { path: 'rbac.yaml', type: 'SymbolicLink', linkpath: join(outside, 'marker.yaml') },
        { path: 'source-controller.yaml', type: 'Link', linkpath: join(outside, 'marker.yaml') },
      ]),
      'It lacks rbac.yaml, source-controller.yaml',
    ));
});

// It shows that the faults, and not the caps or the shared flags, ended the other runs.
test('sound input is installed under the same caps', async () => {
  const anchors = `${workload()}  copied: &text same\n  again: *text\n`;
  const repository = await repositoryWith(listing(anchors));
  // The other tests expect a cluster that nothing has written to.
  const own = await lab.cluster({ controllers: false });
  const { status, stderr } = await runCapped([
    ...cliCommand,
    ...bootstrap(repository, `--kubeconfig=${own.kubeconfig}`),
  ]);
  expect(status, stderr).toBe(0);
  expect(await repository.files()).toContain(`${folder}/gotk-sync.yaml`);
  expect(await own.writes()).not.toEqual([]);
});
