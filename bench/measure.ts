import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import type { GitRequest } from '../test/lab/git-server.js';
import type { Running } from '../test/lab/processes.js';
import { login, type Site } from './site.js';
import { type Usage, watchUsage } from './usage.js';

/** Starts one process of a tool, with `env` added to its environment. */
export type Start = (env: NodeJS.ProcessEnv) => Running | Promise<Running>;

/** Where a run takes place. `diff` needs no server. */
export type Place = Pick<Site, 'dir'> & Partial<Pick<Site, 'server' | 'clusters'>>;

export interface Measurement extends Usage {
  /** Until the last process ended. */
  readonly seconds: number;
  readonly successes: number;
  /** The last words of each process that failed. */
  readonly failures: readonly string[];
  /** The standard output of each process. */
  readonly outputs: readonly string[];
  readonly wasCutOff: boolean;
  readonly fetchedBytes: number;
  readonly requests: number;
  readonly fetches: number;
  /** Those too that ended at the sight of a moved branch, before sending a commit. */
  readonly pushAttempts: number;
  readonly pushes: number;
  readonly clusterWrites: number;
  /** Reads too. */
  readonly apiRequests: number;
}

const usualLimitSeconds = 420;
/** Takes back the tests' short cuts: git reads the machine's authorities, and Node optimises its code. */
const asForUsers = { GIT_SSL_CAPATH: undefined, NODE_OPTIONS: undefined };

/** Runs processes side by side, each with empty home and temporary folders, and ends them at the limit. */
export async function measure(
  site: Place,
  starts: readonly Start[],
  limit = usualLimitSeconds,
  sampleEveryMs?: number,
): Promise<Measurement> {
  const homes = await Promise.all(starts.map(() => mkdtemp(join(site.dir, 'home-'))));
  const before = await countRequests(site);
  const requests = site.server?.requests ?? [];
  requests.length = 0;

  const usage = watchUsage(sampleEveryMs);
  const began = performance.now();
  const launches = starts.map(async (start, index) =>
    start({ ...asForUsers, HOME: homes[index], TMPDIR: homes[index], GIT_PASSWORD: login.password }),
  );
  const killAll = (): Promise<unknown> => Promise.allSettled(launches.map(async (launch) => (await launch).kill()));
  let wasCutOff = false;
  const timer = setTimeout(() => {
    wasCutOff = true;
    void killAll();
  }, limit * 1000);
  try {
    const results = await Promise.all(launches.map(async (launch) => (await launch).finished));
    const seconds = wasCutOff ? limit : (performance.now() - began) / 1000;
    const used = usage();
    const after = await countRequests(site);
    const failed = results.filter(({ status }) => status !== 0);
    return {
      seconds,
      wasCutOff,
      ...used,
      successes: results.length - failed.length,
      failures: failed.map(({ stdout, stderr }) => (stderr || stdout).trim().slice(-600)),
      outputs: results.map(({ stdout }) => stdout),
      ...traffic(requests.filter(({ isFromCluster }) => !isFromCluster)),
      clusterWrites: after.writes - before.writes,
      apiRequests: after.all - before.all,
    };
  } finally {
    clearTimeout(timer);
    usage();
    await killAll();
  }
}

/** For work whose figures mean nothing unless it succeeded. */
export async function measureSuccess(site: Place, start: Start): Promise<Measurement> {
  const run = await measure(site, [start]);
  if (run.wasCutOff) throw new Error(`Not done in ${run.seconds} s: ${run.failures[0]}`);
  if (run.successes === 0) throw new Error(run.failures[0]);
  return run;
}

export async function repeat<T>(count: number, work: () => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  while (results.length < count) results.push(await work());
  return results;
}

/** The run with the median time, and the highest memory, bytes and writes of any, since those have limits. */
export function typical(runs: readonly Measurement[]): Measurement {
  const worst = (['peakBytes', 'fetchedBytes', 'pushes', 'clusterWrites'] as const).map((key) => [
    key,
    Math.max(...runs.map((run) => run[key])),
  ]);
  return { ...median(runs), ...Object.fromEntries(worst) };
}

export function median<Run extends { readonly seconds: number }>(runs: readonly Run[]): Run {
  return runs.toSorted((a, b) => a.seconds - b.seconds)[runs.length >> 1] as Run;
}

type Traffic = Pick<Measurement, 'fetchedBytes' | 'requests' | 'fetches' | 'pushAttempts' | 'pushes'>;

function traffic(requests: readonly GitRequest[]): Traffic {
  // Each fetch and each push opens with one GET that the server accepts.
  const openings = requests.filter(({ method, status }) => method === 'GET' && status === 200);
  return {
    fetchedBytes: requests.reduce((sum, { bytesSent }) => sum + bytesSent, 0),
    requests: requests.length,
    fetches: openings.filter(({ service }) => service === 'git-upload-pack').length,
    pushAttempts: openings.filter(({ service }) => service === 'git-receive-pack').length,
    pushes: requests.filter(({ isPush }) => isPush).length,
  };
}

async function countRequests({ clusters = [] }: Place): Promise<Record<'writes' | 'all', number>> {
  const [writes, all] = await Promise.all([
    Promise.all(clusters.map((cluster) => cluster.writes())),
    Promise.all(clusters.map((cluster) => cluster.requestCount())),
  ]);
  return { writes: writes.flat().length, all: all.reduce((sum, count) => sum + count, 0) };
}
