import { describeObject, type KubeObject } from '../../support/kube-object.js';
import { pause } from '../../support/operation.js';
import type { ClusterRead } from '../model/connections.js';
import { type Evidence, evidenceKinds, explainPods, type PodTrouble } from '../observe/pods.js';

/** In milliseconds. Pods are watched only after `quiet`, so that a short wait makes no extra requests. */
const quiet = 1500;
const grace = 10_000;

/**
 * Watches the controllers' pods during a wait, because no request can be made after the deadline. A failure is final if
 * Kubernetes reports it again `grace` after we first saw it, since an old event may describe a fixed problem.
 */
export class PodWatch {
  readonly #run: ClusterRead;
  readonly #onFinal: (controller: string) => void;
  /** Keyed by the controller's `describeObject` name. */
  readonly troubles = new Map<string, PodTrouble & { readonly refusedSince: number | undefined }>();

  constructor(run: ClusterRead, onFinal: (controller: string) => void) {
    this.#run = run;
    this.#onFinal = onFinal;
  }

  async during<T>(wait: Promise<T>, controllers: readonly KubeObject[]): Promise<T> {
    const ended = new AbortController();
    const namespaces = new Set(controllers.map(({ metadata }) => metadata.namespace));
    const names = new Set(controllers.map(describeObject));
    // The diagnostics are optional: the wait goes on without the right to read pods or events.
    for (const namespace of namespaces) this.#follow(namespace, names, ended.signal).catch(() => {});
    return wait.finally(() => ended.abort());
  }

  async #follow(namespace: string | undefined, names: ReadonlySet<string>, signal: AbortSignal): Promise<void> {
    await pause(quiet, signal);
    let evidence: Evidence = { deployments: [], pods: [], warnings: [] };
    const watches = Object.entries(evidenceKinds).map(([part, [kind, selection]]) => {
      const take = (objects: readonly KubeObject[]): undefined => {
        evidence = { ...evidence, [part]: objects };
        this.#update(evidence, names);
      };
      return this.#run.cluster.watch(kind, { ...selection, namespace }, take, signal);
    });
    await Promise.all(watches);
  }

  #update(evidence: Evidence, names: ReadonlySet<string>): void {
    for (const deployment of evidence.deployments.filter((each) => names.has(describeObject(each)))) {
      const name = describeObject(deployment);
      const [before, now] = [this.troubles.get(name), explainPods(deployment, evidence)];
      if (!now) {
        this.troubles.delete(name);
        continue;
      }
      const refusedSince = now.refusals > 0 ? (before?.refusedSince ?? Date.now()) : undefined;
      this.troubles.set(name, { ...now, refusedSince });
      if (now.reason !== before?.reason) {
        this.#run.operation.report({
          type: 'step',
          message: `Waiting for ${deployment.metadata.name} (${now.reason})`,
        });
      }
      const isRepeated = before !== undefined && now.refusals > before.refusals;
      if (isRepeated && refusedSince !== undefined && Date.now() - refusedSince >= grace) this.#onFinal(name);
    }
  }
}
