import { defineConfig } from 'vitest/config';
import { withoutSystemAuthorities } from './test/lab/certificates.js';
import { onePlanReporter } from './test/support/one-plan-reporter.js';

const minute = 60_000;
const withServers = {
  testTimeout: 4 * minute,
  hookTimeout: 4 * minute,
  globalSetup: ['test/lab/install-programs.ts'],
  setupFiles: ['test/support/one-plan-setup.ts'],
  // Many Go programs share few cores here, and their idle threads and collectors would spend much of them.
  env: { ...withoutSystemAuthorities, GOMAXPROCS: '1', GOGC: '150', FLUXSTRAP_RELEASE_MIRROR: '' },
};

// A worker runs file after file, with the modules that it has loaded and the control plane that it has started.
const withClusters = {
  ...withServers,
  isolate: false,
  globalSetup: [...withServers.globalSetup, 'test/lab/share-control-planes.ts'],
  setupFiles: [...withServers.setupFiles, 'test/support/between-files.ts'],
};
const clusterTests = ['test/{e2e,faults}/**/*.test.ts', 'test/integration/{cluster,install,lab}/**/*.test.ts'];

const suite = {
  // Two more than the cores fill the time in which tests wait for Kubernetes, or for a timeout.
  maxWorkers: 4,
  // Vitest runs the projects in the order of their names, so the short files fill the time at the end.
  projects: [
    { test: { name: 'cluster', include: clusterTests, ...withClusters } },
    {
      test: {
        name: 'integration',
        include: ['test/integration/**/*.test.ts'],
        exclude: clusterTests,
        ...withServers,
        // Such a worker mostly waits, and ends before optimised code would repay its cost.
        execArgv: ['--no-opt'],
      },
    },
    { test: { name: 'unit', include: ['test/unit/**/*.test.ts'], testTimeout: minute } },
  ],
};

// Too long for CI, so only `npm run test:faults` runs it.
const sweep = { ...withServers, include: ['test/faults/*.sweep.ts'], testTimeout: 0 };

// `npm run test:standalone`: whatever starts the CLI or the provider, on the runtime of the zips.
const standalone = {
  ...withClusters,
  maxWorkers: suite.maxWorkers,
  include: ['test/{e2e,faults}/**/*.test.ts'],
  globalSetup: [...withClusters.globalSetup, 'test/support/use-standalone.ts'],
};

const reporters = ['default', ...(process.env.GITHUB_ACTIONS ? ['github-actions'] : []), onePlanReporter];

export default defineConfig(({ mode }) => ({ test: { reporters, ...({ sweep, standalone }[mode] ?? suite) } }));
