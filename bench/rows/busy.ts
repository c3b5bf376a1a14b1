import { setTimeout as sleep } from 'node:timers/promises';
import type { Repository } from '../../test/lab/repository.js';
import { seeded } from '../../test/support/random.js';
import { bootstraps } from '../commands.js';
import { count, seconds } from '../format.js';
import { measure, type Start } from '../measure.js';
import { allSucceed, type Bench, type Row, successShare } from '../row.js';

const delay = 100;
const meanGapMs = 250;
/** A bootstrap ends itself at its default timeout of 300 s. */
const maxSecondsEach = 330;

export function busyRow({ scale, withSite }: Bench): Row {
  const { installs, atOnce } = scale.busy;
  return {
    work: `${installs} first bootstraps on a busy branch, ${atOnce} at a time`,
    run: () =>
      withSite({ repository: 'tiny', installs, delay }, async (site) => {
        const times: number[] = [];
        const starts = inTurns(await bootstraps('ours', site), atOnce, times);
        const stopped = new AbortController();
        const [run, gapMs] = await Promise.all([
          measure(site, starts, maxSecondsEach * Math.ceil(installs / atOnce)).finally(() => stopped.abort()),
          commitAtRandom(site.repository, stopped.signal),
        ]);
        if (run.failures.length > 0) console.error(`  One failure ends: ${run.failures[0]}`);
        times.sort((a, b) => a - b);
        return {
          ours: [
            `${successShare(run)} succeeded, ${count(run.pushAttempts, 'push attempt')}`,
            `Median ${seconds(times[times.length >> 1] ?? 0)}, longest ${seconds(times.at(-1) ?? 0)}`,
            `The colleague committed every ${Math.round(gapMs)} ms`,
          ],
          peer: [],
          checks: [{ ...allSucceed(run), target: 'all land within the default timeout' }],
          races: [],
        };
      }),
  };
}

/** Lets `atOnce` of the processes run at a time, and adds the seconds that each took to `times`. */
function inTurns(starts: readonly Start[], atOnce: number, times: number[]): Start[] {
  const waiting: (() => void)[] = [];
  return starts.map((start, index) => async (env) => {
    if (index >= atOnce) await new Promise<void>((resolve) => waiting.push(resolve));
    const began = performance.now();
    const running = Promise.resolve(start(env));
    const end = (): void => {
      times.push((performance.now() - began) / 1000);
      waiting.shift()?.();
    };
    running.then(({ finished }) => finished).then(end, end);
    return running;
  });
}

/** Commits with exponential gaps, and catches up after a late commit. Returns the mean gap that it reached, in ms. */
async function commitAtRandom(repository: Repository, signal: AbortSignal): Promise<number> {
  const random = seeded('colleague');
  const began = performance.now();
  for (let commits = 0, due = began; ; commits++) {
    due -= meanGapMs * Math.log(1 - random.fraction());
    await sleep(Math.max(0, due - performance.now()), undefined, { signal }).catch(() => {});
    if (signal.aborted) return (performance.now() - began) / commits;
    await repository.commit({ 'apps/counter.txt': `${commits}\n` });
  }
}
