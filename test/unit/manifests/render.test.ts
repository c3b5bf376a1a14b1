import { describe, expect, it } from 'vitest';
import { type ComponentOptions, renderComponents } from '../../../src/manifests/components.js';
import { renderKustomization, sameMeaning } from '../../../src/manifests/kustomization.js';
import { parseObjects } from '../../../src/manifests/objects.js';
import { releaseFromComponents, versionOfComponents } from '../../../src/manifests/recover.js';
import { readYaml } from '../../../src/manifests/yaml-reader.js';
import { writeYaml } from '../../../src/manifests/yaml-writer.js';
import { listAt } from '../../../src/support/data.js';
import { seeded } from '../../support/random.js';
import { configMap, defaults, smallRelease } from './fixtures.js';

const render = (options: Partial<ComponentOptions> = {}) => renderComponents(smallRelease, { ...defaults, ...options });
const asSavedOnWindows = (text: string) => `\ufeff${text.replaceAll('\n', '\r\n')}`;
const controllerOf = (text: string) => {
  const deployment = parseObjects(text, 'test').find(({ kind }) => kind === 'Deployment');
  return listAt(deployment, 'spec', 'template', 'spec', 'containers')[0];
};

describe('renderComponents', () => {
  it('finds arguments by name', () => {
    expect(controllerOf(render({ logLevel: 'debug', watchAllNamespaces: false, clusterDomain: 'a.b' }))).toMatchObject({
      args: [
        '--new',
        '--log-level-colour',
        '--log-level=debug',
        '--storage-adv-addr=source-controller.$(RUNTIME_NAMESPACE).svc.a.b.',
        '--watch-all-namespaces=false',
        '--events-addr=http://notification-controller.$(RUNTIME_NAMESPACE).svc.a.b./',
      ],
    });
  });

  it.each([
    ['example.test/flux/', 'example.test/flux'],
    ['10.0.0.1:5000/x', '10.0.0.1:5000/x'],
    ['', 'fluxcd'],
  ])('takes the registry "%s"', (registry, prefix) => {
    expect(controllerOf(render({ registry }))).toMatchObject({ image: `${prefix}/source-controller:v9` });
  });

  it.each(['123', 'true', '1e3', 'yes', 'null', '010', '2020-01-01'])('keeps the name %s as text', (name) => {
    const text = render({ namespace: name, imagePullSecret: name });
    expect(text).toContain(`\n  namespace: "${name}"\n`);
    expect(text).toContain(`imagePullSecrets:\n      - name: "${name}"\n`);
    expect(text).toContain(`app.kubernetes.io/instance: "${name}"\n`);
  });

  it('names a component that the release lacks', () => {
    expect(() => render({ components: ['source-watcher'] })).toThrow('Flux v2.99.0 have no source-watcher.yaml');
  });
});

describe('releaseFromComponents', () => {
  it.each(['admin', '123', 'flux-system'])('undoes a rendering for the namespace %s', (namespace) => {
    const text = render({ namespace, registry: 'a.test:1/b/c', imagePullSecret: 'pull', tolerationKeys: ['a/b'] });
    const options = { ...defaults, registry: '' };
    expect(renderComponents(releaseFromComponents(asSavedOnWindows(text)), options)).toBe(render(options));
  });

  it('holds only what was rendered', () => {
    const { files } = releaseFromComponents(render({ components: ['helm-controller'], networkPolicy: false }));
    expect([...files.keys()]).toEqual(['rbac.yaml', 'helm-controller.yaml']);
  });

  it('refuses a file that was not generated', () => {
    expect(() => releaseFromComponents(configMap('a'))).toThrow('names no Flux version');
    expect(() => releaseFromComponents(`${render()}---\n${configMap('a')}`)).toThrow('ConfigMap a belongs to none');
  });

  it('reads the version from the header only', () => {
    expect(versionOfComponents(asSavedOnWindows(render()))).toBe('v2.99.0');
    expect(versionOfComponents('kind: A\n# Flux Version: v1.0.0\n')).toBeUndefined();
  });
});

describe('sameMeaning', () => {
  const text = render({ tolerationKeys: ['a', 'b'] });

  it.each([
    ['line ends and a BOM', asSavedOnWindows(text)],
    ['order', render({ tolerationKeys: ['b', 'a'], components: defaults.components.toReversed() })],
    ['comments and quotes', text.replaceAll('scope: Namespaced', "scope: 'Namespaced' # why")],
    ['layout', JSON.stringify({ kind: 'List', items: parseObjects(text, 'test') })],
    ['the labels of pod templates', text.replace(/^ {8}app\.kubernetes\.io\/.*\n/gm, '')],
    [
      'a literal namespace',
      text.replaceAll('/notification-controller.$(RUNTIME_NAMESPACE)', '/notification-controller.flux-system'),
    ],
  ])('ignores %s', (_, other) => {
    expect(other).not.toBe(text);
    expect([sameMeaning(text, other), sameMeaning(other, text)]).toEqual([true, true]);
  });

  it.each([
    ['a CRD', text.replace('Namespaced', 'Cluster')],
    ['an image', text.replace(':v9', ':v8')],
    ['a version', text.replaceAll('v2.99.0', 'v2.98.0')],
    [
      'the namespace of the events address',
      text.replace('/notification-controller.$(RUNTIME_NAMESPACE)', '/notification-controller.x'),
    ],
    ['a toleration', render({ tolerationKeys: ['a'] })],
    ['another object', `${text}---\n${configMap('a')}`],
    ['a broken CRD', text.replace('Namespaced', '[')],
    ['an empty file', ''],
  ])('notices %s', (_, other) => {
    expect([sameMeaning(text, other), sameMeaning(other, text)]).toEqual([false, false]);
  });

  it('compares kustomizations, and nothing that does not parse', () => {
    expect(sameMeaning(renderKustomization(['a', 'b']), renderKustomization(['./b', 'a']))).toBe(true);
    expect(sameMeaning(renderKustomization(['a']), `${renderKustomization(['a'])}namespace: x\n`)).toBe(false);
    expect(sameMeaning('[', '[')).toBe(false);
  });
});

describe('parseObjects', () => {
  it('flattens lists and skips empty documents', () => {
    const list = JSON.stringify({ kind: 'ConfigMapList', items: parseObjects(configMap('a'), 'test') });
    const objects = parseObjects(`---\n# none\n---\n${list}\n---\n${configMap('b')}`, 'test');
    expect(objects.map(({ metadata }) => metadata.name)).toEqual(['a', 'b']);
  });

  it('shares the spec of equal CRDs', () => {
    const [one, other] = ['a', 'b'].map((namespace) =>
      parseObjects(render({ namespace }), 'test').find(({ kind }) => kind === 'CustomResourceDefinition'),
    );
    expect({ ...one }.spec).toEqual({ scope: 'Namespaced' });
    expect(one?.spec).toBe(other?.spec);
  });

  it.each([
    ['text', 'Entry 1 is not a mapping'],
    ['kind: A', 'has no apiVersion'],
    [configMap('123'), 'has a metadata.name that is not text'],
    [`${configMap('a')}---\n${configMap('a')}`, 'a.yaml holds ConfigMap a twice'],
    [`${render()}a: b: c\n`, `Line ${render().split('\n').length}:`],
  ])('explains fault %#', (text, message) => {
    expect(() => parseObjects(text, 'a.yaml')).toThrow(message);
  });
});

it('reads back whatever it writes', () => {
  const random = seeded('writer');
  const alphabets = ['01e.x_-+:ob', 'ab  :#\'"\\-', 'a \t\n\r\0é😀\u0085\u2028\ufeff', '[]{},&*!|>%@`?~ '];
  for (let round = 0; round < 400; round++) {
    const text = () => random.text(random.pick(alphabets), 0, random.pick([3, 6, 150]));
    const value = { a: text(), b: [text(), { c: [[text()], []], d: {} }], e: { f: text(), g: null, h: 1 } };
    expect(readYaml(writeYaml(value), 'test')).toEqual([value]);
  }
});
