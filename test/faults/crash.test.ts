import { afterAll, beforeAll, expect } from 'vitest';
import { seeded } from '../support/random.js';
import { story } from '../support/story.js';
import { directScenarios } from './crash-direct.js';
import { type Scenario, scenarios } from './crash-goals.js';
import { startSite } from './crash-site.js';
import { Trials } from './crash-trial.js';

// A sample of what crash.sweep.ts does at every request.
let trials: Trials;
beforeAll(async () => {
  trials = new Trials(await startSite());
});
afterAll(() => trials.site.stop());

const random = seeded(process.env.FLUXSTRAP_CRASH_SEED ?? 1);
const draw = (scenario: Scenario) => {
  const nth = random.integer(1, scenario.writes);
  return [scenario.name, nth === 1 ? 'after' : random.pick(['before', 'after'] as const), nth, scenario] as const;
};
const bootstraps = scenarios.map(draw);
const direct = directScenarios.filter(({ name }) => ['install', 'uninstall'].includes(name)).map(draw);
// The direct ones come first: they need a cluster without Flux, and their uninstall makes it so again.
const sample = [...direct, ...bootstraps];

const step = story('runs on one cluster are killed, and the next ones recover');

step.each(sample)('%s survives SIGKILL %s write %i', async (_, moment, nth, scenario) => {
  const { killedAt, writes } = await trials.crash(scenario, { nth, moment, among: 'writes' });
  expect(killedAt, `The run ended after these writes:\n${writes.join('\n')}`).toBeDefined();
});
