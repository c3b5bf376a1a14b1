import { defineConfig } from 'vitest/config';

const minute = 60_000;
const withServers = { testTimeout: 4 * minute, hookTimeout: 4 * minute, globalSetup: 'test/lab/install-programs.ts' };

const suite = {
  // Each worker starts API servers of its own, so more workers only make each other wait.
  maxWorkers: 2,
  projects: [
    { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: minute } },
    { test: { name: 'integration', include: ['test/integration/**/*.test.ts'], ...withServers } },
    { test: { name: 'e2e', include: ['test/e2e/**/*.test.ts'], ...withServers } },
    { test: { name: 'faults', include: ['test/faults/**/*.test.ts'], ...withServers } },
  ],
};

// Too long for CI, so only `npm run test:faults` runs it.
const sweep = { ...withServers, include: ['test/faults/crash.sweep.ts'], testTimeout: 0 };

export default defineConfig(({ mode }) => ({
  test: mode === 'sweep' ? sweep : suite,
}));
