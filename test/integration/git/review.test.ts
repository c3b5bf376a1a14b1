import { describe, expect, test } from 'vitest';
import { useGitServer, write } from './fixture.js';

// By default, protocol v0 serves only the commits that a ref points at.
describe.each([
  { protocolV2: true, filters: true, allowTips: false },
  { protocolV2: false, filters: false, allowTips: false },
  { protocolV2: false, filters: true, allowTips: false },
  { protocolV2: false, filters: true, allowTips: true },
])('a server with %o', ({ allowTips, ...options }) => {
  const setUpServer = useGitServer(options);
  async function setUp() {
    const site = await setUpServer({ a: 'one' });
    await site.repository.git('config', '--unset', 'uploadpack.allowAnySHA1InWant');
    await site.repository.git('config', 'uploadpack.allowTipSHA1InWant', String(allowTips));
    return site;
  }

  test('a side branch is kept while main moves elsewhere, and rebuilt when a file that it read changes', async () => {
    const { branch, repository, operation } = await setUp();
    const propose = async () => {
      await branch.snapshot(operation);
      const change = write({ b: 'ours' }, (snapshot) => snapshot.read(['a']));
      return branch.propose('side', change, operation);
    };
    expect(await propose()).toBe(true);
    const first = await repository.head('side');

    await repository.commit({ unrelated: '1' });
    expect(await propose()).toBe(false);
    expect(await repository.head('side')).toBe(first);

    const main = await repository.commit({ a: 'two' });
    expect(await propose()).toBe(true);
    expect(await repository.git('log', '-1', '--format=%P', 'side')).toBe(`${first} ${main}`);
    expect(await repository.git('diff', '--name-only', 'main', 'side')).toBe('b');

    await repository.commit({ unrelated: '2' });
    expect(await propose()).toBe(false);
    await repository.git('fsck', '--strict');
  });

  test("a new run keeps a reviewer's commit on the side branch after main has moved", async () => {
    const { branch, connect, repository, operation } = await setUp();
    await branch.propose('side', write({ b: 'ours' }), operation);
    const reviewed = await repository.commit({ c: 'theirs' }, { branch: 'side' });
    await repository.commit({ unrelated: '1' });

    // Another policy gives a client that has fetched nothing yet.
    expect(await connect({}, { maxAttempts: 1 }).propose('side', write({ b: 'ours' }), operation)).toBe(false);
    expect(await repository.head('side')).toBe(reviewed);
  });
});
