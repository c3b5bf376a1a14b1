import { execFileSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { beforeAll, expect, it } from 'vitest';
import { embedRelease } from '../../../scripts/embed-release.js';
import { type ComponentOptions, renderComponents } from '../../../src/manifests/components.js';
import { embeddedRelease } from '../../../src/manifests/embedded.js';
import { releaseFromComponents } from '../../../src/manifests/recover.js';
import type { Release } from '../../../src/manifests/release.js';
import { Releases } from '../../../src/manifests/releases.js';
import { renderSync } from '../../../src/manifests/sync.js';
import { writeYaml } from '../../../src/manifests/yaml-writer.js';
import { coreComponents, extraComponents, requiredComponents } from '../../../src/spec/flux.js';
import { runOperation } from '../../../src/support/operation.js';
import { withScratch } from '../../../src/support/scratch.js';
import { program } from '../../lab/programs.js';
import { seeded } from '../../support/random.js';
import { fluxPrograms, type LabVersion, startReleaseServer } from '../../support/release-server.js';
import { defaults } from '../../unit/manifests/fixtures.js';

type Flux = (...args: string[]) => string;

let flux: Flux;
const subjects = {} as Record<LabVersion, { flux: Flux; release: Release }>;
const versions = Object.keys(fluxPrograms) as LabVersion[];

async function cliOf(version: LabVersion): Promise<Flux> {
  const path = await program(fluxPrograms[version]);
  return (...args) => execFileSync(path, [...args, '--export'], { encoding: 'utf8' });
}

beforeAll(async () => {
  flux = await cliOf('v2.8.8');
  await embedRelease();
  subjects['v2.8.8'] = { flux, release: (await embeddedRelease()) as Release };

  const server = await startReleaseServer();
  await server.add('v2.8.3');
  const release = await withScratch((cacheDir) =>
    runOperation({ timeout: 60_000 }, (operation) =>
      new Releases().load('v2.8.3', { mirror: server.url, cacheDir }, operation),
    ),
  ).finally(server.stop);
  subjects['v2.8.3'] = { flux: await cliOf('v2.8.3'), release };
});

it.each(versions)('renders the defaults as the flux CLI %s does', (version) => {
  const { flux, release } = subjects[version];
  expect(renderComponents(release, defaults)).toBe(flux('install'));
});

it('leaves a current embedded release alone', async () => {
  const inode = () => statSync(new URL('../../../src/manifests/embedded-release.generated.js', import.meta.url)).ino;
  const before = inode();
  await embedRelease();
  expect(inode()).toBe(before);
});

const draws = versions.flatMap((version) => [1, 2, 3, 4, 5, 6, 7, 8].map((seed) => [version, seed] as const));

it.each(draws)('renders and recovers random options as the flux CLI %s does (seed %i)', (version, seed) => {
  const { flux, release } = subjects[version];
  const random = seeded(seed);
  const optional = [...coreComponents.slice(2), ...extraComponents];
  const options: ComponentOptions = {
    namespace: random.pick(['flux-system', 'admin', '1-2', 'flux-system-2', `n${random.text('ab-1', 0, 50)}x`]),
    components: random.shuffle([...requiredComponents, ...random.subset(optional)]),
    registry: random.pick(['', 'ghcr.io/fluxcd', '10.0.0.1:5000/a/b']),
    imagePullSecret: random.pick([undefined, 'pull', 'yes']),
    watchAllNamespaces: random.chance(),
    networkPolicy: random.chance(),
    logLevel: random.pick(['debug', 'info', 'error']),
    clusterDomain: random.pick(['cluster.local', 'a.b.example.test']),
    tolerationKeys: random.subset(['node.example.test/role', 'true', '123', '1e3', 'on', 'a']),
  };
  const expected = flux(
    'install',
    `--namespace=${options.namespace}`,
    `--components=${options.components}`,
    `--registry=${options.registry}`,
    `--image-pull-secret=${options.imagePullSecret ?? ''}`,
    `--watch-all-namespaces=${options.watchAllNamespaces}`,
    `--network-policy=${options.networkPolicy}`,
    `--log-level=${options.logLevel}`,
    `--cluster-domain=${options.clusterDomain}`,
    `--toleration-keys=${options.tolerationKeys}`,
  );
  expect(renderComponents(release, options)).toBe(expected);

  const other = { ...defaults, components: requiredComponents, registry: '', networkPolicy: options.networkPolicy };
  expect(renderComponents(releaseFromComponents(expected), other)).toBe(renderComponents(release, other));
});

it.each([
  ['main', './clusters/production', false],
  ['1.0', `./${'some words '.repeat(16)}end`, true],
  ['a#b', `./${"it's: long ".repeat(16)}end`, false],
  ['größe', `./${'😀  wide x '.repeat(16)}end`, true],
])('renders the sync objects for the branch %s as the flux CLI does', (branch, path, recurseSubmodules) => {
  const url = 'https://git.example.test/fleet.git';
  const source = flux(
    ...['create', 'source', 'git', 'fleet', '--namespace=123', `--url=${url}`, `--branch=${branch}`],
    ...['--interval=90s', '--secret-ref=on', `--recurse-submodules=${recurseSubmodules}`],
  );
  const kustomization = flux(
    ...['create', 'kustomization', 'root', '--namespace=123', '--source=fleet', `--path=${path}`],
    ...['--interval=10m', '--prune'],
  );
  const names = { namespace: '123', gitRepositoryName: 'fleet', kustomizationName: 'root', secretName: 'on' };
  const sync = { kind: 'GitRepository', url, ref: { branch }, recurseSubmodules, intervalMs: 90_000 } as const;
  expect(renderSync({ ...names, path }, { ...sync, secretName: names.secretName })).toBe(`${source}${kustomization}`);
});

it('quotes text as the flux CLI does', () => {
  const random = seeded('quotes');
  const alphabets = ['0178e.x_-+:ob', "ab :#'-?", '[]{}&*!|>%@`~=<\\a', 'é😀a\t'];
  const texts = [
    ...'yes On NULL nUll ~ y .inf -.Inf 1:30 1:60 1e999 0b-1 .1_0 ._1 << = --- a#b'.split(' '),
    ...'2020-01-01 2020-02-30 2020-1-1t1:2:3Z 2020-01-01T25:00:00Z 0xFFFFFFFFFFFFFFFF 0x1FFFFFFFFFFFFFFFF'.split(' '),
    ...Array.from({ length: 1500 }, () => random.text(random.pick(alphabets), 1, 5)),
  ];
  // This flag hands any number of texts to the writer that Flux uses for every file.
  const printed = flux(
    'create',
    'source',
    'git',
    'fleet',
    '--url=https://git.example.test/a',
    '--branch=main',
    ...texts.map((text) => `--sparse-checkout-paths=${text}`),
  );
  expect(printed).toContain(writeYaml({ spec: { sparseCheckout: texts } }).replace('spec:\n', ''));
});
