import { defineConfig } from 'vitest/config';
import { withoutSystemAuthorities } from './test/lab/certificates.js';

const minute = 60_000;
const withServers = {
  testTimeout: 4 * minute,
  hookTimeout: 4 * minute,
  // A worker mostly waits, and ends before optimised code would repay its cost.
  execArgv: ['--no-opt'],
  globalSetup: 'test/lab/install-programs.ts',
  // Many Go programs share few cores here, and their idle threads and collectors would spend much of them.
  env: { ...withoutSystemAuthorities, GOMAXPROCS: '1', GOGC: '150', FLUXSTRAP_RELEASE_MIRROR: '' },
};

const suite = {
  // Two more than the cores fill the time in which tests wait for Kubernetes, or for a timeout.
  maxWorkers: 4,
  projects: [
    { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: minute } },
    { test: { name: 'integration', include: ['test/integration/**/*.test.ts'], ...withServers } },
    { test: { name: 'e2e', include: ['test/e2e/**/*.test.ts'], ...withServers } },
    { test: { name: 'faults', include: ['test/faults/**/*.test.ts'], ...withServers } },
  ],
};

// Too long for CI, so only `npm run test:faults` runs it.
const sweep = { ...withServers, include: ['test/faults/*.sweep.ts'], testTimeout: 0 };

// `npm run test:standalone`: whatever starts the CLI or the provider, on the runtime of the zips.
const standalone = {
  ...withServers,
  maxWorkers: suite.maxWorkers,
  include: ['test/{e2e,faults}/**/*.test.ts'],
  globalSetup: [withServers.globalSetup, 'test/support/use-standalone.ts'],
};

export default defineConfig(({ mode }) => ({ test: { sweep, standalone }[mode] ?? suite }));
