import { rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { eventually } from '../../lab/eventually.js';
import type { Fault } from '../../lab/git-server.js';
import { always, failureOf, isPush, useGitServer, write } from './fixture.js';

const setUp = useGitServer();

describe('our files are there', () => {
  test('a lost reply is a success, even on the last attempt', async () => {
    const { connect, repository, when, pushes, operation } = await setUp();
    when(isPush, 'drop-reply', Infinity);
    const result = await connect({}, { maxAttempts: 1 }).publish(write({ a: '1' }), operation);
    expect(result).toMatchObject({ pushed: true, commit: await repository.head() });
    expect(await repository.log()).toHaveLength(2);
    expect(pushes()).toBeLessThanOrEqual(2);
  });

  test('a lost reply counts once when others have committed since', async () => {
    const { branch, repository, when, pushes, operation } = await setUp();
    when(isPush, 'drop-reply', Infinity);
    when(
      ({ service }) => service === 'git-upload-pack' && pushes() > 0,
      async () => void [await repository.commit({ b: '1' }), await repository.commit({ b: '2' })],
    );
    const change = write({ a: '1' });
    expect((await branch.publish(change, operation)).pushed).toBe(true);
    expect([change.prepared, (await repository.log()).length]).toEqual([1, 4]);
  });
});

describe('the tip moved', () => {
  test('rebuilds without preparing again when nothing that we read changed', async () => {
    const { branch, repository, when, rival, operation } = await setUp();
    when(isPush, rival({ 'dir/theirs': '' }));
    const change = write({ 'dir/ours': '' }, (snapshot) => snapshot.read(['README.md', 'dir/absent']));
    await branch.publish(change, operation);
    expect(change.prepared).toBe(1);
    expect(await repository.files()).toEqual(['README.md', 'dir/ours', 'dir/theirs']);
    expect(operation.events).toContainEqual({ type: 'step', message: expect.stringContaining('attempt 2') });
    await repository.git('fsck', '--strict');
  });

  test.each(['read', 'absent', 'listed/new', 'written'])('prepares again when %s changed', async (path) => {
    const { branch, repository, when, rival, operation } = await setUp({ read: '1', 'listed/a': '' });
    when(isPush, rival({ [path]: 'theirs' }));
    const change = write({ written: 'ours' }, (snapshot) =>
      Promise.all([snapshot.read(['read']), snapshot.entry('absent'), snapshot.list('listed')]),
    );
    await branch.publish(change, operation);
    expect([change.prepared, await repository.read('written')]).toEqual([2, 'ours']);
  });

  test('follows a rival who started the empty repository', async () => {
    const { branch, repository, when, rival, operation } = await setUp(null);
    when(isPush, rival({ theirs: '' }));
    await branch.publish(write({ ours: '' }), operation);
    expect(await repository.files()).toEqual(['ours', 'theirs']);
  });

  test('does not bring back a commit that a force push removed', async () => {
    const { branch, repository, when, operation } = await setUp();
    await repository.git('config', 'receive.denyNonFastForwards', 'false');
    await branch.snapshot(operation);
    await repository.commit({ mistake: '' });
    when(
      ({ service }) => service === 'git-receive-pack',
      async () => void (await repository.git('update-ref', 'refs/heads/main', 'main^')),
    );
    await branch.publish(write({ a: '' }), operation);
    expect(await repository.files()).toEqual(['README.md', 'a']);
  });

  test('takes one refusal on a moving branch for a race', async () => {
    const { branch, repository, when, rival, operation } = await setUp();
    await repository.setHook('pre-receive', 'rm "$0"; echo "Try later"; exit 1');
    when(isPush, rival({ theirs: '' }));
    expect((await branch.publish(write({ a: '' }), operation)).pushed).toBe(true);
  });
});

describe('a transient fault', () => {
  const faults: [string, Fault][] = [
    ['a 503', { status: 503 }],
    ['a 429', { status: 429 }],
    ['a reset', 'reset'],
    ['a stall', 'stall'],
  ];
  test.each(faults)('%s is outlasted in a fetch and in a push', async (_, fault) => {
    const { branch, repository, when, operation } = await setUp();
    if (fault === 'stall') vi.stubEnv('GIT_HTTP_LOW_SPEED_TIME', '1');
    const times = fault === 'stall' ? 1 : 3;
    when(always, fault, times);
    when(isPush, fault, times);
    await branch.publish(write({ a: '' }), operation);
    expect(await repository.log()).toHaveLength(2);
  });

  test('Retry-After sets the wait, and the deadline tells the attempts and the cause', async () => {
    const { branch, when, pushes, operation } = await setUp();
    when(isPush, { status: 429, headers: { 'Retry-After': '600' } });
    const failure = failureOf(branch.publish(write({ a: '' }), operation));
    await eventually(() => operation.events.some(({ type }) => type === 'step'));
    expect(operation.events).toContainEqual({ type: 'debug', message: expect.stringContaining('waiting 10m0s') });
    operation.expire();
    expect(await failure).toMatchObject({ code: 'timeout', detail: expect.stringMatching(/in 1 attempt.*HTTP 429/s) });
    expect(pushes()).toBe(1);
  });

  test('a held lock is waited for', async () => {
    const { branch, repository, when, pushes, operation } = await setUp();
    const lock = join(repository.dir, 'refs/heads/main.lock');
    await writeFile(lock, '');
    when(
      () => pushes() === 3,
      async () => void (await rm(lock)),
    );
    await branch.publish(write({ a: '' }), operation);
    expect([pushes(), await repository.read('a')]).toEqual([3, '']);
  });

  test('the limit on attempts ends it', async () => {
    const { connect, when, pushes, operation } = await setUp();
    when(isPush, { status: 502 }, Infinity);
    const error = await failureOf(connect({}, { maxAttempts: 3, maxBackoff: 1 }).publish(write({ a: '' }), operation));
    expect(error.message).toMatch(/Could not push to .* in 3 attempts.*HTTP 502 Bad Gateway/s);
    expect(pushes()).toBe(3);
  });
});

describe('a refusal', () => {
  const hook = 'echo "Protected branch; request $$ failed to lock, error: 503"; exit 1';

  test('on the same tip is final, and shows the words of the server', async () => {
    const { branch, repository, pushes, operation } = await setUp();
    await repository.setHook('pre-receive', hook);
    const error = await failureOf(branch.publish(write({ a: '' }), operation));
    expect(error).toMatchObject({ code: 'git-rejected', detail: expect.stringMatching(/^remote: Protected branch/) });
    expect(pushes()).toBe(1);
  });

  test('on a moving branch is final the second time', async () => {
    const { branch, repository, when, rival, pushes, operation } = await setUp();
    await repository.setHook('pre-receive', hook);
    when(isPush, rival({ theirs: '' }), 10);
    expect((await failureOf(branch.publish(write({ a: '' }), operation))).code).toBe('git-rejected');
    expect(pushes()).toBe(2);
  });
});
