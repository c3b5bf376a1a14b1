import { expect, onTestFinished, test, vi } from 'vitest';
import { GitFault } from '../../../src/git/fault.js';
import { backoffDelay, retryRead } from '../../../src/git/retries.js';
import { seeded } from '../../support/random.js';

test('the window grows with the time of an attempt, and in a long race narrows again', () => {
  const longest = (failures: number, took: number) =>
    backoffDelay({}, failures, took, { kind: 'contention', jitter: 1, retryAfter: undefined });
  expect([1, 2, 5, 8, 99].map((failures) => longest(failures, 100))).toEqual([200, 800, 6400, 800, 800]);
  expect([1, 2, 5, 99].map((failures) => longest(failures, 5000))).toEqual([10_000, 40_000, 64_000, 40_000]);
  expect(longest(99, 45_000)).toBe(120_000);
});

test.each([
  ['a quick failure is repeated at once', 1000, '100ms'],
  ['a fetch that stalled leaves the server alone for a while', 30_000, '1m'],
])('%s', async (_name, took, longestWait) => {
  let now = 0;
  const clock = vi.spyOn(performance, 'now').mockImplementation(() => now);
  onTestFinished(() => clock.mockRestore());
  const read = async () => {
    now += took;
    throw Object.assign(new GitFault('transient', 'git', { summary: 'No reply', detail: '' }), { jitter: 1 });
  };
  const stop = new AbortController();
  const report = vi.fn(() => stop.abort());
  await expect(retryRead({}, { report, signal: stop.signal }, read)).rejects.toThrow();
  expect(report.mock.calls[0][0].message).toMatch(`No reply; waiting ${longestWait}`);
});

test('every wait is within the policy, unless the server asks for more', () => {
  const random = seeded('backoff');
  for (let round = 0; round < 500; round++) {
    const bound = random.integer(0, 60_000);
    const policy = random.pick([{ minBackoff: bound }, { maxBackoff: bound }, { minBackoff: 0, maxBackoff: bound }]);
    const fault = { kind: 'transient', jitter: random.fraction(), retryAfter: undefined } as const;
    const delay = backoffDelay(policy, random.integer(1, 5000), random.integer(0, 9000), fault);
    expect(delay).toBeGreaterThanOrEqual(policy.minBackoff ?? 0);
    expect(delay).toBeLessThanOrEqual(policy.maxBackoff ?? Math.max(bound, 15_000));
    expect(backoffDelay(policy, 1, 0, { ...fault, retryAfter: 90_000 })).toBe(90_000);
  }
});
