import { afterAll, beforeAll, expect, test } from 'vitest';
import { seeded } from '../support/random.js';
import { scenarios } from './crash-goals.js';
import { startSite } from './crash-site.js';
import { Trials } from './crash-trial.js';

// A sample of what crash.sweep.ts does at every request.
let trials: Trials;
beforeAll(async () => {
  trials = new Trials(await startSite());
});
afterAll(() => trials.site.stop());

const random = seeded(process.env.FLUXSTRAP_CRASH_SEED ?? 1);
const sample = scenarios.map((scenario) => {
  const nth = random.integer(1, scenario.writes);
  return [scenario.name, nth === 1 ? 'after' : random.pick(['before', 'after'] as const), nth, scenario] as const;
});

test.each(sample)('%s survives SIGKILL %s write %i', async (_, moment, nth, scenario) => {
  const { killedAt, writes } = await trials.crash(scenario, { nth, moment, among: 'writes' });
  expect(killedAt, `The run ended after these writes:\n${writes.join('\n')}`).toBeDefined();
});
