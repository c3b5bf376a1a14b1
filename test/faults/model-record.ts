import { readFileSync, writeFileSync } from 'node:fs';
import { brotliCompressSync, brotliDecompressSync } from 'node:zlib';
import { expect } from 'vitest';
import type { ClusterDiff } from '../../src/diff/result.js';
import type { Comparison } from '../../src/flux/compare.js';
import { sha256 } from '../../src/support/digest.js';
import { describeObject } from '../../src/support/kube-object.js';
import { publishedCharts } from '../support/charts.js';
import { drawModelCase, type Places } from './model-cases.js';

/** What Flux's real controllers did in each generated case, and how a forecast is held against that. */

export interface Recorded {
  readonly seed: number;
  /** Of the case, so that a change to the generator shows. */
  readonly digest: string;
  /** The case's objects before the commit. */
  readonly objects: readonly object[];
  readonly gone: readonly string[];
}

/** A record has these in place of the lab's addresses. */
export const recordedPlaces: Places = {
  git: 'https://git.invalid/',
  charts: 'https://charts.invalid',
  registry: 'registry.invalid',
};

const file = new URL('../samples/real-controllers.json.br', import.meta.url);

export const readRecords = (): Recorded[] => JSON.parse(brotliDecompressSync(readFileSync(file)).toString());
export const writeRecords = (records: readonly Recorded[]) =>
  writeFileSync(file, brotliCompressSync(JSON.stringify(records)));

export function digestOfCase(seed: number) {
  const { before, after } = drawModelCase(seed, recordedPlaces);
  return sha256(JSON.stringify([before, after, publishedCharts])).slice(0, 12);
}

/** Takes a comparison, or a cluster's result in a diff. */
export function judge({ deletions, unknown, broken }: Comparison | ClusterDiff, gone: readonly string[]) {
  const nameOf = (object) => (typeof object === 'string' ? object : describeObject(object));
  // A diff lists the postponed deletions too, and says so. No case goes on to raise a chart's version.
  const isPostponed = ({ cause }) => String(cause).includes('once what is suspended');
  const forecast = deletions.filter((each) => !isPostponed(each)).map(({ object }) => nameOf(object));
  const doubts = [...unknown, ...broken].filter(({ atStake }) => atStake.length > 0);
  const atStake = doubts.flatMap((each) => each.atStake.map(nameOf));
  return {
    deleted: gone.length,
    missed: gone.filter((name) => !forecast.includes(name) && !atStake.includes(name)),
    spared: forecast.filter((name) => !gone.includes(name)),
    unknown: doubts.map((each) => JSON.stringify(each.reason ?? each)),
  };
}

export function expectWithinTargets(verdicts: readonly (ReturnType<typeof judge> & { seed: number })[]) {
  const those = (key: 'missed' | 'spared' | 'unknown') => verdicts.filter((each) => each[key].length > 0);
  expect(those('missed')).toEqual([]);
  expect(those('spared').length, JSON.stringify(those('spared'))).toBeLessThanOrEqual(0.02 * verdicts.length);
  expect(those('unknown').length, JSON.stringify(those('unknown'))).toBeLessThanOrEqual(0.05 * verdicts.length);
}
