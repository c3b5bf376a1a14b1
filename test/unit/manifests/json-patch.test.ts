import { expect, test } from 'vitest';
import { changesBetween, hasChange, patchBetween, withChange } from '../../../src/manifests/json-patch.js';
import { type Random, seeded } from '../../support/random.js';

function draw(random: Random, depth = 0): unknown {
  const kind = depth === 0 ? 'map' : random.pick(depth > 2 ? ['text'] : ['text', 'list', 'map', 'named']);
  if (kind === 'text') return random.text('ab', 0, 2);
  if (kind === 'list') return Array.from({ length: random.integer(0, 4) }, () => random.text('abc', 1, 1));
  if (kind === 'named') return random.subset(['x', 'y']).map((name) => ({ name, value: draw(random, depth + 1) }));
  return Object.fromEntries(random.subset(['a', 'b/c', '~d']).map((key) => [key, draw(random, depth + 1)]));
}

/** RFC 6902, as far as the patches use it. */
function applied(value, operations) {
  const result = structuredClone(value);
  for (const { op, path, value: given } of operations) {
    const steps = path
      .split('/')
      .slice(1)
      .map((step) => step.replaceAll('~1', '/').replaceAll('~0', '~'));
    const last = steps.pop();
    const parent = steps.reduce((inner, step) => inner[step], result);
    if (op !== 'add') expect(parent[last]).toBeDefined();
    if (op === 'test') expect(parent[last]).toEqual(given);
    else if (Array.isArray(parent))
      parent.splice(
        last === '-' ? parent.length : Number(last),
        op === 'add' ? 0 : 1,
        ...(op === 'remove' ? [] : [given]),
      );
    else if (op === 'remove') delete parent[last];
    else parent[last] = given;
  }
  return result;
}

test('the patch between two values, and the changes between them, each lead from one to the other', () => {
  for (let seed = 0; seed < 500; seed++) {
    const random = seeded(seed);
    const [from, to] = [draw(random), draw(random)];
    const changes = changesBetween(from, to);
    expect(applied(from, patchBetween(from, to)), `Seed ${seed}`).toEqual(to);
    expect(changes.reduce(withChange, from), `Seed ${seed}`).toEqual(to);
    expect(
      changes.filter((change) => !hasChange(to, change)),
      `Seed ${seed}`,
    ).toEqual([]);
  }
});

test('an edit to a list carries over to a list that an option has changed, and its patch names only that edit', () => {
  const [change] = changesBetween({ args: ['--level=info', '--old'] }, { args: ['--level=info', '--mine'] });
  const next = { args: ['--level=debug', '--old', '--new'] };
  expect(patchBetween(next, withChange(next, change))).toEqual([
    { op: 'test', path: '/args/1', value: '--old' },
    { op: 'remove', path: '/args/1' },
    { op: 'add', path: '/args/-', value: '--mine' },
  ]);
});
