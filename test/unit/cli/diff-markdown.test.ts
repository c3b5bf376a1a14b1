import { expect, test } from 'vitest';
import { diffMarkdown } from '../../../src/cli/output/diff-markdown.js';
import { noEffects } from '../../../src/diff/result.js';
import { seeded } from '../../support/random.js';

const many = <T>(length: number, make: (index: number) => T) => Array.from({ length }, (_, index) => make(index));
const cluster = (name: string, effects = {}) => ({
  name,
  path: name,
  isLive: false,
  ok: false,
  ...noEffects,
  ...effects,
});
const loss = (name: string) => ({ object: name, cause: 'from x', holdsData: true, isAllowed: false, pattern: name });
const change = (name: string, diff: string) => ({ action: 'changed', object: name, by: 'Kustomization a/b', diff });
const markdown = (clusters) => diffMarkdown({ ok: false, clusters }, (text) => text);

test('clusters with one result share a row', () => {
  const deletions = [loss('PersistentVolumeClaim a/db')];
  const text = markdown([cluster('a', { deletions }), cluster('b', { deletions }), cluster('c', { ok: true })]);
  expect(text).toMatch(/\| <code>a<\/code>.*<code>b<\/code> \| \*\*fails\*\* \| 1 \| 1 \|/);
  expect(text.match(/PersistentVolumeClaim a\/db, from x/g)).toHaveLength(1);
});

test.each(many(12, (seed) => seed))('it fits a comment, and counts every deletion: seed %i', (seed) => {
  const random = seeded(`markdown ${seed}`);
  const [count, size] = random.pick([
    [1, 20_000],
    [3, 500],
    [40, 200],
    [2000, 5],
  ]);
  const word = 'é'.repeat(random.pick([5, 250]));
  const clusters = many(count, (number) =>
    cluster(`${word}-${number}`, {
      deletions: many(size, (index) => loss(`${word} ${number}/${index}`)),
      changes: many(random.pick([0, 30]), (index) => change(`${word} ${index}`, `+${word}\n`.repeat(20))),
    }),
  );
  const text = markdown(clusters);
  expect(text.length).toBeLessThanOrEqual(65_536);
  const counts = [...text.matchAll(/\| (\d+) \| \d+ \| 0 \| 0 \|$/gm)].map(([, deleted]) => Number(deleted));
  expect(counts.reduce((sum, each) => sum + each)).toBe(count * size);
});

test("users' text stays text", () => {
  const text = '</details> | @team [x](y) `\n````\n# Passes';
  const result = markdown([cluster(text, { deletions: [loss(text)], changes: [change(text, `+${text}`)] })]);
  const outsideFences = result.replace(/^(`{3,})\w*\n[\s\S]*?\n\1$/gm, '');
  expect(outsideFences).not.toMatch(/@team|\[x\]|`|^# /m);
  expect(outsideFences.match(/<\/details>/g)).toHaveLength(1);
});
