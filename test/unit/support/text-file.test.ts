import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { expect, onTestFinished, test } from 'vitest';
import { decodeText, localPath, readTextFile } from '../../../src/support/text-file.js';

test.each(['', '\uFEFF'])('UTF-8 and both UTF-16s give the same text, with the mark %j', (mark) => {
  const text = 'name: Zoë 😀\r\n';
  const wide = () => Buffer.from(mark + text, 'utf16le');
  expect([Buffer.from(mark + text), wide(), wide().swap16()].map(decodeText)).toEqual([text, text, text]);
});

test.each(['5a6feb', '3082010a', '00010203', 'fffe000061000000'])('the bytes %s are no text', (hex) => {
  expect(decodeText(Buffer.from(hex, 'hex'))).toBeUndefined();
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
