import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { localPath, readTextFile } from '../../../src/support/text-file.js';

async function read(bytes: Buffer) {
  const dir = await mkdtemp(join(tmpdir(), 'fluxstrap-text-'));
  onTestFinished(() => rm(dir, { recursive: true }));
  await writeFile(join(dir, 'file'), bytes);
  return readTextFile(join(dir, 'file'), 1);
}

test('UTF-8, and UTF-16 with a byte order mark, give the same text', async () => {
  const text = 'name: Zoë 😀\r\n';
  const wide = () => Buffer.from(`\uFEFF${text}`, 'utf16le');
  for (const bytes of [Buffer.from(text), Buffer.from(`\uFEFF${text}`), wide(), wide().swap16()]) {
    expect(await read(bytes)).toBe(text);
  }
});

test('a replacement character that is really in a UTF-8 file is kept', async () => {
  expect(await read(Buffer.from('a\uFFFD'))).toBe('a\uFFFD');
});

test.each([
  ['Latin-1', '5a6feb'],
  ['DER', '3082010a'],
  ['UTF-16 without a mark', '61006200'],
  ['UTF-16 that is cut off', 'fffe610062'],
  ['UTF-32', 'fffe000061000000'],
])('%s is refused', async (_, hex) => {
  await expect(read(Buffer.from(hex, 'hex'))).rejects.toThrow('neither UTF-8 nor UTF-16');
});

test('a failure gives its cause and never the path', async () => {
  const dir = await mkdtemp(join(tmpdir(), 'hunter2-'));
  onTestFinished(() => rm(dir, { recursive: true }));
  await writeFile(join(dir, 'large'), Buffer.alloc(2 ** 20 + 1, 'a'));
  const causes = { absent: 'no such file', '.': 'a folder', large: 'larger than 1 MiB', ['a'.repeat(300)]: 'too long' };
  for (const [name, cause] of Object.entries(causes)) {
    const error = inspect(await readTextFile(join(dir, name), 1).catch((reason) => reason));
    expect(error).toContain(cause);
    expect(error).not.toContain('hunter2');
  }
});

test('only a leading ~ of its own is the home folder', () => {
  const paths = ['~', '~/a', '~a', 'a/~'].map((path) => localPath(path, '/base'));
  expect(paths).toEqual([homedir(), join(homedir(), 'a'), '/base/~a', '/base/a/~']);
});
