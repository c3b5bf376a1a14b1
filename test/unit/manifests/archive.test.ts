import { gunzipSync, gzipSync } from 'node:zlib';
import { expect, it } from 'vitest';
import { unpackRelease } from '../../../src/manifests/archive.js';
import { pack, smallRelease } from '../../support/release-server.js';

const unpack = (archive: Buffer) => unpackRelease('v2.0.0', archive, 'a.tar.gz');

it('keeps only the ordinary YAML files at the top level', async () => {
  const wanted = [...smallRelease(), { path: './policies.yaml', content: 'größe: 1\n'.repeat(9000) }];
  const others = ['../up.yaml', '/root.yaml', 'sub/rbac.yaml', 'a\\b.yaml', '._rbac.yaml', 'README.md'];
  const { files } = await unpack(
    pack([
      { path: './', type: 'Directory' },
      ...wanted,
      ...others.map((path) => ({ path, content: 'other' })),
      { path: 'soft.yaml', type: 'SymbolicLink', linkpath: 'rbac.yaml' },
      { path: 'hard.yaml', type: 'Link', linkpath: 'rbac.yaml' },
    ]),
  );
  expect([...files]).toEqual(wanted.map(({ path, content }) => [path.replace('./', ''), content]));
});

const withLongFile = () => gunzipSync(pack([...smallRelease(), { path: 'a.yaml', content: 'a'.repeat(5000) }]));

it.each([
  ['a web page', () => Buffer.from('<html>'), 'not compressed with gzip'],
  ['an empty file', () => Buffer.alloc(0), 'not compressed with gzip'],
  ['a cut gzip stream', () => pack(smallRelease()).subarray(0, 60), 'unexpected end'],
  ['a cut tar stream', () => gzipSync(withLongFile().subarray(0, 5000)), 'Truncated'],
  ['compressed text', () => gzipSync('text'.repeat(500)), 'TAR_'],
  ['compressed nothing', () => gzipSync(''), 'TAR_'],
  ['two layers of gzip', () => gzipSync(pack(smallRelease())), 'compressed twice'],
  ['too much content', () => gzipSync(Buffer.alloc(33 * 2 ** 20)), 'more than 32 MiB'],
  ['too many entries', () => pack(Array(1001).fill({ path: 'a' })), 'more than 1000 entries'],
  ['a missing file', () => pack(smallRelease().slice(1)), 'lacks rbac.yaml'],
  ['files in a folder', () => pack(smallRelease().map((file) => ({ ...file, path: `a/${file.path}` }))), 'top level'],
])('refuses %s', async (_, archive, words) => {
  await expect(unpack(archive())).rejects.toMatchObject({
    summary: "a.tar.gz is not an archive of Flux's manifests",
    detail: expect.stringContaining(words),
  });
});
