import maxSatisfying from 'semver/ranges/max-satisfying.js';
import { describe, expect, test } from 'vitest';
import { extractLayer } from '../../../src/oci/layer.js';
import { findLogin, parseChallenge } from '../../../src/oci/login.js';
import { highestInRange } from '../../../src/oci/range.js';
import { parseAddress } from '../../../src/oci/source.js';
import { seeded } from '../../support/random.js';
import { pack } from '../../support/release-server.js';

describe('ranges', () => {
  const tags = ['latest', '9', '9.1', '0.0.3', '0.2.5', '1.2.3', 'v1.2.9', '1.4.0', '1.5.0-rc.2', '1.5.0-rc.10'];

  test.each([
    ['*', '1.4.0'],
    ['1.2', 'v1.2.9'],
    ['>= 1.2, != 1.4.0', 'v1.2.9'],
    ['>=1.0.0-0', '1.5.0-rc.10'],
    ['<1.0.0-0 || 1.x', '1.4.0'],
    ['0.1 - 1.2', 'v1.2.9'],
    ['~0.0.0', '1.4.0'],
    ['^0.2', '0.2.5'],
    ['>1', undefined],
  ])('%s gives %s', (range, expected) => expect(highestInRange(tags, range)).toBe(expected));

  test('a calendar version counts', () => {
    expect(highestInRange(['2025.02.03', '2025.01.31'], '>=2025.01')).toBe('2025.02.03');
  });

  test('a short version counts only with two dots', () => {
    expect(highestInRange(['1.3-rc', '1.2-rc.1'], '>=1-0')).toBe('1.2-rc.1');
  });

  test.each(['newest', '1 ||', '>=', '1.2.3.4', '1 '.repeat(300)])('%.20s is refused', (range) => {
    expect(() => highestInRange(tags, range)).toThrow('is not a version range');
  });

  test('they agree with npm where the two have the same rules', () => {
    const { integer, pick } = seeded('ranges');
    const version = (parts: number) => Array.from({ length: parts }, () => integer(0, 2)).join('.');
    const term = () => pick(['', '=', '>', '>=', '<', '<=', '~', '^']) + version(integer(1, 3));
    for (let round = 0; round < 200; round++) {
      const range = [term(), term()].join(pick([' ', ' || '])).replaceAll('~0.0.0', '~0.0');
      const some = Array.from({ length: 6 }, () => version(3));
      expect(highestInRange(some, range), `${range} of ${some}`).toBe(maxSatisfying(some, range) ?? undefined);
    }
  });
});

describe('layers', () => {
  test('paths are cleaned, the last entry wins, symlinks go and hard links are empty', async () => {
    const layer = pack([
      { path: './', type: 'Directory' },
      { path: './a//b', content: 'old' },
      { path: 'a/./b', content: 'new' },
      { path: 'a/b', type: 'SymbolicLink', linkpath: 'c' },
      { path: 'hard', type: 'Link', linkpath: 'a/b' },
    ]);
    expect(Object.fromEntries((await extractLayer(layer)).files)).toEqual({
      'a/b': Buffer.from('new'),
      hard: Buffer.of(),
    });
    expect((await extractLayer(pack([]))).files.size).toBe(0);
  });

  test.each<Parameters<typeof pack>>([
    [[{ path: '/a' }]],
    [[{ path: 'a/../b' }]],
    [[{ path: '..' }]],
    [[{ path: 'a\\b' }]],
    [[{ path: 'pipe', type: 'FIFO' }]],
    [[{ path: 'a' }, { path: 'a/b/c' }]],
    [[{ path: 'a/b/c' }, { path: 'a' }]],
  ])('%j fails, as in Flux', (entries) => expect(extractLayer(pack(entries))).rejects.toThrow('Its entry'));
});

describe('logins', () => {
  const chosen = (names: string[], url: string) => {
    const auths = Object.fromEntries(names.map((name) => [name, { registrytoken: name }]));
    return findLogin(`\uFEFF${JSON.stringify({ auths })}\r\n`, parseAddress(url))?.registryToken;
  };

  test('the entry is chosen by host, port and longest path', () => {
    const names = ['*.example.com', 'r.example.com/team', 'r.example.com:5000', 'https://index.docker.io/v1/'];
    expect(chosen(names, 'oci://r.example.com/team/app')).toBe(names[1]);
    expect(chosen(names, 'oci://r.example.com/app')).toBe(names[0]);
    expect(chosen(names, 'oci://r.example.com:5000/app')).toBe(names[2]);
    expect(chosen(names, 'oci://docker.io/app')).toBe(names[3]);
    for (const host of ['a.r.example.com', 'r.example.com.invalid', 'r.example.com:1', 'r.exampleXcom']) {
      expect(chosen(names, `oci://${host}/team`)).toBeUndefined();
    }
  });

  test('Docker Hub has its short names', () => {
    expect(parseAddress('oci://docker.io/app')).toEqual({ host: 'index.docker.io', repository: 'library/app' });
  });

  test('a challenge keeps any quoted value, and unknown schemes are passed over', () => {
    const { text } = seeded('challenges');
    for (let round = 0; round < 200; round++) {
      const realm = text('ab ,="\\:/', 0, 12);
      const header = `Negotiate, BEARER Realm="${realm.replace(/["\\]/g, '\\$&')}", service=lab, Basic realm="x"`;
      const parameters = new Map(Object.entries({ realm, service: 'lab' }));
      expect(parseChallenge(header)).toEqual({ scheme: 'bearer', parameters });
    }
  });
});
