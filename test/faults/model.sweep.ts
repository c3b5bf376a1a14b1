import { test, vi } from 'vitest';
import { pathWith } from '../lab/programs.js';
import { expectWithinTargets, writeRecords } from './model-record.js';
import { tryModelCases } from './model-trial.js';

// `npm run test:model`. docs/lab.md describes the variables.
if (!process.env.FLUXSTRAP_LAB_CONTROLLERS || !process.env.FLUXSTRAP_LAB_RELEASES)
  throw new Error('Set FLUXSTRAP_LAB_CONTROLLERS and FLUXSTRAP_LAB_RELEASES.');
const given = process.env.FLUXSTRAP_FORECAST_SEEDS;
const [first = 1, last = first] = (given || '1-500').split('-').map(Number);
const casesInCluster = 50;

test('nothing goes that was not forecast', async () => {
  vi.stubEnv('PATH', await pathWith(['kustomize', 'helm']));
  const verdicts = [];
  const waiting = Array.from({ length: last - first + 1 }, (_, index) => first + index);
  const lane = async () => {
    while (waiting.length > 0) {
      for (const verdict of await tryModelCases(waiting.splice(0, casesInCluster))) {
        process.stdout.write(`${JSON.stringify({ ...verdict, record: undefined })}\n`);
        verdicts.push(verdict);
      }
    }
  };
  // The controllers spend much of their time waiting.
  await Promise.all([lane(), lane()]);
  verdicts.sort((a, b) => a.seed - b.seed);
  if (!given) writeRecords(verdicts.map(({ record }) => record));
  expectWithinTargets(verdicts.map(({ record: _, ...verdict }) => verdict));
  expectWithinTargets(verdicts.map(({ seed, diff }) => ({ seed, ...diff })));
});
