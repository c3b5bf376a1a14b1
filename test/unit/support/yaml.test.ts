import { expect, test } from 'vitest';
import { parseYaml } from '../../../src/support/yaml.js';

test('a byte order mark, CRLF, dates and merge keys read as Kubernetes reads them', () => {
  const text = '\uFEFFbase: &base\r\n  day: 2020-01-01\r\nmore:\r\n  <<: *base\r\n---\r\n';
  expect(parseYaml(text, 'file')).toEqual([{ base: { day: '2020-01-01' }, more: { day: '2020-01-01' } }]);
});

test('an error gives the line and never quotes the text', () => {
  const parse = () => parseYaml('name: x\ntoken: hunter2\n  oops: [', 'kubeconfig');
  expect(parse).toThrow(/^kubeconfig is not valid YAML\nLine 3/);
  expect(parse).not.toThrow('hunter2');
});

test('aliases that multiply or never end are refused', () => {
  const levels = Array.from({ length: 12 }, (_, level) => `l${level + 1}: &l${level + 1} [${`*l${level},`.repeat(9)}]`);
  expect(() => parseYaml(['l0: &l0 x', ...levels].join('\n'), 'file')).toThrow('aliases');
  expect(() => parseYaml('&loop [*loop]', 'file')).toThrow('levels deep');
});
