import { expect, test } from 'vitest';
import { dryRunDiff } from '../../../src/cli/diff/dry-run-diff.js';
import type { ObjectChange } from '../../../src/install/views/object-changes.js';

type Texts = Record<string, string>;

function diff(before: Texts, after: Texts, changes: ObjectChange[] = [], fillsFromSecret = false) {
  const files = Object.keys({ ...before, ...after }).filter((path) => before[path] !== after[path]);
  const contents = { before: new Map(Object.entries(before)), after: new Map(Object.entries(after)) };
  return dryRunDiff({
    files,
    objects: changes.map(({ name }) => name),
    deletions: [],
    contents: { ...contents, changes, fillsFromSecret },
  })
    .map(({ text }) => `${text}\n`)
    .join('');
}

const secret = 'apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\n';
const configMap = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: shop\n';
const kustomization = 'apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n';
const patch = (text: string) =>
  `${kustomization}patches:\n- target: {kind: Secret}\n  patch: ${JSON.stringify(text)}\n`;
const withheld = 'not shown';

test.each([
  ['a.yaml', `${secret}stringData:\n  key: VALUE\n`, 'key: ***'],
  ['a.yaml', `${secret}data:\n  key: |\n    VALUE\n    VALUE\n# once VALUE\n`, 'key: ***'],
  ['a.yaml', `${configMap}---\n${secret}data: {key: VALUE}\n`.replaceAll('\n', '\r\n'), 'key: ***'],
  ['a.yaml', `${secret}  annotations: {copy: VALUE}\ndata: {key: VALUE}\n`, 'key: ***'],
  ['a.yaml', `${secret}  labels: {copy: &it VALUE}\ndata: {key: *it}\n`, withheld],
  ['a.yaml', `${secret}# data:\n#   key: VALUE\n`, 'No key or value changes'],
  ['a.json', '{"kind": "List", "items": [{"kind": "Secret", "data": {"key": "VALUE"}}]}', 'key: ***'],
  ['a.yaml', '- {op: add, path: /stringData/key, value: VALUE}\n', 'path: /stringData/key'],
  ['kustomization.yaml', `${kustomization}secretGenerator:\n- name: db\n  literals: [key=VALUE]\n`, 'key=***'],
  ['kustomization.yaml', patch('kind: any\nmetadata: {name: db}\nstringData: {key: VALUE}\n'), 'key: ***'],
  ['kustomization.yaml', patch('[{"op": "add", "path": "/data", "value": {"key": "VALUE"}}]'), 'key: ***'],
  ['kustomization.yaml', patch('stringData: {key: VALUE'), 'patch: ***'],
  ['kustomization.yaml', `${kustomization}patchesStrategicMerge:\n- "stringData: {key: VALUE}"\n`, 'key: ***'],
  ['a.yaml', `${configMap}data: {proxy: "http://me:VALUE@proxy:3128", n: NUMBER}\n`, 'http://***@proxy'],
  ['db.env', '# VALUE\nKEY=VALUE\n', 'KEY=***'],
  ['db.env', 'KEY="first\nVALUE"\n', withheld],
  ['tls.key', 'VALUE=\n', withheld],
  ['values.yaml', 'password: VALUE\n', withheld],
  ['kubeconfig.yaml', 'apiVersion: v1\nkind: Config\nusers: [{user: {token: VALUE}}]\n', withheld],
  ['broken.yaml', `${secret}data: {key: VALUE\n`, withheld],
])('%s with %j shows %j and no value', (path, template, shown) => {
  const [before, after] = ['1', '2'].map((n) => template.replaceAll('VALUE', `hunter${n}`).replace('NUMBER', n));
  const output = diff({ [path]: before ?? '' }, { [path]: after ?? '' });
  expect(output).toContain(shown);
  expect(output).not.toMatch(/hunter|__masked/);
});

test('a manifest from which a Secret is generated is withheld, and one that is not keeps its text', () => {
  const files = {
    'f/kustomization.yaml': `${kustomization}secretGenerator:\n- name: db\n  files: [key=./a.yaml]\n`,
    'f/a.yaml': `${configMap}data: {key: hunter}\n`,
    'f/b.yaml': `${configMap}data: {key: plain} # kept\n`,
  };
  const output = diff({}, files);
  expect(output).not.toContain('hunter');
  expect(output).toContain('+data: {key: plain} # kept\n');
});

test('control characters in names and texts are spelled out', () => {
  const output = diff({}, { 'a\x1b[2J.yaml': '', 'b.yaml': `${configMap}# \u202e\r\n` });
  expect(output).toContain('+++ git/a\\u{1b}[2J.yaml\n');
  expect(output).toContain('+# \\u{202e}\\u{d}\n');
});

test('where variables come from a Secret, a live object shows only the values that are in Git', () => {
  const map = (data: object) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'shop' }, data });
  const [live, wanted] = [map({ a: 'hunter1', b: 'closed' }), map({ a: 'hunter2', b: 'opened' })];
  const changes: ObjectChange[] = [{ name: 'ConfigMap shop', action: 'apply', live, wanted }];
  const files = (b: string) => ({ 'a.yaml': `${configMap}data: {a: $A, b: ${b}}\n` });
  const output = diff(files('closed'), files('opened'), changes, true);
  expect(output).toContain('-data.a: ***\n-data.b: closed\n+data.a: ***\n+data.b: opened\n');
  expect(diff({}, {}, changes)).toContain('+data.a: hunter2\n');
});

test('a CRD that comes or goes takes one line, and one that changes shows its change', () => {
  const crd = (name: string, scope: string) =>
    `---\nkind: CustomResourceDefinition\nmetadata:\n  name: ${name}\nspec:\n  scope: ${scope}\n`;
  const output = diff({ 'a.yaml': crd('kept', 'Cluster') + crd('old', 'x') }, { 'a.yaml': crd('kept', 'Namespaced') });
  expect(output).toContain('-  scope: Cluster\n');
  expect(output).toContain('-# CustomResourceDefinition old (6 lines)\n');
  expect(output).not.toContain('scope: x');
});

test("a Secret in a direct install's patches is masked in the record of its options", () => {
  const record = (value: string) => {
    const inner = { target: { kind: 'Secret' }, patch: `stringData: {key: ${value}}` };
    const patches = JSON.stringify([{ patch: JSON.stringify({ kind: 'Kustomization', spec: { patches: [inner] } }) }]);
    const data = { settings: JSON.stringify({ logLevel: 'info', patches }, null, 2) };
    return { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'fluxstrap-settings' }, data };
  };
  const [live, wanted] = [record('hunter1'), record('hunter2')];
  const output = diff({}, {}, [{ name: 'ConfigMap fluxstrap-settings', action: 'apply', live, wanted }]);
  expect(output).toContain('key: ***');
  expect(output).not.toMatch(/hunter|__masked/);
});
