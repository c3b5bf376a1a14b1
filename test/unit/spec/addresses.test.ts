import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, posix } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { resolvePath } from '../../../src/manifests/files.js';
import { checkBranch, formatGitUrl, parseGitUrl, sameRepository } from '../../../src/spec/git-url.js';
import { checkPath, cleanPath, isWithin } from '../../../src/spec/repository-path.js';
import { gitEnvironment } from '../../lab/repository.js';
import { seeded } from '../../support/random.js';

test.each([
  ['git@example.com:org/fleet.git', 'ssh://git@example.com/org/fleet.git'],
  ['git@example.com:~user/fleet', 'ssh://git@example.com/~user/fleet'],
  ['ssh://git@[::1]:2222/fleet', 'ssh://git@[::1]:2222/fleet'],
  ['https://org@example.com/My Project/_git/fleet', 'https://example.com/My%20Project/_git/fleet'],
])('%s is %s', (text, url) => {
  const parsed = parseGitUrl(text);
  expect(parsed && formatGitUrl(parsed)).toBe(url);
});

test.each([
  'ssh://-oProxyCommand=x/fleet',
  'file:///srv/fleet',
  'ext::sh -c x',
  'https://example.com',
  'https://h:99999/x',
  'https://h/x\ny',
])('%j is no address', (text) => expect(parseGitUrl(text)).toBeUndefined());

test('a written URL keeps its place and never its password', () => {
  const random = seeded('urls');
  for (let round = 0; round < 500; round++) {
    const [username, secret] = [random.text('ab@:/ é', 1, 6), `SECRET${random.text('@:/#?%', 0, 4)}`];
    const place = `${random.pick(['example.com', '10.0.0.1:8443', '[::1]:22'])}/${random.text('ab._~/-', 1, 12)}`;
    const scheme = random.pick(['https', 'ssh']);
    const parsed = parseGitUrl(`${scheme}://${encodeURIComponent(username)}:${encodeURIComponent(secret)}@${place}`);
    expect(parsed).toMatchObject({ username, password: secret });
    const user = scheme === 'ssh' ? `${encodeURIComponent(username)}@` : '';
    expect(parsed && formatGitUrl(parsed)).toBe(`${scheme}://${user}${place}`);
  }
});

test('a repository is the same over any protocol, but not on another port', () => {
  expect(sameRepository('https://Example.com/org/fleet', 'ssh://git@example.com:2222/org/fleet.git')).toBe(true);
  expect(sameRepository('https://example.com/org/fleet', 'https://example.com/org/fleet2')).toBe(false);
  expect(sameRepository('https://example.com:1/fleet', 'https://example.com:2/fleet')).toBe(false);
});

test('branch names are judged as git judges them', () => {
  const random = seeded('branches');
  for (let round = 0; round < 150; round++) {
    const name = `b${Array.from({ length: random.integer(1, 4) }, () => random.pick([...'aé1/.-@{ ~*', '.lock'])).join('')}`;
    const { status } = spawnSync('git', ['check-ref-format', `refs/heads/${name}`]);
    expect(checkBranch(name) === undefined, name).toBe(status === 0);
  }
});

test('an accepted path is inside the repository, and cleaning it twice changes nothing', () => {
  const random = seeded('paths');
  for (let round = 0; round < 2000; round++) {
    const path = Array.from({ length: random.integer(0, 6) }, () =>
      random.pick(['', '.', '..', 'a', 'b c', '..d']),
    ).join('/');
    const place = posix.join('/outside/repository', path, 'x');
    expect(checkPath(path) === undefined, path).toBe(place.startsWith('/outside/repository/'));
    if (checkPath(path)) continue;
    expect(posix.join('/outside/repository', cleanPath(path), 'x')).toBe(place);
    expect(cleanPath(cleanPath(path))).toBe(cleanPath(path));
  }
});

test('any accepted address names one server, for us and for the URL class, and reads back the same', () => {
  const random = seeded('mangled');
  const pieces = [...'@:/.-[]%#?\\ 1', '::1', '..', '%41', '99999', 'x'];
  let accepted = 0;
  for (let round = 0; round < 4000; round++) {
    let text = random.pick([
      'https://me:pw@a.example:8443/b',
      'ssh://git@[::1]/b',
      'git@a.example:b',
      'http://10.0.0.1/b',
    ]);
    for (let edits = random.integer(1, 3); edits > 0; edits--) {
      const at = random.integer(0, text.length);
      text = text.slice(0, at) + random.pick(pieces) + text.slice(at + random.integer(0, 2));
    }
    const parsed = parseGitUrl(text);
    if (!parsed) continue;
    accepted++;
    const written = formatGitUrl(parsed);
    expect(URL.canParse(written), text).toBe(true);
    const { hostname, password } = new URL(written);
    expect([hostname.startsWith('-'), password], text).toEqual([false, '']);
    // The class respells numeric addresses.
    if (/^\w.*[a-w]/.test(parsed.host)) expect(hostname, text).toBe(parsed.host);
    const username = parsed.scheme === 'ssh' ? parsed.username : undefined;
    expect(parseGitUrl(written), text).toEqual({ ...parsed, username, password: undefined });
    expect(sameRepository(text, written), text).toBe(true);
  }
  expect(accepted).toBeGreaterThan(500);
});

test('a path is accepted exactly when git would check it out on any system', () => {
  const random = seeded('dot-git');
  const name = () =>
    random.pick(['', '', 'a', '\u200c']) +
    random.pick(['.git', '.GiT', '.g\u200dit', 'git', 'b', 'é']) +
    random.pick(['', '', 'hub', '.x']);
  const windowsName = () => random.pick(['.git', 'git~1', 'GIT~1', 'git~2']) + random.pick(['', '.', ' .', ':x', 'x']);
  const paths = Array.from({ length: 500 }, (_, index) => `${index}/${random.pick([name, windowsName])()}/file`);
  const dir = mkdtempSync(join(tmpdir(), 'paths-'));
  onTestFinished(() => rmSync(dir, { recursive: true }));
  const git = (args: string[], input?: string) =>
    execFileSync('git', args, { cwd: dir, env: gitEnvironment(), input, stdio: 'pipe' }).toString();
  git(['init']);
  const entries = paths.map((path) => `100644 ${'1'.repeat(40)}\t${path}\0`).join('');
  git(['-c', 'core.protectHFS', '-c', 'core.protectNTFS', 'update-index', '-z', '--index-info'], entries);
  const kept = git(['ls-files', '-z']).split('\0').slice(0, -1);
  expect(paths.filter((path) => !checkPath(path)).sort()).toEqual(kept.sort());
});

test("a kustomization's path resolves as the file system would, or not at all if it leaves the repository", () => {
  const random = seeded('references');
  const somePath = (...names: string[]) => Array.from({ length: random.integer(0, 4) }, () => random.pick(names));
  for (let round = 0; round < 2000; round++) {
    const [folder, relative] = [somePath('a', 'ab').join('/'), somePath('', '.', '..', '..', 'a', '..a').join('/')];
    const place = `${posix.resolve('/1/2/3/4/root', folder, relative)}/`;
    const expected = place.startsWith('/1/2/3/4/root/') ? place.slice(14, -1) : undefined;
    expect(resolvePath(folder, relative), `${folder} ${relative}`).toBe(expected);
    if (expected === undefined) continue;
    expect(isWithin(expected, folder)).toBe(!/^\.\.(\/|$)/.test(posix.relative(`/${folder}`, `/${expected}`)));
  }
});
