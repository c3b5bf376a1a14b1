import { execFileSync } from 'node:child_process';
import { mkdirSync, symlinkSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, beforeEach, expect, it, vi } from 'vitest';
import { buildFolder } from '../../../src/manifests/build.js';
import { renderComponents } from '../../../src/manifests/components.js';
import { renderKustomization } from '../../../src/manifests/kustomization.js';
import { releaseFromComponents } from '../../../src/manifests/recover.js';
import { coreComponents, extraComponents } from '../../../src/spec/flux.js';
import { objectId } from '../../../src/support/kube-object.js';
import { createScratch } from '../../../src/support/scratch.js';
import { program } from '../../lab/programs.js';
import { configMap, defaults, operation, repositoryOf, type Tree } from '../../unit/manifests/fixtures.js';

const scratch = createScratch();
const onlyOnPath = (name: string) => vi.stubEnv('PATH', join(scratch.path, name));
const build = async (tree: Tree, signal = operation.signal) =>
  (await buildFolder(repositoryOf(tree), 'a', { ...operation, signal })).toSorted((a, b) =>
    objectId(a).localeCompare(objectId(b)),
  );
const plain = (text: string) => ({ 'a/kustomization.yaml': renderKustomization(['x.yaml']), 'a/x.yaml': text });
/** The same file, listed in a way that only kustomize builds. */
const forKustomize = (text: string) => ({ ...plain(text), 'a/kustomization.yaml': 'resources: [x.yaml]\npatches: []' });
const thing = (rest: string) => `apiVersion: example.test/v1\nkind: Thing\nmetadata:\n  name: x\n${rest}\n`;
let flux: string;

beforeAll(async () => {
  flux = await program('flux');
  for (const name of ['kustomize', 'kubectl'] as const) {
    mkdirSync(join(scratch.path, name));
    symlinkSync(await program(name), join(scratch.path, name, name));
  }
});
beforeEach(() => {
  onlyOnPath('kustomize');
  // Otherwise a kustomize installed beside Node would always be found first.
  vi.spyOn(process, 'execPath', 'get').mockReturnValue(join(scratch.path, 'nothing', 'node'));
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});
afterAll(scratch.remove);

async function expectSameWithoutProgram(text: string) {
  const expected = await build(forKustomize(text));
  onlyOnPath('nothing');
  expect(await build(plain(text))).toEqual(expected);
  return expected;
}

it('builds all of Flux without a program, as kustomize does', async () => {
  const components = [...coreComponents, ...extraComponents];
  const exported = execFileSync(flux, ['install', '--export', `--components=${components}`], { encoding: 'utf8' });
  const text = renderComponents(releaseFromComponents(exported), { ...defaults, components, namespace: '123' });
  expect((await expectSameWithoutProgram(text)).length).toBeGreaterThan(40);
});

it('reads scalars as kustomize does', async () => {
  const hash = '0x71C7656EC7ab88b098defB751B7401B5f6d8976F';
  const text = thing(`spec: [0644, 0o17, 08, 0x1F, 1_000, 1e3, 1.0, yes, on, 1:30, 123e4567, ${hash}, "0644", ~]`);
  expect(await expectSameWithoutProgram(text)).toMatchObject([
    { spec: [420, 15, 8, 31, 1000, 1000, 1, 'yes', 'on', '1:30', '123e4567', hash, '0644', null] },
  ]);
});

it('passes encrypted objects through', async () => {
  const sops = { lastmodified: '2024-01-01T00:00:00Z', mac: 'ENC[AES256_GCM,data:bWFj,type:str]', version: '3.9.0' };
  const text = `\ufeff${thing(`data: ENC[AES256_GCM,data:eA==,type:str]\nsops: ${JSON.stringify(sops)}`)}`;
  expect(await expectSameWithoutProgram(text.replaceAll('\n', '\r\n'))).toMatchObject([{ sops }]);
});

it.each([
  'spec: 2020-01-01',
  'spec: 2020-01-01 10:00:00',
  'spec: {a: , b: 1}',
  'spec: {a, b: 1}',
  'spec:\n  a:\n  b: [{}]',
  'spec:\n  a: &a {b: 1}\n  c:\n    <<: *a',
  'spec: !!binary aGk=',
  'spec:\n  0x10: a',
  '  annotations:\n    a: 1.0',
  '  annotations: {}',
  '  annotations:\n    config.kubernetes.io/local-config: "true"',
])('agrees with kustomize on %j', async (rest) => {
  const outcome = (tree: Tree) => build(tree).catch((error: Error) => error.message);
  expect(await outcome(plain(thing(rest)))).toEqual(await outcome(forKustomize(thing(rest))));
});

it.each(['kustomize', 'kubectl'])('gives %s every kind of file that a kustomization names', async (name) => {
  onlyOnPath(name);
  const sets = (key: string) => configMap('main', `data: {${key}: set}`);
  const builtin = (kind: string, rest: string) => `apiVersion: builtin\nkind: ${kind}\nmetadata: {name: p}\n${rest}`;
  const objects = await build({
    'a/kustomization.yaml': `\ufeff${[
      'bases: [../base]',
      'components: [../component]',
      'crds: [crds.json]',
      'configurations: [config.yaml]',
      'openapi: {path: schema.json}',
      'patches: [{path: ../patch.yaml}]',
      `patchesStrategicMerge: [merge.yaml, ${JSON.stringify(sets('inline'))}]`,
      'patchesJson6902: [{path: json.yaml, target: {version: v1, kind: ConfigMap, name: main}}]',
      'replacements: [{path: replace.yaml}]',
      'secretGenerator: [{name: secret, files: [key=../value.txt], envs: [a.env]}]',
      'generatorOptions: {disableNameSuffixHash: true}',
      'generators: [../plugins/generator.yaml]',
      'transformers: [../plugins]',
    ].join('\r\n')}`,
    'base/kustomization.yml': 'resources: [main.yaml]',
    'base/main.yaml': configMap('main', 'data: {replaced: unset}'),
    'component/Kustomization':
      'apiVersion: kustomize.config.k8s.io/v1alpha1\nkind: Component\npatches: [{path: p.yaml}]',
    'component/p.yaml': sets('component'),
    'a/crds.json': '{}',
    'a/config.yaml': 'nameReference: []',
    'a/schema.json': '{"definitions": {}}',
    'patch.yaml': sets('patch'),
    'a/merge.yaml': sets('merge'),
    'a/json.yaml': '- {op: add, path: /data/json, value: set}',
    'a/replace.yaml':
      'source: {name: main, fieldPath: data.patch}\ntargets: [{select: {name: main}, fieldPaths: [data.replaced]}]',
    'value.txt': 'hi',
    'a/a.env': 'A=hi',
    'plugins/generator.yaml': builtin('ConfigMapGenerator', 'files: [generated.txt]'),
    'a/generated.txt': 'set',
    'plugins/kustomization.yaml': 'resources: [transformer.yaml]',
    'plugins/transformer.yaml': builtin('PatchTransformer', 'path: transform.yaml'),
    'a/transform.yaml': sets('transformer'),
  });
  const keys = ['component', 'patch', 'merge', 'inline', 'json', 'replaced', 'transformer'];
  expect(objects.map(({ data }) => data)).toEqual([
    Object.fromEntries(keys.map((key) => [key, 'set'])),
    { 'generated.txt': 'set' },
    { key: 'aGk=', A: 'aGk=' },
  ]);
});

it('leaves remote resources to kustomize', async () => {
  const server = createServer((_, response) => response.end(configMap('remote')));
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  try {
    const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/x.yaml`;
    expect(await build({ 'a/kustomization.yaml': renderKustomization([url]) })).toMatchObject([
      { metadata: { name: 'remote' } },
    ]);
  } finally {
    server.close();
  }
});

it("reports kustomize's words with the repository's paths", async () => {
  const failure = build({ 'a/kustomization.yaml': 'resources: [../b]', 'b/kustomization.yaml': 'resourcez: []' });
  await expect(failure).rejects.toThrow(/cannot build a\n.*path 'b'.*unknown field "resourcez"/);
  await expect(failure).rejects.not.toThrow('fluxstrap-');
});

it('runs no plugins', async () => {
  const generator = thing('  annotations:\n    config.kubernetes.io/function: "exec: {path: ./absent}"');
  await expect(build({ 'a/kustomization.yaml': 'generators: [x.yaml]', 'a/x.yaml': generator })).rejects.toThrow(
    'plugins disabled',
  );
});

it('asks for a program when there is none, and finds one beside the executable', async () => {
  onlyOnPath('nothing');
  await expect(build(forKustomize(configMap('x')))).rejects.toMatchObject({ code: 'missing-program' });
  vi.spyOn(process, 'execPath', 'get').mockReturnValue(join(scratch.path, 'kustomize', 'node'));
  expect(await build(forKustomize(configMap('x')))).toHaveLength(1);
});

it('finishes queued builds when others among them give up', async () => {
  const controller = new AbortController();
  const start = (signal: AbortSignal) => Array.from({ length: 5 }, () => build(forKustomize(configMap('x')), signal));
  const first = start(operation.signal);
  const abandoned = Promise.allSettled(start(controller.signal));
  const last = start(operation.signal);
  setImmediate(() => controller.abort(new Error('stop')));
  expect((await Promise.all([...first, ...last])).flat()).toHaveLength(10);
  expect((await abandoned).map(({ status }) => status)).toEqual(Array(5).fill('rejected'));
});
