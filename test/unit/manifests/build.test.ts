import { describe, expect, it } from 'vitest';
import { buildFolder, withFiles } from '../../../src/manifests/build.js';
import { listResources, renderKustomization } from '../../../src/manifests/kustomization.js';
import { configMap, operation, repositoryOf, type Tree } from './fixtures.js';

const lists = (...resources: string[]) => renderKustomization(resources);
const build = (tree: Tree) => buildFolder(repositoryOf(tree), 'a', operation);
const plugin = (fields: string) => `{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, ${fields}}`;

describe('buildFolder', () => {
  it('reads what is listed, a level at a time', async () => {
    const files = repositoryOf({
      'a/Kustomization': lists('./one.yaml', '../two.yaml'),
      'a/one.yaml': configMap('one'),
      'a/unlisted.yaml': '[',
      'two.yaml': configMap('two'),
    });
    expect(await buildFolder(files, 'a', operation)).toMatchObject([
      { metadata: { name: 'one' } },
      { metadata: { name: 'two' } },
    ]);
    expect(files.reads).toEqual([['a/Kustomization'], ['a/one.yaml', 'two.yaml']]);
  });

  it('sees files that are about to be committed', async () => {
    const base = repositoryOf({ 'a/one.yaml': configMap('old'), 'a/two.yaml': configMap('kept') });
    const files = withFiles(
      base,
      new Map([
        ['a/one.yaml', configMap('new')],
        ['a/b/c.yaml', configMap('added')],
      ]),
    );
    expect((await buildFolder(files, 'a', operation)).map(({ metadata }) => metadata.name)).toEqual([
      'added',
      'new',
      'kept',
    ]);
  });

  it.each([
    ...['resources', 'Resources', 'bases', 'components', 'crds', 'configurations'].map((field) => `${field}: [@]`),
    ...['generators', 'transformers', 'validators', 'patchesStrategicMerge'].map((field) => `${field}: [@]`),
    ...['patches', 'patchesJson6902', 'replacements'].map((field) => `${field}: [{path: @}]`),
    'openapi: {path: @}',
    'configMapGenerator: [{files: [key=@]}]',
    'secretGenerator: [{envs: [@]}]',
    'secretGenerator: [{env: @}]',
    ...['path: @', 'paths: [@]', 'files: [@]', 'targetFilePath: @', 'replacements: [{path: @}]'].map(
      (fields) => `transformers: ["${plugin(fields)}"]`,
    ),
  ])('keeps %s within the repository', async (text) => {
    for (const path of ['../../outside', '/outside', 'file:///outside', 'ssh://h/../../../../outside']) {
      await expect(build({ 'a/kustomization.yaml': text.replace('@', path) })).rejects.toThrow(
        'outside the repository',
      );
    }
  });

  const chain = Object.fromEntries(
    Array.from({ length: 60 }, (_, n) => [`${n}/kustomization.yaml`, lists(`../${n + 1}`)]),
  );
  const fan = Object.fromEntries(
    Object.entries(chain).map(([path], n) => [path, lists(...Array(150).fill(`../${n + 1}`))]),
  );
  const transformed = { 'a/kustomization.yaml': 'transformers: [../b]', 'b/p.yaml': plugin('path: ../../outside') };

  it.each<[string, Tree]>([
    ['the repository has no a/gone.yaml', { 'a/kustomization.yaml': lists('gone.yaml') }],
    ['a/link is a symlink', { 'a/kustomization.yaml': lists('link/x.yaml'), 'a/link': { type: 'symlink' } }],
    ['b is a submodule', { 'a/kustomization.yaml': lists('../b'), b: { type: 'submodule' } }],
    ['a/kustomization.yaml is a symlink', { 'a/kustomization.yaml': { type: 'symlink' } }],
    ['cycle: a -> b -> a', { 'a/kustomization.yaml': lists('../b'), 'b/kustomization.yml': lists('../a') }],
    ['has both', { 'a/kustomization.yaml': lists(), 'a/kustomization.yml': lists() }],
    ['has no kustomization.yaml', { 'a/kustomization.yaml': lists('b'), 'a/b/c.yaml': '' }],
    [
      'holds ConfigMap x twice',
      { 'a/kustomization.yaml': lists('b', 'c'), 'a/b': configMap('x'), 'a/c': configMap('x') },
    ],
    ['more than 50 levels', { 'a/kustomization.yaml': lists('../0'), ...chain }],
    ['more than 20000 files', { 'a/kustomization.yaml': lists('../0'), ...fan }],
    ['more than 64 MiB', { 'a/kustomization.yaml': lists('b'), 'a/b': ' '.repeat(2 ** 26) }],
    ['b/p.yaml refers to ../../outside', { ...transformed, 'b/kustomization.yaml': lists('p.yaml') }],
    ['whose patches may change', { ...transformed, 'b/kustomization.yaml': 'patches: []' }],
    ['https://127.0.0.1:1/p, a remote', { 'a/kustomization.yaml': 'transformers: [https://me:secret@127.0.0.1:1/p]' }],
    ['no folder a', {}],
  ])('refuses with "%s"', async (message, tree) => {
    await expect(build(tree)).rejects.toThrow(message);
  });
});

it('lists manifests and folders with a kustomization, in order', async () => {
  const files = repositoryOf({
    'a/z.txt': configMap('z'),
    'a/notes.md': 'Some words.',
    'a/values.yaml': 'a: 1',
    'a/link.yaml': { type: 'symlink' },
    'a/b.yaml': configMap('b'),
    'a/b/deep.yaml': configMap('deep'),
    'a/c/kustomization.yml': lists('x.yaml'),
    'a/c/x.yaml': configMap('x'),
  });
  expect(await listResources(files, 'a')).toEqual(['b/deep.yaml', 'b.yaml', 'c', 'z.txt']);
  expect(await listResources(files, 'absent')).toEqual([]);
});
