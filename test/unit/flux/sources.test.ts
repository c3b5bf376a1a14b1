import { beforeAll, describe, expect, test, vi } from 'vitest';
import { pathWith } from '../../lab/programs.js';
import { apps, check, db, dropDb, files, suspendedBy } from './apps.js';
import { configMap, gitRepository, inventory, kustomization, yaml } from './worlds.js';

beforeAll(async () => void vi.stubEnv('PATH', await pathWith(['kustomize'])));

describe('sources', () => {
  const source = (spec) => ({ applied: [gitRepository(spec)] });
  const unreadable = expect.stringMatching(/^apps: The files of GitRepository flux-system\/\w+ cannot be read/);
  const foreign = {
    files: { ...files, ...apps({ sourceRef: { kind: 'GitRepository', name: 'other' } }) },
    given: [gitRepository({}, 'other')],
    edit: (live) => Object.assign(live['GitRepository other'].spec, { url: 'https://git.invalid/other' }),
  };

  test.each([
    ['an ignore file', { commit: { '.sourceignore': 'db.yaml\r\n' } }, { deletions: [db] }],
    ['an ignore file with an exception', { commit: { 'apps/.sourceignore': '*\n!web.yaml\n' } }, { deletions: [db] }],
    ['an ignore file in another folder', { commit: { 'docs/.sourceignore': 'db.yaml' } }, {}],
    ['spec.ignore', source({ ignore: '/apps/db.yaml' }), { deletions: [db] }],
    ['a sparse checkout', source({ sparseCheckout: ['cluster', 'apps/web'] }), { deletions: [db] }],
    [
      "a name that Flux's default rules hide",
      { commit: { ...dropDb, 'apps/cloudbuild.yaml': files['apps/db.yaml'] } },
      { deletions: [db] },
    ],
    [
      'the same, once any rule replaces the defaults',
      { commit: { ...dropDb, 'apps/cloudbuild.yaml': files['apps/db.yaml'], 'docs/.sourceignore': 'x' } },
      {},
    ],
    ['a ref that does not exist, so that the source keeps its artifact', source({ ref: { branch: 'typo' } }), {}],
    [
      'a repository that cannot be read',
      source({ url: 'https://git.invalid/other' }),
      { unknown: [expect.stringMatching(/^root: /), unreadable] },
    ],
    ['an unreadable source that stays as it is', { ...foreign, commit: { 'README.md': 'Fleet' } }, {}],
    [
      'an unreadable source at another ref',
      { ...foreign, applied: [gitRepository({ url: 'https://git.invalid/other', ref: { tag: 'v2' } }, 'other')] },
      { unknown: [unreadable] },
    ],
    [
      'a path inside an included repository',
      source({ include: [{ repository: { name: 'other' }, toPath: 'apps' }] }),
      { unknown: [expect.stringMatching(/^apps: .*apps is a submodule/)] },
    ],
    [
      'a path that goes',
      { commit: { ...dropDb, 'apps/web.yaml': null } },
      { broken: ['apps: The path ./apps is not in the source'] },
    ],
    [
      'a resource that is missing',
      { commit: { 'apps/kustomization.yaml': 'resources: [typo.yaml]' } },
      { broken: [expect.stringMatching(/^apps: apps\/typo.yaml/)] },
    ],
    ['a file that does not parse', { commit: { 'apps/db.yaml': '{' } }, { broken: [expect.stringMatching(/^apps: /)] }],
    [
      'a field of the top kustomization that Flux drops',
      { commit: { 'apps/kustomization.yaml': 'Resources: [web.yaml]\nowner: shop' } },
      { deletions: [db] },
    ],
    [
      'a field of a newer Flux',
      { commit: apps({ pruneHarder: true }) },
      { unknown: ['apps: The effect of spec.pruneHarder of Kustomization flux-system/apps is not known'] },
    ],
    [
      'a source that is suspended',
      { commit: dropDb, edit: (live) => Object.assign(live['GitRepository fleet'].spec, { suspend: true }) },
      { postponed: [db] },
    ],
    [
      'a Kustomization outside the tree that reads the same files',
      {
        files: { ...files, 'other/all.yaml': yaml(configMap('one'), configMap('two')) },
        given: [kustomization('stray', './other')],
        commit: { 'other/all.yaml': yaml(configMap('one')) },
      },
      { deletions: ['ConfigMap two < Kustomization stray'] },
    ],
  ])('%s', check);
});

describe('generated artifacts', () => {
  const generator = (...copy) => ({
    'cluster/generator.yaml': yaml({
      apiVersion: 'source.extensions.fluxcd.io/v1beta1',
      kind: 'ArtifactGenerator',
      metadata: { name: 'cutter', namespace: 'flux-system' },
      spec: { sources: [{ alias: 'repo', kind: 'GitRepository', name: 'fleet' }], artifacts: [{ name: 'cut', copy }] },
    }),
  });
  const whole = { from: '@repo/apps/**', to: '@artifact/' };
  const cut = {
    ...files,
    ...generator(whole),
    ...apps({ path: './', sourceRef: { kind: 'ExternalArtifact', name: 'cut' } }),
  };
  const maker = {
    apiVersion: 'example.com/v1',
    kind: 'Maker',
    metadata: { name: 'maker', namespace: 'flux-system' },
    spec: { from: { kind: 'GitRepository', name: 'fleet' } },
  };
  const foreign = (live) => {
    delete live['ArtifactGenerator cutter'];
    live.artifact = {
      ...gitRepository({}, 'cut'),
      kind: 'ExternalArtifact',
      spec: { sourceRef: { apiVersion: maker.apiVersion, kind: 'Maker', name: 'maker' } },
    };
  };

  test.each([
    ['a dropped file', { files: cut, commit: dropDb }, { deletions: [db] }],
    ['an exclusion', { files: cut, commit: generator({ ...whole, exclude: ['**/{d,x}b.*'] }) }, { deletions: [db] }],
    [
      'a copy that finds nothing',
      { files: cut, commit: generator({ ...whole, from: '@repo/typo/**' }) },
      { broken: [expect.stringMatching(/finds nothing to copy/)] },
    ],
    [
      'an artifact of another controller',
      { files: cut, given: [maker], edit: foreign, commit: dropDb },
      { unknown: [expect.stringMatching(/is not modelled/)] },
    ],
  ])('%s', check);
});

describe('the model checks itself', () => {
  const withStray = (live) => {
    live['ConfigMap stray'] = {
      ...live['ConfigMap db'],
      metadata: { ...live['ConfigMap db'].metadata, name: 'stray' },
    };
    live['Kustomization apps'].status.inventory.entries.push(...inventory(configMap('stray')).inventory.entries);
  };
  const ready = (status, reason) => (live) =>
    Object.assign(live['Kustomization apps'].status, { conditions: [{ type: 'Ready', status, reason }] });
  const harmless = { 'apps/new.yaml': yaml(configMap('new')) };

  test.each([
    [
      'an entry that no revision gives',
      { edit: withStray, commit: harmless },
      { unknown: [expect.stringMatching(/^apps: Its inventory has objects/)] },
    ],
    ['an entry that Flux has yet to prune', { behind: dropDb, commit: harmless }, {}],
    [
      'the same, if Flux fails and the change may mend that',
      { behind: dropDb, edit: ready('False', 'ReconciliationFailed'), commit: harmless },
      { deletions: [db] },
    ],
    [
      'the same, if the change mends the build',
      {
        behind: { 'apps/kustomization.yaml': 'resources: [typo.yaml]' },
        commit: { 'apps/kustomization.yaml': 'resources: [web.yaml]' },
      },
      { deletions: [db] },
    ],
    [
      'the same, if the change resumes it',
      {
        behind: { ...dropDb, ...apps({ suspend: true }) },
        edit: suspendedBy('apps', 'kustomize-controller'),
        commit: apps(),
      },
      { deletions: [db] },
    ],
    [
      'a path that we do not find, although Flux does',
      {
        edit: (live) => ready('True')(live) && Object.assign(live['Kustomization apps'].spec, { path: './lost' }),
        commit: harmless,
      },
      { unknown: [expect.stringMatching(/^apps: Flux has applied it/)] },
    ],
  ])('%s', check);
});
