import { describeObject, type KubeObject } from '../../support/kube-object.js';
import { pause } from '../../support/operation.js';
import { type Evidence, evidenceKinds, explainPods, type PodTrouble } from '../observe/pods.js';
import type { ClusterRead } from '../run.js';

/** In milliseconds. A wait that ends sooner than `quiet` needs no explanation, and so costs no requests. */
const quiet = 1500;
const grace = 10_000;

/**
 * Follows the controllers' pods through a wait, because once the deadline has passed nothing can be asked.
 * An obstacle is final when Kubernetes meets it again a while after we first saw it: one that was removed just
 * before this run still shows until the next attempt.
 */
export class PodWatch {
  readonly #run: ClusterRead;
  readonly #onFinal: (controller: string) => void;
  readonly #troubles = new Map<string, PodTrouble & { readonly refusedSince: number | undefined }>();

  constructor(run: ClusterRead, onFinal: (controller: string) => void) {
    this.#run = run;
    this.#onFinal = onFinal;
  }

  /** By the controller's description. */
  troubles(): ReadonlyMap<string, PodTrouble> {
    return this.#troubles;
  }

  async during<T>(wait: Promise<T>, controllers: readonly KubeObject[]): Promise<T> {
    const ended = new AbortController();
    const namespaces = new Set(controllers.map(({ metadata }) => metadata.namespace));
    const names = new Set(controllers.map(describeObject));
    // Explanations are a courtesy: the wait goes on without the right to read pods or events.
    for (const namespace of namespaces) this.#follow(namespace, names, ended.signal).catch(() => {});
    return wait.finally(() => ended.abort());
  }

  async #follow(namespace: string | undefined, names: ReadonlySet<string>, signal: AbortSignal): Promise<void> {
    await pause(quiet, signal);
    let evidence: Evidence = { deployments: [], pods: [], warnings: [] };
    const watches = Object.entries(evidenceKinds).map(([part, [kind, selection]]) => {
      const take = (objects: readonly KubeObject[]): undefined => {
        evidence = { ...evidence, [part]: objects };
        this.#weigh(evidence, names);
      };
      return this.#run.cluster.watch(kind, { ...selection, namespace }, take, signal);
    });
    await Promise.all(watches);
  }

  #weigh(evidence: Evidence, names: ReadonlySet<string>): void {
    for (const deployment of evidence.deployments.filter((each) => names.has(describeObject(each)))) {
      const name = describeObject(deployment);
      const [before, now] = [this.#troubles.get(name), explainPods(deployment, evidence)];
      if (!now) {
        this.#troubles.delete(name);
        continue;
      }
      const refusedSince = now.refusals > 0 ? (before?.refusedSince ?? Date.now()) : undefined;
      this.#troubles.set(name, { ...now, refusedSince });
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
