import { expect, test } from 'vitest';
import { author, control, failureOf, isPush, useGitServer, write } from './fixture.js';

const setUp = useGitServer();

test('starts an empty repository, and removes its last file', async () => {
  const { branch, repository, operation } = await setUp(null);
  expect((await branch.snapshot(operation)).commit).toBeUndefined();
  const { commit } = await branch.publish(write({ 'a/b/c.yaml': 'x\r\n' }), operation);
  expect(await repository.log()).toMatchObject([{ sha: commit, author: 'Flux <>', message: 'Write a/b/c.yaml' }]);
  expect(await repository.read('a/b/c.yaml')).toBe('x\r\n');
  await branch.publish(write({ 'a/b/c.yaml': null }), operation);
  expect(await repository.git('ls-tree', 'main')).toBe('');
  await branch.publish(write({ again: '' }), operation);
  expect(await repository.files()).toEqual(['again']);
  await repository.git('fsck', '--strict');
});

test('takes five requests for a change, and makes no push for none', async () => {
  const { branch, server, operation } = await setUp();
  const { commit } = await branch.publish(write({ a: '1' }), operation);
  expect(server.requests).toHaveLength(5);
  expect(await branch.publish(write({ a: '1', absent: null }), operation)).toMatchObject({ commit, pushed: false });
  expect(server.requests.slice(5).map(({ service }) => service)).not.toContain('git-receive-pack');
});

test('keeps an author and a message from altering the commit', async () => {
  const { branch, repository, operation } = await setUp();
  const prepare = async () => ({ files: new Map([['a', '1']]), message: '# Änderung\0\n\nparent x' });
  await branch.publish({ author: { name: 'A <b>\ngpgsig x', email: 'c>\n\n@example.com' }, prepare }, operation);
  const [commit] = await repository.log();
  expect(commit).toMatchObject({ author: 'A b gpgsig x <c @example.com>', message: '# Änderung\n\nparent x' });
  await repository.git('fsck', '--strict');
});

test('sends hundreds of changes as one push with a commit each', async () => {
  const { branch, repository, server, operation } = await setUp();
  const results = await Promise.all(
    Array.from({ length: 300 }, (_, index) => {
      const change = write({ [`clusters/${index}/sync.yaml`]: `${index}` }, (snapshot) => snapshot.read(['README.md']));
      return branch.publish(change, operation);
    }),
  );
  const log = await repository.log();
  expect(results.map(({ commit }) => commit).sort()).toEqual(
    log
      .slice(0, -1)
      .map(({ sha }) => sha)
      .sort(),
  );
  expect(await repository.files()).toHaveLength(301);
  expect(server.requests).toHaveLength(3 + 2 + 2);
  await repository.git('fsck', '--strict');
});

test('lets no slow, failing, invalid or aborted change affect the others', async () => {
  const { branch, repository, when, operation } = await setUp();
  const impatient = control();
  const waiting = control();
  when(isPush, async () => void impatient.expire());
  const slow = failureOf(branch.publish({ author, prepare: () => new Promise<never>(() => {}) }, waiting));
  const results = await Promise.allSettled([
    branch.publish(write({ aborted: '' }), impatient),
    branch.publish({ author, prepare: () => Promise.reject(new Error('Unsafe')) }, operation),
    branch.publish(write({ 'README.md/a': '' }), operation),
    branch.publish(write({ '.git/config': '' }), operation),
    branch.publish(write({ good: '' }), operation),
  ]);
  expect(results.map((result) => (result.status === 'rejected' ? result.reason.message : 'ok'))).toEqual([
    'Timed out',
    'Unsafe',
    expect.stringContaining('passes through README.md'),
    expect.stringContaining('Git cannot hold a file at ".git/config"'),
    'ok',
  ]);
  expect(await repository.files()).toContain('good');
  waiting.expire();
  expect((await slow).code).toBe('timeout');
});

test('splits a batch until the refused commit stands alone', async () => {
  const { branch, repository, operation } = await setUp();
  await repository.setHook(
    'pre-receive',
    'read old new ref; if git cat-file -e "$new:c" 2>/dev/null; then echo "No c here"; exit 1; fi',
  );
  const results = await Promise.allSettled(
    [...'abcde'].map((name) => branch.publish(write({ [name]: '' }), operation)),
  );
  expect(results[2]).toMatchObject({ reason: { code: 'git-rejected', detail: expect.stringContaining('No c here') } });
  expect(results.filter(({ status }) => status === 'fulfilled')).toHaveLength(4);
  expect(await repository.files()).toEqual(['README.md', 'a', 'b', 'd', 'e']);
});

test('prepares a change again when an earlier one in its batch wrote what it read', async () => {
  const { branch, operation } = await setUp();
  const reader = write({ b: '' }, async (snapshot) => (await snapshot.list('dir')).map(({ name }) => name));
  const [, second] = await Promise.all([
    branch.publish(write({ 'dir/a': '' }), operation),
    branch.publish(reader, operation),
  ]);
  expect(second.plan.saw).toEqual(['a']);
});

test('refuses the later of two overlapping changes that differ on one path', async () => {
  const { branch, repository, operation } = await setUp();
  const first = branch.publish(write({ 'dir/a': '1' }), operation);
  const same = branch.publish(write({ 'dir/a': '1' }), operation);
  const slow = write({ 'dir/a': '2' }, () => Promise.all([first, same]));
  await expect(branch.publish(slow, operation)).rejects.toThrow('different content to dir/a');
  expect([(await first).pushed, (await same).pushed, await repository.read('dir/a')]).toEqual([true, false, '1']);
  expect((await branch.publish(write({ 'dir/a': '3' }), operation)).pushed).toBe(true);
});
