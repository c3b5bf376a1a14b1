import { readFile } from 'node:fs/promises';
import { expect, test } from 'vitest';

const dist = new URL('../../dist/', import.meta.url);

// Tests that import the sources cannot see this: the bundler gives a CommonJS package only a default export.
test('each chunk that is loaded on demand exports the names that are taken from it', async () => {
  const files = new Set(['./cli.js', './provider.js', './index.js']);
  const taken: (readonly [name: string, chunk: string])[] = [];
  for (const file of files) {
    const code = await readFile(new URL(file, dist), 'utf8');
    for (const [chunk] of code.matchAll(/\.\/chunk-\w+\.js/g)) files.add(chunk);
    for (const [, names = '', chunk = ''] of code.matchAll(/\{([\w$:,]+)\}=await import\("(\.\/[^"]+)"\)/g))
      taken.push(...names.split(',').map((name) => [name.replace(/:.*/, ''), chunk] as const));
  }
  expect(taken.length).toBeGreaterThan(0);
  for (const [name, chunk] of taken) {
    const exports = (await readFile(new URL(chunk, dist), 'utf8')).match(/\bexport(\{[^}]*\}| default)/g);
    expect(exports?.join().match(/[\w$]+/g), chunk).toContain(name);
  }
});
