import { expect, test } from 'vitest';
import { formatDuration, parseDuration } from '../../../src/support/duration.js';
import { type Random, seeded } from '../../support/random.js';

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

const nanoseconds = { ns: 1, us: 1e3, µs: 1e3, ms: 1e6, s: 1e9, m: 6e10, h: 3.6e12 };

function someDuration(random: Random) {
  const parts = Array.from({ length: random.integer(1, 4) }, () => {
    const [unit, scale] = random.pick(Object.entries(nanoseconds));
    const [whole, thousandths] = [random.integer(0, 60), unit === 'ns' ? 0 : random.pick([0, random.integer(1, 999)])];
    const fraction = thousandths ? `.${String(thousandths).padStart(3, '0')}` : '';
    return { text: `${whole}${fraction}${unit}`, length: whole * scale + (thousandths * scale) / 1000 };
  });
  return { text: parts.map(({ text }) => text).join(''), length: parts.reduce((sum, { length }) => sum + length, 0) };
}

test('a duration is the sum of its parts, to the nanosecond, and is written as Flux accepts it', () => {
  const random = seeded('parts');
  for (let round = 0; round < 1000; round++) {
    const { text, length } = someDuration(random);
    const milliseconds = length / 1e6;
    expect([parseDuration(text), parseDuration(`-${text}`)], text).toEqual([milliseconds, -milliseconds]);
    const written = formatDuration(milliseconds);
    expect(parseDuration(written), text).toBe(milliseconds);
    if (milliseconds >= 1) expect(written).toMatch(/^((\d+h)?[1-5]?\dm)?[1-5]?\d(\.\d+)?s$|^\d{1,3}(\.\d+)?ms$/);
  }
});

test('one foreign character, wherever it stands, spoils a duration', () => {
  const random = seeded('foreign');
  for (let round = 0; round < 1000; round++) {
    const { text } = someDuration(random);
    const at = random.integer(0, text.length);
    const spoiled = text.slice(0, at) + random.pick([...' ,_deS\n٣', ...(at > 0 ? '+-' : '')]) + text.slice(at);
    expect(parseDuration(spoiled), spoiled).toBeUndefined();
  }
});
