import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from '../../../src/support/duration.js';
import { seeded } from '../../support/random.js';

test.each([
  ['90s', '1m30s'],
  ['1h', '1h0m0s'],
  ['1.5h', '1h30m0s'],
  ['.5s', '500ms'],
  ['1m0.25s', '1m0.25s'],
  ['1500us', '1.5ms'],
  ['7ns', '7ns'],
  ['0', '0s'],
])('%s is written %s', (text, written) => {
  expect(formatDuration(parseDuration(text) ?? Number.NaN)).toBe(written);
});

test.each(['', '5', 's', '1d', '1 m', '.s', '1m-3s', '1e3s', '9999999h', '1m\n'])('%j is no duration', (text) => {
  expect(parseDuration(text)).toBeUndefined();
});

test('writing and reading give back the same time', () => {
  const random = seeded('durations');
  for (let round = 0; round < 2000; round++) {
    const milliseconds = random.integer(0, 10 ** random.integer(1, 10));
    expect(parseDuration(formatDuration(milliseconds))).toBe(milliseconds);
  }
});
