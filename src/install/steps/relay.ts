import { unlessAbsent } from '../../cluster/api-error.js';
import { conditionOf } from '../../cluster/readiness.js';
import type { Chains } from '../../flux/chain.js';
import { isSuspended } from '../../flux/objects.js';
import { isCheckingHealth } from '../../flux/progress.js';
import type { Reader } from '../../flux/readers.js';
import { askedAmong } from '../../flux/readers.js';
import { hasAnswered, latestRequestOf } from '../../flux/requests.js';
import type { KubeObject } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import type { ClusterRun } from '../model/connections.js';
import { isUnderWay } from '../model/workloads.js';
import type { Spreading } from '../wait/workloads.js';
import { requestReconcile } from './request.js';

interface Turn extends Reader {
  readonly position: number;
  request?: string | undefined;
  /** Whether it was in the middle of a sync with its old inputs when it was asked. */
  wasBusy?: boolean;
  isAnswered?: boolean;
}

/** Asks each reader to reconcile as soon as all that it needs has acted on the change. */
export class Relay implements Spreading {
  readonly #run: ClusterRun;
  readonly #readers: readonly Reader[];
  readonly #turns: ReadonlyMap<string, Turn>;

  constructor(run: ClusterRun, readers: readonly Reader[]) {
    this.#run = run;
    this.#readers = readers;
    this.#turns = new Map(readers.map((reader, position) => [objectId(reader.object), { ...reader, position }]));
  }

  get isEmpty(): boolean {
    return this.#readers.length === 0;
  }

  /** In the order of the plan. */
  get asked(): KubeObject[] {
    return askedAmong(this.#readers).filter((each) => this.#turns.get(objectId(each))?.request);
  }

  readonly isUpToDate = (object: KubeObject): boolean | undefined => {
    const turn = this.#turns.get(objectId(object));
    if (!turn?.asked) return undefined;
    if (!turn.request) return false;
    // Any request that we see is ours or a later one.
    turn.isAnswered ||= hasAnswered(object, [turn.request, latestRequestOf(object)]);
    // Flux answers only after its health checks, which may wait for the very object that fails.
    return turn.isAnswered || (isCheckingHealth(object) && !turn.wasBusy);
  };

  async advance(chains: Chains): Promise<KubeObject[]> {
    const left = [...this.#turns.values()].flatMap((turn) => {
      const found = chains.graph.find(turn.object);
      if (!found || isSuspended(found)) return [];
      const cause = chains.causeOf(found, 'applied');
      const isLeft = this.isUpToDate(found) === false || (cause !== undefined && isUnderWay(cause));
      return isLeft ? [{ turn, found }] : [];
    });
    const due = left.filter(({ turn, found }) => this.#isDue(turn, found, chains));
    await Promise.all(
      due.map(({ turn, found }) => {
        turn.wasBusy = turn.asked === 'stale' && conditionOf(found, 'Ready')?.status === 'Unknown';
        return this.#ask(turn);
      }),
    );
    return left.map(({ found }) => found);
  }

  async finish(): Promise<void> {
    for (const turn of this.#turns.values()) if (turn.asked && !turn.request) await this.#ask(turn);
  }

  #isDue(turn: Turn, found: KubeObject, chains: Chains): boolean {
    if (!turn.asked || turn.isAnswered) return false;
    // Ask again only if somebody has removed the request.
    if (turn.request) return latestRequestOf(found) === undefined;
    return chains.causesAhead(found).every((cause) => {
      const other = this.#turns.get(objectId(cause.object));
      // A cause that comes later in the plan means that the two need each other. Waiting for it would never end.
      if (other?.asked && !other.request && other.position > turn.position) return true;
      // A failure may yet pass and bring new values, which an awaited object must not miss.
      return !turn.isAwaited && !isUnderWay(cause);
    });
  }

  async #ask(turn: Turn): Promise<void> {
    turn.request = await unlessAbsent(requestReconcile(this.#run.cluster, turn.object));
  }
}
