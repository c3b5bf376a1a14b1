import { expect, test } from 'vitest';
import { strayFieldPatch } from '../../../src/install/model/stray-fields.js';

test.each([
  [undefined, undefined, undefined],
  [undefined, ['apps'], null],
  ['github', 'azure', undefined],
  [{ branch: 'main' }, { branch: 'other' }, undefined],
  [{ branch: 'main' }, { tag: 'v1' }, { branch: 'main', tag: null }],
])('where %j is wanted and %j is live, the patch sets %j', (wanted, live, patched) => {
  const patch = strayFieldPatch({ spec: { field: wanted } }, { spec: { field: live } }, 'field');
  expect(patch).toEqual(patched === undefined ? undefined : { spec: { field: patched } });
});
