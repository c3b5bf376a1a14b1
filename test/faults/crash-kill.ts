import type { Fault } from '../lab/faults.js';
import { type ApiFront, eventually, type GitServer } from '../lab/lab.js';
import type { Running, RunResult } from '../lab/processes.js';

export interface Point {
  /** Counts from 1, over Git and API requests together, in order of arrival. */
  readonly nth: number;
  readonly among: 'requests' | 'writes';
  /** Counts only the requests whose method and path have this text. */
  readonly naming?: string;
  /** Whether the server has acted on that request. The process never gets the reply. */
  readonly moment: 'before' | 'after';
}

export interface Outcome extends RunResult {
  /** The request at which it died; undefined if it ended first. */
  readonly killedAt: string | undefined;
  /** The pushes and API writes that reached a server. */
  readonly writes: readonly string[];
}

/** Runs a program to its end, or to SIGKILL at `point`. Returns once the servers have finished all that they got. */
export async function runUntil(
  { front, server }: { front: ApiFront; server: GitServer },
  start: () => Promise<Running>,
  point?: Point,
): Promise<Outcome> {
  const writes: string[] = [];
  let [counted, unfinished] = [0, 0];
  let killedAt: string | undefined;
  const kill = async () => {
    await (await running).kill();
    return 'reset' as const;
  };

  const admit = (request: string, isWrite: boolean): Fault | Promise<Fault> => {
    // Requests run side by side, so later ones may arrive before the signal does.
    if (killedAt) return 'stall';
    const counts = (isWrite || point?.among === 'requests') && request.includes(point?.naming ?? '');
    const isLast = counts && ++counted === point?.nth;
    if (isLast) killedAt = request;
    if (isLast && point?.moment === 'before') return kill();
    if (isWrite) writes.push(request);
    unfinished++;
    return {
      after() {
        unfinished--;
        return isLast ? kill() : undefined;
      },
    };
  };
  const hooks = [
    front.intercept(({ method, path, query, isWrite, isWatch }) =>
      // Renewals come by the clock, and would shift the count.
      path.includes('/leases/') && method !== 'DELETE' && !killedAt
        ? undefined
        : admit(`${isWatch ? 'WATCH' : method} ${path}${query.has('dryRun') ? ' (dry run)' : ''}`, isWrite),
    ),
    server.intercept(({ method, path, isPush, isFromCluster }) =>
      isFromCluster ? undefined : admit(`${method} ${path}`, isPush),
    ),
  ];
  const running = start();
  try {
    const result = await (await running).finished;
    await eventually(() => unfinished === 0);
    return { ...result, killedAt, writes };
  } finally {
    for (const remove of hooks) remove();
    // They hold each request's body, and a sweep makes very many.
    front.requests.length = 0;
    server.requests.length = 0;
  }
}
