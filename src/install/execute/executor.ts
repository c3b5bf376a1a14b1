import { isDeepStrictEqual } from 'node:util';
import type { Cluster } from '../../cluster/client.js';
import { secretText } from '../../flux/objects.js';
import type { Host } from '../../hosts/host.js';
import { describeObject } from '../../support/kube-object.js';
import type { Operation } from '../../support/operation.js';
import type { Slotted } from '../model/connections.js';
import { withoutSlot } from '../model/connections.js';
import type { Batch, Step } from '../model/step.js';
import { only, releasing } from '../model/step.js';
import type { StepContext, StepResult, Write } from '../steps/context.js';
import { kindOfStep, writesOfStep } from '../steps/table.js';
import { distinctWrites } from '../views/writes.js';
import type { Lease } from './lease.js';

/** A destroy may lack the cluster, and only a bootstrap may have a Git host. */
export interface Connections {
  readonly operation: Operation;
  readonly cluster?: Cluster | undefined;
  readonly host?: Host | undefined;
  readonly withSlot?: Slotted;
  readonly lease?: Lease | undefined;
}

/** Runs steps. Every write but the push to Git and the Lease goes through here. */
export class Executor {
  readonly journal: Journal;
  results: StepResult = {};
  readonly #connections: Connections;

  constructor(connections: Connections, journal: Journal = new Journal()) {
    this.#connections = connections;
    this.journal = journal;
  }

  async run(steps: readonly Step[]): Promise<void> {
    const { withSlot = withoutSlot } = this.#connections;
    try {
      for (const stretch of runsOf(steps, (a, b) => kindOfStep(a).isSlow === kindOfStep(b).isSlow))
        await (kindOfStep(stretch[0]).isSlow ? this.#inOrder(stretch) : withSlot(() => this.#inOrder(stretch)));
    } catch (error) {
      // The run's own failure matters more, and the next run that succeeds removes what is left.
      await this.#dropUnstoredToken().catch(() => {});
      throw error;
    }
  }

  /** Undoes this run's suspensions and approvals, for a run that stops before it has changed anything else. */
  async release(): Promise<void> {
    await this.run(releasing(this.journal.steps)).catch(() => this.warnOfHolds());
  }

  warnOfHolds(): void {
    const [first] = only('suspend', this.journal.steps);
    const summary = `${first && describeObject(first.ref)} stays suspended until the next run`;
    if (first) this.#connections.operation.report({ type: 'warning', summary });
  }

  async #inOrder(steps: readonly Step[]): Promise<void> {
    const { operation, lease } = this.#connections;
    for (const batch of runsOf(steps, (a, b) => a.do === b.do && kindOfStep(a).together?.(a, b) === true)) {
      for (const { starting } of batch) if (starting) operation.report({ type: 'step', message: starting });
      await lease?.confirm();
      await this.#perform(batch);
      for (const { done } of batch) if (done) operation.report({ type: 'done', message: done });
    }
  }

  async #perform(batch: Batch<Step['do']>): Promise<void> {
    const [first] = batch;
    const kind = kindOfStep(first);
    if (kind.runsOnce && this.journal.has(first)) return;
    const context = this.#context();
    const { performed = batch, ...results } =
      (await ('run' in kind ? kind.run(context, batch) : kind.wait(context, first))) ?? {};
    this.results = { ...this.results, ...results };
    for (const step of performed) this.journal.record(step);
  }

  #context(): StepContext {
    const { operation, cluster, host } = this.#connections;
    const required = <T>(connection: T | undefined, name: string): T => {
      if (!connection) throw new TypeError(`A step needs ${name}`);
      return connection;
    };
    return {
      operation,
      results: this.results,
      perform: (steps) => this.#inOrder(steps),
      get cluster() {
        return required(cluster, 'the cluster');
      },
      get host() {
        return required(host, 'the Git host');
      },
    };
  }

  async #dropUnstoredToken(): Promise<void> {
    const { deployToken } = this.results;
    const [ref] = only('host', this.journal.steps).flatMap(({ change }) => ('secret' in change ? change.secret : []));
    if (!deployToken || !ref) return;
    const { cluster, host } = this.#context();
    if (secretText(await cluster.get(ref), 'username') !== deployToken.username)
      await host.removeDeployToken(deployToken.id);
  }
}

/** Splits a list where two neighbours do not belong together. */
function runsOf<T>(items: readonly T[], belong: (a: T, b: T) => boolean): [T, ...T[]][] {
  const runs: [T, ...T[]][] = [];
  for (const item of items) {
    const last = runs.at(-1);
    if (last && belong(last[0], item)) last.push(item);
    else runs.push([item]);
  }
  return runs;
}

/** What a run has done so far. */
export class Journal {
  readonly steps: Step[] = [];
  readonly #writes: Write[] = [];

  /** Lists each write once, though a run that plans again may repeat some. */
  get writes(): Write[] {
    return distinctWrites(this.#writes);
  }

  record(step: Step): void {
    this.steps.push(step);
    this.add(writesOfStep(step));
  }

  add(writes: readonly Write[]): void {
    this.#writes.push(...writes);
  }

  has(step: Step): boolean {
    const fingerprint = (each: Step): unknown => (each.do === 'host' ? each.change : each.do);
    return this.steps.some((done) => isDeepStrictEqual(fingerprint(done), fingerprint(step)));
  }
}
