import { expect, test } from 'vitest';
import { summarise } from '../../../src/install/bootstrap/summary.js';
import { resolveSpec } from '../../../src/spec/spec.js';

const { install } = resolveSpec({ kubernetes: {}, git: { url: 'https://git.invalid/fleet.git' }, path: 'prod' });

function components(version: string, images: Record<string, string>, accounts: readonly string[]) {
  const object = (kind: string, name: string, spec?: object) =>
    JSON.stringify({
      apiVersion: 'v1',
      kind,
      metadata: { name, labels: { 'app.kubernetes.io/version': version } },
      spec,
    });
  const objects = [
    ...Object.entries(images).map(([name, image]) =>
      object('Deployment', name, { template: { spec: { containers: [{ image }] } } }),
    ),
    ...accounts.map((name) => object('ServiceAccount', name)),
  ];
  return new Map([['prod/flux-system/gotk-components.yaml', `# Flux Version: ${version}\n${objects.join('\n---\n')}`]]);
}

const before = components('v2.8.3', { a: 'host:5000/a:v1', b: 'host/b:v1', c: 'host/c:v1' }, ['kept', 'gone\x1b']);

test('an upgrade names its versions, images and objects, and sets mere relabelling apart', () => {
  const after = components('v2.8.8', { a: 'host:5000/a:v2', b: 'mirror/b:v1', c: 'host/c:v1' }, ['kept', ...'uvwxyz']);
  expect(summarise(install, before, after)).toEqual([
    'Flux: v2.8.3 -> v2.8.8',
    'Image of a: v1 -> v2',
    'Image of b: host/b:v1 -> mirror/b:v1',
    'Objects added: 6 (6 ServiceAccount)',
    'Objects changed: Deployment a, Deployment b',
    'Objects removed: ServiceAccount gone\ufffd',
    'Objects with only a new version label: 2',
    'Files: gotk-components.yaml',
  ]);
});

test('no change has no summary, and a file that is no manifest is only named', () => {
  expect(summarise(install, before, new Map(before))).toEqual([]);
  const after = new Map([...before, ['prod/flux-system/values.yaml', 'a: [']]);
  expect(summarise(install, before, after)).toEqual(['Files: values.yaml']);
});
