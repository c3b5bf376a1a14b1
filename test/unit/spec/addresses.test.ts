import { spawnSync } from 'node:child_process';
import { posix } from 'node:path';
import { expect, test } from 'vitest';
import { checkBranch, formatGitUrl, parseGitUrl, sameRepository } from '../../../src/spec/git-url.js';
import { checkPath, cleanPath } from '../../../src/spec/repository-path.js';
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
