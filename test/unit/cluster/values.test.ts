import { expect, test } from 'vitest';
import { differences } from '../../../src/cluster/compare.js';
import { isSameQuantity } from '../../../src/cluster/quantity.js';
import { redactSecret } from '../../../src/cluster/redact.js';

test.each([
  ['1000m', '1', true],
  [0.5, '500m', true],
  ['1.5Gi', '1536Mi', true],
  ['1e3', '1k', true],
  ['1E', '1e18', true],
  ['0.1n', '1n', true],
  ['1G', '1Gi', false],
  ['1m', '1M', false],
  ['-1', '1', false],
  ['m', '0', false],
])('the quantities %j and %j are the same: %s', (one, other, same) => {
  expect(isSameQuantity(one, other)).toBe(same);
});

test('an object without managed fields is compared by what it contains', () => {
  const live = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'a' }, data: { cpu: '1', theirs: 'b' } };
  expect(differences({ ...live, data: { cpu: '1' }, binaryData: null }, live)).toEqual([]);
  expect(differences({ ...live, data: { cpu: '1000m', blank: '' } }, live)).toEqual([
    { path: 'data.cpu', managers: [] },
    { path: 'data.blank', managers: [] },
  ]);
});

test('a Secret’s values are masked in every spelling, and the words around them stay', () => {
  const sent = { data: { key: btoa('first line\nsecond "line"') }, stringData: { user: 'git', pin: 'a.b' } };
  const message = `denied: "first line\\nsecond \\"line\\"" ${sent.data.key} git a.b, legitimately`;
  expect(redactSecret(message, sent)).toBe('denied: "***\\n***" *** *** ***, legitimately');
});
