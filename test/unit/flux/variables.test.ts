// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { beforeAll, describe, expect, test, vi } from 'vitest';
import { pathWith } from '../../lab/programs.js';
import { apps, check, db, dropDb, files } from './apps.js';
import { comparisonOf, configMap, object, sealed, yaml } from './worlds.js';

beforeAll(async () => void vi.stubEnv('PATH', await pathWith(['kustomize'])));

describe('variables', () => {
  const variables = (data, more = {}) => configMap('vars', { namespace: 'flux-system', data, ...more });
  const varied = (name, substitute = undefined) => ({
    files: {
      ...files,
      ...apps({ postBuild: { substitute, substituteFrom: [{ kind: 'ConfigMap', name: 'vars' }] } }),
      'apps/db.yaml': yaml(configMap(name)),
    },
    given: [variables({ env: 'one' })],
  });
  const renamed = { deletions: ['ConfigMap db-one < Kustomization apps'] };

  test.each([
    ['another value in a name', { ...varied('db-${env}'), applied: [variables({ env: 'two' })] }, renamed],
    ['a value that no name uses', { ...varied('db-${env}'), applied: [variables({ env: 'one', size: '2' })] }, {}],
    [
      'a value that goes, with an equal default',
      { ...varied('db-${env:=one}'), applied: [variables({ size: '2' })] },
      {},
    ],
    [
      'a value that an inline one overrides',
      { ...varied('db-${env}', { env: 'one' }), applied: [variables({ env: 'two' })] },
      {},
    ],
    [
      'a value that the root applies',
      { ...varied('db-${env}'), commit: { 'cluster/vars.yaml': yaml(variables({ env: 'two' })) } },
      renamed,
    ],
    [
      'an optional source that the change deletes',
      {
        files: {
          ...files,
          ...apps({
            postBuild: {
              substitute: { other: 'x' },
              substituteFrom: [{ kind: 'ConfigMap', name: 'vars', optional: true }],
            },
          }),
          'apps/db.yaml': yaml(configMap('db-${env:=none}')),
        },
        given: [variables({ env: 'one' })],
        deleted: [variables({})],
      },
      renamed,
    ],
    [
      'an encrypted value in a name',
      { ...varied('db-${env}'), applied: [variables({ env: sealed(3) }, { sops: {} })] },
      { unknown: [expect.stringMatching(/^apps: A name has an encrypted value/)] },
    ],
    [
      'a path that keeps its variable',
      { commit: apps({ path: './${env}' }) },
      { unknown: [expect.stringMatching(/^apps: spec.path .* has a variable/)] },
    ],
    [
      'a variable with no value, where that is an error',
      { ...varied('db-${env}'), applied: [variables({ size: '2' })], hasStrictVariables: true },
      { broken: [expect.stringMatching(/^apps: The variables of ConfigMap/)] },
    ],
  ])('%s', check);
});

describe('encrypted Secrets', () => {
  const secret = (stringData, more = { sops: {} }) =>
    object('Secret', 'vars', { namespace: 'flux-system', stringData, ...more });
  const inGit = (domain, password) => ({ 'cluster/vars.yaml': yaml(secret({ domain, password })) });
  const reading = {
    ...files,
    ...inGit(sealed(8), sealed(20)),
    ...apps({ postBuild: { substituteFrom: [{ kind: 'Secret', name: 'vars' }] } }),
    'apps/db.yaml': yaml(configMap('db', { data: { password: '${password}' } })),
    'apps/site.yaml': yaml(configMap('site-${domain/./-}')),
  };
  /** Flux has decrypted it, and so has applied other names than we could compute. */
  const decrypted = (live) => {
    Object.assign(live['Secret vars'], {
      sops: undefined,
      stringData: { domain: 'shop.org', password: 'old-password' },
    });
    rename(live, 'ConfigMap site-', 'site-shop-org');
  };
  const rename = (live, prefix, name) => {
    const { metadata } = Object.entries(live).find(([key]) => key.startsWith(prefix))[1];
    for (const entry of live['Kustomization apps'].status.inventory.entries)
      entry.id = entry.id.replace(metadata.name, name);
    metadata.name = name;
  };
  const hidden = (live) => {
    decrypted(live);
    Object.assign(live['Secret vars'], { isUnreadable: true, stringData: undefined });
  };
  const generated = (text, names = ['made']) => ({
    'apps/kustomization.yaml': JSON.stringify({
      resources: ['web.yaml'],
      secretGenerator: names.map((name) => ({ name, namespace: 'default', envs: ['made.env'] })),
    }),
    'apps/made.env': `password=${text}`,
  });
  const withHash = {
    files: { ...files, ...generated(sealed(20)) },
    edit: (live) => rename(live, 'Secret made-', 'made-bbbbbbbbbb'),
  };

  test.each([
    ['a rotated password', { files: reading, edit: decrypted, commit: inGit(sealed(8), sealed(20, 'b')) }, {}],
    [
      'a rotated value in a name',
      { files: reading, edit: decrypted, commit: inGit(sealed(8, 'b'), sealed(20)) },
      { unknown: [expect.stringMatching(/^apps: A name has an encrypted value/)] },
    ],
    [
      'another object beside a name that we may not read',
      { files: reading, edit: hidden, commit: dropDb },
      { deletions: [db] },
    ],
    [
      'that object itself',
      { files: reading, edit: hidden, commit: { 'apps/site.yaml': null } },
      { deletions: ['ConfigMap site-shop-org < Kustomization apps'] },
    ],
    [
      'one of two objects whose names we may not read',
      {
        files: { ...reading, 'apps/cache.yaml': yaml(configMap('site-${domain/./-}-cache')) },
        edit(live) {
          const [name] = Object.keys(live).filter((each) => each.endsWith('-cache'));
          rename(live, name, 'site-shop-org-cache');
          const { [name]: _, ...others } = live;
          hidden(others);
        },
        commit: { 'apps/cache.yaml': null },
      },
      { unknown: [expect.stringMatching(/^apps: A name has an encrypted value/)] },
    ],
    [
      "a generated Secret whose name begins with another's",
      {
        files: { ...files, ...generated(sealed(20), ['made', 'made-db']) },
        edit(live) {
          const [name] = Object.keys(live).filter((each) => each.startsWith('Secret made-db-'));
          rename(live, name, 'made-db-cccccccccc');
          const { [name]: _, ...others } = live;
          withHash.edit(others);
        },
        commit: generated(sealed(20)),
      },
      { deletions: ['Secret made-db-cccccccccc < Kustomization apps'] },
    ],
    [
      'a change beside a generated Secret',
      { ...withHash, commit: { 'apps/web.yaml': yaml(configMap('web', { data: { a: 'b' } })) } },
      {},
    ],
  ])('%s', check);

  test('a generated Secret that is rotated is superseded', async () => {
    const { found } = await comparisonOf({ ...withHash, commit: generated(sealed(20, 'b')) });
    expect(found).toMatchObject({
      unknown: [],
      deletions: [{ object: { metadata: { name: 'made-bbbbbbbbbb' } }, isSuperseded: true }],
    });
  });
});
