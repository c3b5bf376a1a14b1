import { dump } from 'js-yaml';
import { expect, test } from 'vitest';
import { componentSettings } from '../../../src/install/render/settings.js';
import { renderComponents } from '../../../src/manifests/components.js';
import { parseObjects } from '../../../src/manifests/objects.js';
import { presetsIn } from '../../../src/manifests/presets/record.js';
import { releaseFromComponents } from '../../../src/manifests/recover.js';
import { presetsOf } from '../../../src/spec/presets.js';
import { resolveSpec } from '../../../src/spec/spec.js';
import { type Random, seeded } from '../../support/random.js';
import { defaults, smallRelease } from './fixtures.js';

const render = (options = {}, release = smallRelease) => renderComponents(release, { ...defaults, ...options });
const resolve = (options: object) => resolveSpec({ kubernetes: {}, git: { url: 'https://git.invalid/a' }, ...options });
const podOf = (text: string, name: string) =>
  parseObjects(text, '').find((each) => each.kind === 'Deployment' && each.metadata.name === name)?.spec.template.spec;

function drawPresets({ chance, pick, subset, text }: Random) {
  const maybe = (value: unknown) => (chance() ? value : undefined);
  const hostile = () => text('ab \n"\'\\{}$#:-é\u2028\u{1F600}', 0, 40);
  const tuning = () =>
    maybe({
      args: subset(['--concurrent=10', '--new', '--log-level=debug', '--note=a: b # c']),
      env: maybe({ A: hostile(), ON: 'yes' }),
      limits: maybe({ cpu: '2' }),
      nodeSelector: maybe({ 'kubernetes.io/os': 'other', pool: '1' }),
      tolerations: maybe(
        dump(
          subset([
            { key: 'shared', operator: 'Exists' },
            { key: 'own', operator: 'Exists' },
          ]),
        ),
      ),
      affinity: maybe('podAffinity: {}'),
      priorityClassName: maybe('high'),
      serviceAccountAnnotations: maybe({ 'azure.workload.identity/client-id': hostile() }),
    });
  return {
    multitenant: chance(),
    openshift: chance(),
    size: maybe(pick(['small', 'medium', 'large'])),
    shards: subset(['a', 'b', '1']),
    decryptionSecret: maybe('sops'),
    controllers: { all: tuning(), source: tuning(), kustomize: tuning() },
  };
}

test('any presets are recovered beside the other options, and can be taken back from the file alone', () => {
  for (let seed = 0; seed < 20; seed++) {
    const presets = presetsOf(resolve(drawPresets(seeded(seed))).install);
    const others = { tolerationKeys: seed % 2 ? ['shared'] : undefined, logLevel: 'error' };
    const text = render({ ...others, tolerationKeys: others.tolerationKeys ?? [], ...presets });
    const objects = parseObjects(text, '');
    expect(presetsIn(objects), `seed ${seed}`).toEqual(presets);
    expect(componentSettings(objects), `seed ${seed}`).toMatchObject(others);
    expect(objects.map(({ metadata }) => metadata.annotations?.['fluxstrap/presets']).join()).not.toContain('$');
    expect(render({}, releaseFromComponents(text.replaceAll('\n', '\r\n'))), `seed ${seed}`).toBe(render());
  }
});

test('presets that are false or empty change no byte, and neither does the order of keys and shards', () => {
  expect(render({ multitenant: false, shards: [], controllers: { all: { args: [], env: {} }, helm: {} } })).toBe(
    render(),
  );
  expect(render({ shards: ['b', 'a'], controllers: { all: { env: { B: '', A: '1' } } } })).toBe(
    render({ shards: ['a', 'b'], controllers: { all: { env: { A: '1', B: '' } } } }),
  );
});

test("a controller's own settings win over those of all and of the size, and its shards have them too", () => {
  const all = { args: ['--concurrent=2'], env: { A: 'all', B: 'all' }, affinity: 'podAffinity: {}' };
  const helm = { args: ['--concurrent=3'], env: { A: 'own' }, affinity: 'nodeAffinity: {}', limits: { cpu: '4' } };
  const text = render({ size: 'medium', shards: ['a'], controllers: { all, helm } });
  for (const name of ['helm-controller', 'helm-controller-a']) {
    const { containers, affinity } = podOf(text, name);
    expect(containers[0].args.filter((arg) => arg.startsWith('--concurrent')).at(-1)).toBe('--concurrent=3');
    expect(containers[0].env).toEqual([
      { name: 'A', value: 'own' },
      { name: 'B', value: 'all' },
    ]);
    expect(containers[0].resources.limits).toEqual({ cpu: '4', memory: '2Gi' });
    expect(affinity).toEqual({ nodeAffinity: {} });
  }
});

test('a new identity restarts its controller, and no other', () => {
  const templatesWith = (role: string) => {
    const text = render({ controllers: { source: { serviceAccountAnnotations: { role } } } });
    return parseObjects(text, '').flatMap(({ kind, spec }) => (kind === 'Deployment' ? JSON.stringify(spec) : []));
  };
  const [before, after] = ['a', 'b'].map(templatesWith);
  expect(after.map((template, index) => template === before[index])).toEqual([false, true, true, true]);
});

test.each(['{', '[]', '{"size":"huge"}', '{"other":1}'])('the record %s counts as none', (record) => {
  const metadata = { name: 'kustomize-controller', annotations: { 'fluxstrap/presets': record } };
  expect(presetsIn([{ apiVersion: 'apps/v1', kind: 'Deployment', metadata }])).toEqual({});
});

const all = (settings: object) => ({ controllers: { all: settings } });
test.each([
  [{ size: 'huge' }, '`size` must be one of small, medium, large'],
  [{ shards: ['One'] }, '`shards` must hold names'],
  [{ shards: ['a'.repeat(43)] }, 'at most 42'],
  [{ shards: Array.from({ length: 51 }, (_, index) => `s${index}`) }, 'more than 50'],
  [{ multitenant: true, manifestsPath: './flux' }, '`multitenant` cannot be used with a folder'],
  [{ controllers: { imageReflector: { args: ['--a'] } } }, 'image-reflector-controller, which is not installed'],
  [{ controllers: { other: {} } }, '`controllers.other` is not an option'],
  [{ shards: ['a'], ...all({ args: ['--watch-label-selector=a'] }) }, 'as `shards` does'],
  [all({ args: ['--concurrent', '8'] }), 'must hold flags like'],
  [all({ args: ['--watch-all-namespaces=false'] }), '`watchAllNamespaces`'],
  [all({ env: { 'A B': '' } }), 'has the key "A B"'],
  [all({ env: { HTTPS_PROXY: 'http://me:hunter2@proxy.invalid' } }), /^(?!.*hunter2).*holds a password/s],
  [all({ env: { A: 'x'.repeat(33_000) } }), 'more than 32 KiB'],
  [all({ limits: { memory: '2GB' } }), 'must be a quantity'],
  [all({ requests: { ram: '1Gi' } }), 'such as cpu or memory'],
  [all({ tolerations: '[' }), 'is not valid YAML'],
  [all({ tolerations: 'key: a' }), 'must be a list'],
  [all({ tolerations: '[{ key: a, value: true }]' }), 'put it in quotes'],
  [all({ affinity: 'affinity: {}' }), 'must be a mapping of nodeAffinity'],
])('bad presets are refused: case %#', (options, message) => {
  expect(() => resolve(options)).toThrow(message);
});
