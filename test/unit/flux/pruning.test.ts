import { beforeAll, describe, expect, test, vi } from 'vitest';
import { pathWith } from '../../lab/programs.js';
import { seeded } from '../../support/random.js';
import { apps, appsItself, check, db, dropDb, files, marked, suspendedBy, web } from './apps.js';
import { comparisonOf, configMap, gitRepository, inventory, kustomization, object, yaml } from './worlds.js';

beforeAll(async () => void vi.stubEnv('PATH', await pathWith(['kustomize'])));

const both = (first, second) => (live) => [first(live), second(live)];
const notReady = (name, reason) => (live) => {
  live[name].status = { ...live[name].status, conditions: [{ type: 'Ready', status: 'False', reason }] };
};

describe('pruning', () => {
  const ownedByOther = marked('labels', 'name', 'other');

  test.each([
    ['a dropped file', { commit: dropDb }, { deletions: [db] }],
    ['a renamed file', { commit: { ...dropDb, 'apps/deep/data.yml': files['apps/db.yaml'] } }, {}],
    [
      'a file that loses its YAML ending',
      { commit: { ...dropDb, 'apps/db.json': files['apps/db.yaml'] } },
      { deletions: [db] },
    ],
    [
      'a file that somebody else has dropped already',
      { behind: dropDb, commit: { 'apps/web.yaml': null, 'apps/new.yaml': yaml(configMap('new')) } },
      { deletions: [web] },
    ],
    ['a Kustomization that does not prune', { files: { ...files, ...apps({ prune: false }) }, commit: dropDb }, {}],
    ['an object that is gone already', { commit: dropDb, edit: (live) => delete live['ConfigMap db'] }, {}],
    [
      'an object that another Kustomization applied last, which its own may take back first',
      { commit: dropDb, edit: ownedByOther },
      { deletions: [db] },
    ],
    ['not while that is suspended', { commit: dropDb, edit: both(ownedByOther, suspendedBy('apps', 'flux')) }, {}],
    [
      'nor if it only creates the object',
      { commit: dropDb, edit: both(ownedByOther, marked('annotations', 'ssa', 'IfNotPresent')) },
      {},
    ],
    ['the prune annotation', { commit: dropDb, edit: marked('annotations', 'prune', 'disabled') }, {}],
    ['the prune label, in capitals', { commit: dropDb, edit: marked('labels', 'prune', 'Disabled') }, {}],
    [
      'the prune annotation with another value',
      { commit: dropDb, edit: marked('annotations', 'prune', 'enabled') },
      { deletions: [db] },
    ],
    ['the reconcile annotation', { commit: dropDb, edit: marked('annotations', 'reconcile', 'disabled') }, {}],
    ['the ssa annotation', { commit: dropDb, edit: marked('annotations', 'ssa', 'Ignore') }, {}],
    ['a name prefix', { commit: apps({ namePrefix: 'new-' }) }, { deletions: [db, web] }],
    ['a target namespace', { commit: apps({ targetNamespace: 'shop' }) }, { deletions: [db, web] }],
    ['another interval', { commit: apps({ interval: '1h' }) }, {}],
    [
      'a kustomization that lists one file',
      { commit: { 'apps/kustomization.yaml': 'resources: [web.yaml]' } },
      { deletions: [db] },
    ],
    [
      'a child that may sync the new files before its parent points it at them',
      { commit: { ...dropDb, ...apps({ path: './next' }), 'next/all.yaml': yaml(configMap('db'), configMap('web')) } },
      { deletions: [db] },
    ],
    [
      'an object in a remote cluster, which cannot be looked up',
      { files: { ...files, ...apps({ kubeConfig: {} }) }, commit: dropDb, edit: (live) => delete live['ConfigMap db'] },
      { deletions: [db] },
    ],
  ])('%s', check);

  test('a generated ConfigMap is superseded by its successor, and an object in two inventories is shared', async () => {
    const generator = (value) => ({
      'apps/kustomization.yaml': `resources: [db.yaml]\nconfigMapGenerator: [{name: made, namespace: default, literals: [a=${value}]}]`,
    });
    const twin = { ...kustomization('twin', './elsewhere'), status: inventory(configMap('db')) };
    const commit = { ...generator(2), 'apps/db.yaml': yaml(configMap('other')) };
    const { found } = await comparisonOf({ files: { ...files, ...generator(1) }, given: [twin], commit });
    expect(found.deletions).toMatchObject([
      { object: { metadata: { name: 'db' } }, isSuperseded: false, isShared: true },
      { object: { metadata: { name: expect.stringMatching(/^made-/) } }, isSuperseded: true, isShared: false },
    ]);
  });
});

describe('what is deleted with an object', () => {
  const dropApps = { 'cluster/apps.yaml': yaml(configMap('placeholder')) };
  const withApps = (spec) => ({ files: { ...files, ...apps(spec) }, commit: dropApps });
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'gears.example.com' },
    spec: { group: 'example.com', names: { kind: 'Gear' }, versions: [{ name: 'v1', served: true }] },
  };
  const gear = object('Gear', 'big', { apiVersion: 'example.com/v1' });
  const holding = (each) => ({ files: { ...files, 'apps/db.yaml': yaml(each) }, commit: dropDb });

  const claim = (owners) => ({
    ...object('PersistentVolumeClaim', 'data'),
    metadata: { name: 'data', namespace: 'default', ownerReferences: owners.map((uid) => ({ uid })) },
  });
  const volume = (policy) => ({
    apiVersion: 'v1',
    kind: 'PersistentVolume',
    metadata: { name: 'disk' },
    spec: { persistentVolumeReclaimPolicy: policy, claimRef: { name: 'data', namespace: 'default' } },
  });
  const gearId = 'default_big_example.com_Gear';
  const ownGear = 'Gear big < Kustomization apps';

  test.each([
    ["a Kustomization's inventory", withApps({}), { deletions: [db, web, appsItself] }],
    ['not if it does not prune', withApps({ prune: false }), { deletions: [appsItself] }],
    [
      'unless its policy is Delete',
      withApps({ prune: false, deletionPolicy: 'Delete' }),
      { deletions: [db, web, appsItself] },
    ],
    ['not if its policy is Orphan', withApps({ deletionPolicy: 'Orphan' }), { deletions: [appsItself] }],
    ['not if it is suspended', { commit: dropApps, edit: suspendedBy('apps', 'flux') }, { deletions: [appsItself] }],
    [
      "a namespace's contents",
      { ...holding(object('Namespace', 'shop')), given: [object('Secret', 'by-hand', { namespace: 'shop' })] },
      { deletions: ['Namespace shop < Kustomization apps', 'Secret by-hand < Namespace shop'] },
    ],
    [
      "a CRD's objects",
      { ...holding(crd), given: [gear] },
      {
        deletions: [
          'CustomResourceDefinition gears.example.com < Kustomization apps',
          'Gear big < CustomResourceDefinition gears.example.com',
        ],
      },
    ],
    [
      'the same if the change itself deletes the CRD',
      { given: [crd, gear], deleted: [crd] },
      { deletions: ['Gear big < CustomResourceDefinition gears.example.com'] },
    ],
    [
      'nothing, if the change itself deletes a Kustomization',
      { commit: dropApps, deleted: [kustomization('apps', '')] },
      {},
    ],
    [
      'what it owns, without its pods, and the volume of a claim',
      { ...holding(gear), given: [claim([gearId]), volume('Delete'), { ...claim([gearId]), kind: 'Pod' }] },
      {
        deletions: [
          ownGear,
          'PersistentVolume disk < PersistentVolumeClaim data',
          'PersistentVolumeClaim data < Gear big',
        ],
      },
    ],
    [
      'no volume that is retained',
      { ...holding(gear), given: [claim([gearId]), volume('Retain')] },
      { deletions: [ownGear, 'PersistentVolumeClaim data < Gear big'] },
    ],
    [
      'nothing that has another owner too',
      { ...holding(gear), given: [claim([gearId, 'other'])] },
      { deletions: [ownGear] },
    ],
    [
      'an object that loses its protection in the commit that drops its Kustomization',
      {
        files: {
          ...files,
          'apps/db.yaml': yaml(configMap('db', { annotations: { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } })),
        },
        commit: { ...dropApps, 'apps/db.yaml': files['apps/db.yaml'] },
      },
      { deletions: [db, web, appsItself] },
    ],
  ])('%s', check);

  test('whatever takes a claim with it holds data, and so does a namespace with contents', async () => {
    const more = { 'apps/db.yaml': yaml(gear, object('Namespace', 'shop'), object('Namespace', 'empty')) };
    const given = [
      claim([gearId]),
      configMap('note', { namespace: 'shop' }),
      configMap('kube-root-ca.crt', { namespace: 'empty' }),
    ];
    const { found } = await comparisonOf({ files: { ...files, ...more }, commit: dropApps, given });
    const holders = found.deletions.filter((each) => each.holdsData).map((each) => each.object.metadata.name);
    expect(holders).toEqual(['big', 'apps', 'shop', 'data']);
  });

  test('a namespace in another cluster is not taken for ours', async () => {
    const remote = {
      ...files,
      ...apps({ kubeConfig: { secretRef: { name: 'edge' } } }),
      'apps/db.yaml': yaml(object('Namespace', 'flux-system')),
    };
    const { found } = await comparisonOf({ files: remote, commit: dropDb });
    expect(found.deletions).toMatchObject([
      { object: { kind: 'Namespace' }, cluster: 'flux-system/edge', holdsData: true },
    ]);
  });
});

describe('updates that delete', () => {
  const claim = (storageClassName, more = {}) =>
    yaml(object('PersistentVolumeClaim', 'data', { spec: { storageClassName }, ...more }));
  const withClaim = (spec, more = {}) => ({
    files: { ...files, ...apps(spec), 'apps/db.yaml': claim('fast', more) },
    commit: { 'apps/db.yaml': claim('slow') },
  });
  const replaced = { deletions: ['PersistentVolumeClaim data < Kustomization apps'] };
  const database = (replicas, whenScaled) => ({
    'apps/db.yaml': yaml(
      object('StatefulSet', 'db', {
        apiVersion: 'apps/v1',
        spec: {
          replicas,
          persistentVolumeClaimRetentionPolicy: { whenScaled },
          volumeClaimTemplates: [{ metadata: { name: 'data' } }],
        },
      }),
    ),
  });
  const scaled = (policy) => ({
    files: { ...files, ...database(2, policy) },
    commit: database(1, policy),
    given: ['data-db-0', 'data-db-1', 'data-dbx-1'].map((name) => object('PersistentVolumeClaim', name)),
  });
  const gear = (size) => ({
    'apps/db.yaml': yaml(object('Gear', 'big', { apiVersion: 'example.com/v1', spec: { size } })),
  });

  test.each([
    ['an immutable field under force', withClaim({ force: true }), replaced],
    [
      'the same with the annotation on the live object',
      withClaim({}, { annotations: { 'kustomize.toolkit.fluxcd.io/force': 'enabled' } }),
      replaced,
    ],
    ['the same without force', withClaim({}), {}],
    [
      'another field under force',
      { ...withClaim({ force: true }), commit: { 'apps/db.yaml': claim('fast', { annotations: { a: 'b' } }) } },
      {},
    ],
    [
      'a custom resource under force, with no server to ask',
      { files: { ...files, ...apps({ force: true }), ...gear(1) }, commit: gear(2) },
      { unknown: [expect.stringMatching(/^apps: Only a dry run/)] },
    ],
    ['fewer replicas', scaled('Delete'), { deletions: ['PersistentVolumeClaim data-db-1 < Kustomization apps'] }],
    [
      'another field, while an autoscaler sets the replicas',
      {
        ...scaled('Delete'),
        files: { ...files, ...database(undefined, 'Delete') },
        commit: {
          'apps/db.yaml': database(undefined, 'Delete')['apps/db.yaml'].replace('"spec":{', '$&"minReadySeconds":1,'),
        },
      },
      {},
    ],
    ['fewer replicas that retain their claims', scaled('Retain'), {}],
  ])('%s', check);
});

describe('moves', () => {
  const two = (spec) => ({
    ...files,
    ...apps(spec),
    'cluster/infra.yaml': yaml(kustomization('infra', './infra')),
    'infra/a.yaml': yaml(configMap('a')),
  });
  const commit = { ...dropDb, 'infra/db.yaml': files['apps/db.yaml'] };

  test('an object may be pruned before another Kustomization applies it', async () => {
    const { found } = await comparisonOf({ files: two({}), commit });
    expect(found.deletions).toMatchObject([
      { object: { metadata: { name: 'db' } }, returnsWith: { metadata: { name: 'infra' } } },
    ]);
  });

  test('but not by one that waits for the other', () =>
    check('', { files: two({ dependsOn: [{ name: 'infra' }] }), commit }, {}));
});

describe('suspension', () => {
  test.each([
    [
      'a suspension by hand postpones the deletion',
      { commit: dropDb, edit: suspendedBy('apps', 'flux') },
      { postponed: [db] },
    ],
    [
      "a root's suspension does not",
      {
        files: { ...files, 'cluster/own.yaml': yaml(configMap('own')) },
        commit: { 'cluster/own.yaml': null },
        edit: suspendedBy('root', 'flux'),
      },
      { deletions: ['ConfigMap own < Kustomization root'] },
    ],
  ])('%s', check);
});

describe('a deletion that is committed already counts if the change releases it', () => {
  const own = (spec) => ({ 'cluster/own.yaml': yaml(gitRepository(spec, 'own')) });
  const reading = (source, spec = {}) => ({
    files: { ...files, ...own(source), ...apps({ ...spec, sourceRef: { kind: 'GitRepository', name: 'own' } }) },
    behind: dropDb,
  });
  const login = (name) => ({ secretRef: { name } });
  const refused = notReady('GitRepository own', 'GitOperationFailed');
  const rotating = (name) => ({
    applied: [object('Secret', name, { namespace: 'flux-system', stringData: { password: 'new' } })],
  });
  const dependent = { files: { ...files, ...apps({ dependsOn: [{ name: 'gone' }] }) }, behind: dropDb };
  const waiting = notReady('Kustomization apps', 'DependencyNotReady');

  test.each([
    ['a source that is resumed', { ...reading({ suspend: true }), commit: own({}) }, { deletions: [db] }],
    ['not one that is suspended', { ...reading({}), commit: own({ suspend: true }) }, {}],
    [
      'another login for a source that fails',
      {
        ...reading(login('old')),
        edit: refused,
        commit: own(login('new')),
      },
      { deletions: [db] },
    ],
    ['not for one that works', { ...reading(login('old')), commit: own(login('new')) }, {}],
    ['a new token in its Secret', { ...reading(login('old')), edit: refused, ...rotating('old') }, { deletions: [db] }],
    ['not in another Secret', { ...reading(login('old')), edit: refused, ...rotating('other') }, {}],
    ['nor while the former token works', { ...reading(login('old')), ...rotating('old') }, {}],
    ['a dependency that it waits for goes', { ...dependent, edit: waiting, commit: apps() }, { deletions: [db] }],
    ['not one that is ready', { ...dependent, commit: apps() }, {}],
  ])('%s', check);
});

test('equal inputs are not built', async () => {
  const more = { 'cluster/infra.yaml': yaml(kustomization('infra', './infra')), 'infra/a.yaml': yaml(configMap('a')) };
  expect((await comparisonOf({ files: { ...files, ...more }, commit: { 'README.md': 'Fleet' } })).builds).toEqual([]);
  expect(new Set((await comparisonOf({ files: { ...files, ...more }, commit: dropDb })).builds)).toEqual(
    new Set(['apps']),
  );
});

test('an ignore rule with many stars is no burden', () =>
  check(
    '',
    { commit: { '.sourceignore': `${'*a'.repeat(13)}*b`, [`apps/${'a'.repeat(200)}.yaml`]: yaml(configMap('long')) } },
    {},
  ));

test('a change that reaches too deep is unknown', async () => {
  const level = (depth) => kustomization(`level-${depth}`, `./level-${depth}`);
  const chain = Array.from({ length: 101 }, (_, depth) => [`level-${depth}/next.yaml`, yaml(level(depth + 1))]);
  const { told } = await comparisonOf({
    files,
    commit: { 'cluster/deep.yaml': yaml(level(0)), ...Object.fromEntries(chain) },
  });
  expect(told).toEqual({ unknown: ['root: The change reaches more than 100 steps deep'] });
});

test.each(Array.from({ length: 40 }, (_, seed) => seed))(
  'tree %i loses exactly what lies under its dropped files',
  async (seed) => {
    const random = seeded(seed);
    const tree = { 'cluster/stays.yaml': yaml(configMap('root-stays')) };
    const under: Record<string, string[]> = {};
    const grow = (folder, depth) =>
      Array.from({ length: random.integer(1, 3) }, (_, index) => {
        const name = `${folder}-${index}`;
        const path = `${folder}/${index}.yaml`;
        const isParent = depth < 3 && random.chance();
        tree[path] = yaml(isParent ? kustomization(name, `./${name}`) : configMap(name));
        if (isParent) tree[`${name}/stays.yaml`] = yaml(configMap(`${name}-stays`));
        under[path] = isParent ? [name, `${name}-stays`, ...grow(name, depth + 1)] : [name];
        return under[path];
      }).flat();
    grow('cluster', 0);
    const dropped = random.subset(Object.keys(under));
    const { found } = await comparisonOf({
      files: tree,
      commit: Object.fromEntries(dropped.map((path) => [path, null])),
    });
    const names = found.deletions.map((each) => each.object.metadata.name);
    expect(names.toSorted()).toEqual([...new Set(dropped.flatMap((path) => under[path]))].sort());
  },
);
