import { randomBytes } from 'node:crypto';
import { rm } from 'node:fs/promises';
import { describe, expect, test } from 'vitest';
import { control, failureOf, useGitServer, write } from './fixture.js';

const noise = () => randomBytes(300_000);

describe('a server with filters', () => {
  const setUp = useGitServer();

  test('shows entries, folders and contents', async () => {
    const { branch, repository, operation } = await setUp({ 'a/é.yaml': 'one', 'a/b/c': '', ln: { symlinkTo: 'a' } });
    const snapshot = await branch.snapshot(operation);
    expect(snapshot.commit).toBe(await repository.head());
    const id = await repository.git('rev-parse', 'main:a/é.yaml');
    expect(await snapshot.entry('a/é.yaml')).toEqual({ name: 'é.yaml', type: 'file', id });
    expect(await snapshot.entry('ln')).toMatchObject({ type: 'symlink' });
    expect(await snapshot.entry('ln/b')).toBeUndefined();
    expect((await snapshot.list('a')).map(({ name, type }) => `${type} ${name}`)).toEqual(['folder b', 'file é.yaml']);
    expect(await snapshot.list('absent')).toEqual([]);
    const contents = await snapshot.read(['a/é.yaml', 'a/b/c', 'absent/file']);
    expect(Object.fromEntries(contents)).toEqual({ 'a/é.yaml': Buffer.from('one'), 'a/b/c': Buffer.alloc(0) });
    await expect(snapshot.read(['a'])).rejects.toThrow('a in the repository is a folder');
    await expect(snapshot.read(['ln/é.yaml'])).rejects.toThrow('passes through ln, which is a symlink');
  });

  test('shares fetches, and fetches no blob that was guessed', async () => {
    const { branch, server, operation } = await setUp({ a: '1', b: '2', c: '3' });
    const notBefore = performance.now();
    const [first, second] = await Promise.all([branch.snapshot(operation), branch.snapshot(operation)]);
    await branch.snapshot(operation, { notBefore });
    expect((await first.read(['c'], ['other', '3'])).get('c')).toEqual(Buffer.from('3'));
    expect(server.requests).toHaveLength(3);
    await Promise.all([first.read(['a']), second.read(['a', 'b'])]);
    expect(server.requests).toHaveLength(5);
  });

  test('sees new commits by default, and our own push whatever freshness is asked for', async () => {
    const { branch, connect, repository, operation } = await setUp();
    await branch.snapshot(operation);
    const theirs = await repository.commit({ a: '1' });
    expect((await branch.snapshot(operation)).commit).toBe(theirs);
    const { commit } = await connect({}, { maxAttempts: 7 }).publish(write({ b: '2' }), operation);
    expect((await branch.snapshot(operation, { notBefore: 0 })).commit).toBe(commit);
  });

  test('fetches no history and no unrelated blob, even after a lost race', async () => {
    const { branch, repository, server, when, rival, operation } = await setUp({ big: noise(), 'f/old': noise() });
    await repository.growHistory(3000);
    when(({ service }) => service === 'git-receive-pack', rival({ 'f/theirs': noise() }));
    await branch.publish(write({ 'f/old': 'small'.repeat(100), 'f/new': 'x' }), operation);
    expect(await repository.files()).toEqual(expect.arrayContaining(['big', 'f/new', 'f/old', 'f/theirs']));
    expect(server.requests.reduce((sum, { bytesSent }) => sum + bytesSent, 0)).toBeLessThan(10_000);
    expect(server.requests).toHaveLength(2 * (3 + 2));
  });

  test('reads tags, other branches and commits', async () => {
    const { branch, repository, operation } = await setUp({ a: 'first' });
    const first = (await repository.head()) ?? '';
    await repository.git('-c', 'user.name=T', '-c', 'user.email=t@example.com', 'tag', '-m', 'v1', 'v1.0.0');
    await repository.createBranch('release/1');
    await repository.commit({ a: 'second' });
    await branch.snapshot(operation);
    expect(await branch.tags(operation)).toEqual(['v1.0.0']);
    for (const ref of ['refs/tags/v1.0.0', 'refs/heads/release/1', first]) {
      const snapshot = await branch.snapshotOf(ref, operation);
      expect(snapshot?.commit).toBe(first);
      expect((await snapshot?.read(['a']))?.get('a')).toEqual(Buffer.from('first'));
    }
    expect(await branch.snapshotOf('refs/tags/absent', operation)).toBeUndefined();
    expect(await branch.snapshotOf('1'.repeat(40), operation)).toBeUndefined();
    await expect(branch.snapshotOf('refs/tags/*', operation)).rejects.toThrow('not a valid Git ref');
  });

  test('lists some of the branches when ours is missing', async () => {
    const { connect, repository, operation } = await setUp();
    for (let index = 10; index < 32; index++) await repository.createBranch(`b${index}`);
    const error = await failureOf(connect({ branch: 'trunk' }).snapshot(operation));
    expect(error.field).toBe('git.branch');
    expect(error.message).toMatch(/branch trunk does not exist.*\nIt has: b10, b11, .* b29 and 3 more/);
  });

  test('refuses a file above the size limit by name', async () => {
    const { branch, operation } = await setUp({ huge: Buffer.alloc(32 * 1024 * 1024 + 1) });
    await expect((await branch.snapshot(operation)).read(['huge'])).rejects.toThrow('huge is larger than 32 MiB');
  });

  test('refuses a SHA-256 repository, empty or not', async () => {
    const { branch, repository, operation } = await setUp(null);
    await rm(repository.dir, { recursive: true });
    await repository.git('init', '--bare', '--object-format=sha256');
    await expect(branch.publish(write({ a: '1' }), operation)).rejects.toThrow('SHA-256 repositories are not');
    await repository.commit({ a: '1' });
    await expect(branch.snapshot(operation)).rejects.toThrow('SHA-256 repositories are not');
  });

  test('goes on with a shared fetch when one of those waiting gives up', async () => {
    const { branch, repository, when, operation } = await setUp();
    const impatient = control();
    when(
      () => true,
      async () => void impatient.expire(),
    );
    const [error, snapshot] = await Promise.all([failureOf(branch.snapshot(impatient)), branch.snapshot(operation)]);
    expect([error.code, snapshot.commit]).toEqual(['timeout', await repository.head()]);
  });
});

describe.each([
  { filters: false, protocolV2: true, byId: false },
  { filters: false, protocolV2: false, byId: false },
  { filters: true, protocolV2: false, byId: true },
  { filters: true, protocolV2: false, byId: false },
])('a server with %o', ({ byId, ...options }) => {
  const setUp = useGitServer(options);

  test('is read and written, through a lost race', async () => {
    const { branch, repository, when, rival, operation } = await setUp({ a: 'one', b: 'other' });
    await repository.git('config', 'uploadpack.allowAnySHA1InWant', String(byId));
    when(({ isPush }) => isPush, rival({ a: 'two' }));
    const change = write({ c: '3' }, async (snapshot) => String((await snapshot.read(['a'])).get('a')));
    expect((await branch.publish(change, operation)).plan.saw).toBe('two');
    expect(await repository.files()).toEqual(['a', 'b', 'c']);
    await repository.git('fsck', '--strict');
  });
});
