import { afterAll } from 'vitest';
import { takeOutcomes } from './one-plan-outcomes.js';

// Vitest runs this before each test file. The file's metadata is how a worker's results reach the reporter.
// biome-ignore lint/correctness/noEmptyPattern: vitest reads the names of fixtures from this pattern.
afterAll(({}, file) => {
  file.meta.onePlan = takeOutcomes();
});
