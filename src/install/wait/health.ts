import { failsForGood, isStalled } from '../../flux/failures.js';
import { isSuspended } from '../../flux/objects.js';
import { hasAnswered, latestRequestOf } from '../../flux/requests.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import { isDirect } from '../model/annotations.js';
import type { ClusterRead } from '../model/connections.js';
import { failsOnWorkloads, healthOf, healthWarning } from '../model/health.js';
import type { Install } from '../model/install.js';
import { syncObjectsOf } from '../model/install.js';
import type { HealthCheck } from '../model/step.js';
import { PodWatch } from './pod-watch.js';
import type { Spreading } from './workloads.js';
import { awaitWorkloads } from './workloads.js';

/** Waits until Flux is healthy. Returns false if it ended with a warning instead. */
export function awaitHealth(run: ClusterRead, check: HealthCheck): Promise<boolean> {
  const watch = new HealthWatch(run, check.install);
  const synced = async (): Promise<void> => {
    for (const object of syncObjectsOf(check.install)) await watch.ready(object);
  };
  return healthVerdict(run, check, watch, synced());
}

/** Waits for `synced`, which covers the source and the root, for the controllers, and then for the user's objects. */
export async function healthVerdict(
  run: ClusterRead,
  check: HealthCheck,
  watch: HealthWatch,
  synced: Promise<void>,
  spreading?: Spreading,
): Promise<boolean> {
  const { report } = run.operation;
  const { controllers } = check.install;
  try {
    await watch.withDiagnostics(Promise.all([synced, ...controllers.map((each) => watch.ready(each))]), controllers);
    report({ type: 'done', message: 'Flux is running' });
    await awaitWorkloads(run, check, spreading);
    return !watch.hasWarned;
  } catch (error) {
    if (!check.onlyWarns || !(error instanceof FluxstrapError) || error.code !== 'unhealthy') throw error;
    report({ type: 'warning', summary: error.summary, detail: error.detail });
    return false;
  }
}

export interface Expectation {
  /** The object must have handled one of these reconcile requests. Later requests that the watch sees are added. */
  readonly requests?: Set<string>;
  readonly endsEarly?: (found: KubeObject) => boolean;
}

/** Waits on Flux's objects. For its error, it remembers the last state of those that are not ready. */
export class HealthWatch {
  /** Whether a wait has ended with a warning, on an object that is suspended or fails on the user's manifests. */
  hasWarned = false;
  readonly #run: ClusterRead;
  readonly #install: Install;
  readonly #waiting = new Map<string, string>();
  readonly #pods: PodWatch;
  readonly #givenUp = new AbortController();

  constructor(run: ClusterRead, install: Install) {
    this.#run = run;
    this.#install = install;
    this.#pods = new PodWatch(run, (name) => this.#givenUp.abort(this.#unhealthy(`${name} cannot recover`)));
  }

  /** Follows the pods of some controllers until `work` ends, and turns a timeout into an error that says what was wrong. */
  async withDiagnostics<T>(work: Promise<T>, controllers: readonly KubeObject[]): Promise<T> {
    return this.#pods.during(work, controllers).catch((error: unknown) => {
      throw error instanceof FluxstrapError && error.code === 'timeout' ? this.#unhealthy(error.summary) : error;
    });
  }

  /** Returns the live object once it is ready, or undefined if somebody has removed the request that it was to handle. */
  async ready(wanted: KubeObject, { requests, endsEarly }: Expectation = {}): Promise<KubeObject | undefined> {
    const { cluster, operation } = this.#run;
    const name = describeObject(wanted);
    const decide = (found: KubeObject | undefined): KubeObject | 'request-removed' | undefined => {
      const state = found && healthOf(found);
      this.#waiting.set(name, state ? [state.reason, state.message].filter(Boolean).join(': ') : 'It does not exist');
      if (!found) return undefined;
      if (isSuspended(found)) return this.#warn(found);
      if (endsEarly?.(found)) return found;
      // Any request that we see is ours or a later one, as a webhook makes on a busy branch.
      const request = latestRequestOf(found);
      if (request) requests?.add(request);
      if (requests && !hasAnswered(found, requests)) {
        this.#waiting.set(name, 'Its controller has not answered the request to reconcile');
        return request ? undefined : 'request-removed';
      }
      if (state?.state === 'ready') return found;
      if (state?.state !== 'failed') return undefined;
      if (wanted === this.#install.root && failsOnWorkloads(found, this.#install)) return this.#warn(found);
      // A bootstrap's source may be a mirror, which gets our branch only later.
      if (isDirect(wanted) ? failsForGood(found) : isStalled(found)) throw this.#unhealthy(`${name} cannot recover`);
      return undefined;
    };
    const found = await cluster.watchObject(wanted, decide, this.#givenUp.signal);
    if (found === 'request-removed') return undefined;
    this.#waiting.delete(name);
    operation.report({ type: 'debug', message: `${name} has settled` });
    return found;
  }

  #warn(found: KubeObject): KubeObject {
    this.hasWarned = true;
    const warning = healthWarning(found, this.#install);
    if (warning) this.#run.operation.report({ type: 'warning', ...warning });
    return found;
  }

  #unhealthy(summary: string): FluxstrapError {
    const { troubles } = this.#pods;
    const lines = [...new Set([...troubles.keys(), ...this.#waiting.keys()])].map((name) => {
      const [state = 'Its pod does not run', trouble] = [this.#waiting.get(name), troubles.get(name)];
      return `${name}: ${state}${trouble && !state.includes(trouble.text) ? `\n  ${trouble.text}` : ''}`;
    });
    const remedies = new Set([...troubles.values()].flatMap(({ remedy }) => remedy ?? []));
    return new FluxstrapError('unhealthy', {
      summary,
      detail: lines.join('\n'),
      remedy: [...remedies, 'Fix the error above and run again. `healthCheck` sets whether this fails the run.'].join(
        '\n',
      ),
    });
  }
}
