import { expect, test, vi } from 'vitest';
import { pathWith } from '../lab/programs.js';
import { startForecastTrials } from './forecast-trial.js';

// `npm run test:faults`. docs/lab.md describes the variable.
const [first = 1, last = 300] = (process.env.FLUXSTRAP_FORECAST_SEEDS || '1-300').split('-').map(Number);
const lanes = [0, 1];
const maxFailures = 5;

test.concurrent.each(lanes)('lane %i: exactly the forecast objects go', async (lane) => {
  vi.stubEnv('PATH', await pathWith(['kustomize']));
  const trials = await startForecastTrials();
  const failures: string[] = [];
  try {
    for (let seed = first + lane; seed <= last && failures.length < maxFailures; seed += lanes.length) {
      const outcome = await trials
        .attempt(seed)
        .catch(
          (error) => void failures.push(`${seed}: ${error.message} ${JSON.stringify([error.actual, error.expected])}`),
        );
      process.stdout.write(outcome ? `ok      ${seed}: ${JSON.stringify(outcome)}\n` : `FAILED  ${failures.at(-1)}\n`);
    }
  } finally {
    await trials.stop();
  }
  expect(failures).toEqual([]);
});
