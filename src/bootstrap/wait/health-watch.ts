import { differences } from '../../cluster/compare.js';
import { conditionOf, readiness } from '../../cluster/readiness.js';
import { textAt } from '../../support/data.js';
import { type Explanation, FluxstrapError } from '../../support/errors.js';
import { describeObject, type KubeObject } from '../../support/kube-object.js';
import { isFluxPart, isSuspended } from '../model/flux-objects.js';
import { componentOf, type Install } from '../model/install.js';
import type { ClusterRun } from '../run.js';
import { PodWatch } from './pod-watch.js';

const requestedAt = 'reconcile.fluxcd.io/requestedAt';
const maxRepairs = 5;
const workloadFailures = [
  'BuildFailed',
  'ReconciliationFailed',
  'HealthCheckFailed',
  'PruneFailed',
  'DependencyNotReady',
];

/** Waits on Flux's objects, and remembers what it last saw of those that are not ready, for the error. */
export class HealthWatch {
  readonly #run: ClusterRun;
  readonly #install: Install;
  readonly #waiting = new Map<string, string>();
  readonly #pods: PodWatch;
  readonly #givenUp = new AbortController();
  #warned = false;

  constructor(run: ClusterRun, install: Install) {
    this.#run = run;
    this.#install = install;
    this.#pods = new PodWatch(run, (name) => this.#givenUp.abort(this.#unhealthy(`${name} cannot recover`)));
  }

  /**
   * False if it ended with a warning. Sync objects that were created after our push can hold nothing older;
   * others must be asked to `refresh`.
   */
  async everything({ refresh }: { readonly refresh: boolean }): Promise<boolean> {
    const { controllers, root } = this.#install;
    const synced = async (): Promise<void> => {
      await this.#source(refresh);
      await this.#ready(root, refresh);
    };
    await this.#pods.during(
      Promise.all([synced(), ...controllers.map((each) => this.#ready(each, false))]),
      controllers,
    );
    return !this.#warned;
  }

  /** The source, once it has answered a request to fetch. */
  freshSource(): Promise<KubeObject> {
    const needed = this.#install.controllers.filter((each) => componentOf(each) === 'source-controller');
    return this.#pods.during(this.#source(true), needed);
  }

  /** A root that still has the old files may set a repaired source back, and that could then never fetch the repair. */
  async #source(refresh: boolean): Promise<KubeObject> {
    const { source } = this.#install;
    const isSetBack = (found: KubeObject): boolean =>
      readiness(found).state === 'failed' &&
      !isSuspended(found) &&
      differences(source, found).some(({ managers }) => managers.includes('kustomize-controller'));
    for (let repairs = 0; repairs < maxRepairs; repairs++) {
      const found = await this.#ready(source, refresh, isSetBack);
      if (!isSetBack(found)) return found;
      await this.#run.cluster.apply(source);
    }
    return this.#ready(source, refresh);
  }

  async #ready(wanted: KubeObject, refresh: boolean, endsEarly?: (found: KubeObject) => boolean): Promise<KubeObject> {
    const { cluster, operation } = this.#run;
    const name = describeObject(wanted);
    // Any request that we see from now on is ours or a later one, as a webhook makes on a busy branch.
    const requests = new Set(refresh ? [await requestReconcile(this.#run, wanted)] : []);
    const decide = (found: KubeObject | undefined): KubeObject | undefined => {
      const state = found && readiness(found);
      this.#waiting.set(name, state ? [state.reason, state.message].filter(Boolean).join(': ') : 'It does not exist');
      if (!found) return undefined;
      if (isSuspended(found)) return this.#warn(found, suspendedWarning(found));
      if (endsEarly?.(found)) return found;
      requests.add(found.metadata.annotations?.[requestedAt] ?? '');
      if (refresh && !requests.has(textAt(found, 'status', 'lastHandledReconcileAt') ?? 'none')) {
        this.#waiting.set(name, 'Its controller has not answered the request to reconcile');
        return undefined;
      }
      if (state?.state === 'ready') return found;
      if (state?.state !== 'failed') return undefined;
      if (wanted === this.#install.root && failsOnWorkloads(found, this.#install)) {
        return this.#warn(found, workloadWarning(found));
      }
      if (textAt(conditionOf(found, 'Stalled'), 'status') === 'True') throw this.#unhealthy(`${name} cannot recover`);
      return undefined;
    };
    try {
      const found = await cluster.watchObject(wanted, decide, this.#givenUp.signal);
      this.#waiting.delete(name);
      operation.report({ type: 'debug', message: `${name} has settled` });
      return found;
    } catch (error) {
      if (error instanceof FluxstrapError && error.code === 'timeout') throw this.#unhealthy(error.summary);
      throw error;
    }
  }

  #warn(found: KubeObject, warning: Explanation): KubeObject {
    this.#warned = true;
    this.#run.operation.report({ type: 'warning', ...warning });
    return found;
  }

  #unhealthy(summary: string): FluxstrapError {
    const troubles = this.#pods.troubles();
    const lines = [...new Set([...troubles.keys(), ...this.#waiting.keys()])].map((name) => {
      const [state = 'Its pod does not run', trouble] = [this.#waiting.get(name), troubles.get(name)];
      return `${name}: ${state}${trouble && !state.includes(trouble.text) ? `\n  ${trouble.text}` : ''}`;
    });
    const remedies = new Set([...troubles.values()].flatMap(({ remedy }) => remedy ?? []));
    return new FluxstrapError('unhealthy', {
      summary,
      detail: lines.join('\n'),
      remedy: [...remedies, 'Mend the cause and run again. `healthCheck` sets whether this fails the run.'].join('\n'),
    });
  }
}

export async function requestReconcile({ cluster }: ClusterRun, object: KubeObject): Promise<string> {
  const request = new Date().toISOString();
  await cluster.patch(object, { metadata: { annotations: { [requestedAt]: request } } });
  return request;
}

/** What a person should know of a live object that is not ready, if it will not simply pass. */
export function healthWarning(found: KubeObject, install: Install): Explanation | undefined {
  if (isSuspended(found)) return suspendedWarning(found);
  const { state, message } = readiness(found);
  if (state !== 'failed') return undefined;
  if (failsOnWorkloads(found, install)) return workloadWarning(found);
  return { summary: `${describeObject(found)} is not ready`, detail: message };
}

/** We have built and applied Flux's own objects, so a failure that names none of them lies in the user's. */
function failsOnWorkloads(root: KubeObject, install: Install): boolean {
  const { reason, message } = readiness(root);
  const own = [...install.objects.filter(isFluxPart), install.root, install.source];
  const namesFlux = own.some((object) => `${message} `.includes(`${describeObject(object).replace(' ', '/')} `));
  return root.kind === 'Kustomization' && workloadFailures.includes(reason) && !namesFlux;
}

function workloadWarning(root: KubeObject): Explanation {
  return {
    summary: `Flux runs, but ${describeObject(root)} cannot apply your manifests`,
    detail: readiness(root).message,
    remedy: 'Correct them in Git; Flux then goes on by itself.',
  };
}

function suspendedWarning(object: KubeObject): Explanation {
  return { summary: `${describeObject(object)} is suspended`, remedy: 'Flux syncs nothing new until you resume it.' };
}
