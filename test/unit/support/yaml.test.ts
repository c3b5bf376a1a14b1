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

test.each(['*hunter2', '!hunter2', '!hunter!2', '!hunter^2', '!!hunter2 x'])(
  'the password %s is not quoted',
  (text) => {
    const parse = () => parseYaml(`password: ${text}`, 'kubeconfig');
    expect(parse).toThrow('is not valid YAML');
    expect(parse).not.toThrow('hunter');
  },
);

test.each([
  ['a list', 'b: [*list, *list, *list]'],
  ['keys', 'b: [{ *list : 1 }, { *list : 1 }, { *list : 1 }]'],
  ['merges', 'b: &map\n  c: *list\nd: { <<: *map }'],
  ['a later line', 'b: &again\n  [*list]\nc: *again'],
])('text that aliases repeat in %s counts each time', (_, uses) => {
  const start = `text: &text ${'x'.repeat(2 ** 20)}\na: &list [${'*text,'.repeat(20)}]\n`;
  expect(parseYaml(`${start}b: *list`, 'file')).toHaveLength(1);
  expect(() => parseYaml(`${start}${uses}\nlast: *list`, 'file')).toThrow('more than 64 MiB');
});

test('5,000 clusters may each merge 20 shared keys', () => {
  const shared = Object.fromEntries(Array.from({ length: 20 }, (_, index) => [`key${index}`, index]));
  const [list] = parseYaml(`- &shared ${JSON.stringify(shared)}\n${'- <<: *shared\n'.repeat(5000)}`, 'file');
  expect(list).toEqual(Array(5001).fill(shared));
});
