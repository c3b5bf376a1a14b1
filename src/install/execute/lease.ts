import { randomUUID } from 'node:crypto';
import { ApiError, hasStatus, retryConflicts, unlessForbidden } from '../../cluster/api-error.js';
import type { Cluster } from '../../cluster/client.js';
import { connect } from '../../cluster/client.js';
import type { KubernetesSpec } from '../../spec/kubernetes.js';
import { textAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import type { Operation } from '../../support/operation.js';
import { pause, runOperation, untilAborted } from '../../support/operation.js';
import type { ClusterRun } from '../model/connections.js';

/** In milliseconds. A run that has not renewed its lease for `duration`, by the waiter's own clock, is taken for dead. */
const duration = 6000;
const renewEvery = 1500;
/** A run that was interrupted, or is past its deadline, must end soon. */
const hurriedRelease = 2000;
/** Stays on the Lease after an unfinished run, so that a destroy knows that this cluster synced that folder. */
const folderMark = 'fluxstrap/folder';

/** Lets one run at a time write to an install. It lies outside Flux's namespace, which a destroy deletes. */
export class Lease {
  readonly #run: ClusterRun;
  readonly #refs: readonly [ObjectRef, ObjectRef];
  #ref: ObjectRef;
  readonly #holder = `fluxstrap-${randomUUID()}`;
  readonly #ended = new AbortController();
  #held: KubeObject | undefined;
  #isForbidden = false;
  #isDestroying = false;
  #renewedAt = 0;
  #renewal: Promise<void> = Promise.resolve();

  constructor(run: ClusterRun, namespace: string) {
    this.#run = run;
    const refIn = (home: string): ObjectRef => ({
      apiVersion: 'coordination.k8s.io/v1',
      kind: 'Lease',
      metadata: { name: `fluxstrap-${namespace}`, namespace: home },
    });
    // Many clusters have a policy against objects in `default`.
    this.#refs = [refIn('default'), refIn('kube-system')];
    this.#ref = this.#refs[0];
  }

  /** Also true if the Kubernetes user may not create Leases, since the run then goes on without one. */
  get isOurs(): boolean {
    return this.#held !== undefined || this.#isForbidden;
  }

  /** The folder of a bootstrap or a destroy that began on this cluster, and did not finish. */
  async unfinishedFolder(): Promise<string | undefined> {
    const found = this.#held ? [this.#held] : await this.#read();
    return found.map(({ metadata }) => metadata.annotations?.[folderMark]).find(Boolean);
  }

  /** Whether another run holds the lease, or has left it behind. */
  async isTaken(): Promise<boolean> {
    return !this.isOurs && (await this.#read().catch(() => [])).length > 0;
  }

  /** Returns false if another run holds the lease, or has left it behind. */
  async tryAcquire(folder?: string): Promise<boolean> {
    if (this.isOurs) return true;
    try {
      const metadata = {
        ...this.#ref.metadata,
        ...(folder !== undefined && { annotations: { [folderMark]: folder } }),
      };
      this.#hold(await this.#run.cluster.create({ ...this.#ref, metadata, spec: this.#spec() }));
    } catch (error) {
      if (hasStatus(error, 409)) return false;
      if (!(error instanceof ApiError) || ![400, 403, 422].includes(error.status)) throw error;
      if (this.#ref === this.#refs[0]) {
        this.#ref = this.#refs[1];
        return this.tryAcquire(folder);
      }
      this.#isForbidden = true;
      const summary = 'Nothing keeps another run from working on this install at the same time';
      this.#run.operation.report({
        type: 'warning',
        summary,
        detail: error.detail,
        remedy: 'Let the Kubernetes user manage Leases in the namespace default or kube-system.',
      });
    }
    return true;
  }

  async acquire(): Promise<void> {
    const { cluster, operation } = this.#run;
    let seen = { version: '', at: 0 };
    while (!(await this.tryAcquire())) {
      for (let found = await cluster.get(this.#ref); found; found = await cluster.get(this.#ref)) {
        const { resourceVersion: version = '' } = found.metadata;
        const isFree = [undefined, this.#holder].includes(holderOf(found));
        if (!isFree && seen.at === 0)
          operation.report({ type: 'step', message: 'Waiting for another run on this install to end' });
        if (version !== seen.version) seen = { version, at: performance.now() };
        if ((isFree || performance.now() - seen.at > duration) && (await this.#takeOver(found))) return;
        await pause(250, operation.signal);
      }
    }
  }

  /** Call it before a write. If this run was paused for too long, another run may have taken the lease. */
  async confirm(): Promise<void> {
    if (this.#held && performance.now() - this.#renewedAt > duration / 2) await this.#renew();
  }

  async markDestroying(folder: string): Promise<void> {
    this.#isDestroying = true;
    if (this.#held) await this.#renew({ [folderMark]: folder });
  }

  /** If this fails, the lease expires by itself. It connects again if the run's deadline has closed its connection. */
  async release(kubernetes: KubernetesSpec, { finished }: { readonly finished: boolean }): Promise<void> {
    this.#ended.abort();
    if (!this.#held) return;
    const { cluster, operation } = this.#run;
    const giveUp = async (client: Cluster): Promise<unknown> => {
      await this.#renewal.catch(() => {});
      const found = await client.get(this.#ref);
      if (!found || holderOf(found) !== this.#holder) return;
      const { resourceVersion } = found.metadata;
      if (finished || !this.#isDestroying) return client.delete(this.#ref, { resourceVersion });
      return client.patch(this.#ref, { metadata: { resourceVersion }, spec: { holderIdentity: null } });
    };
    const release = async (last: Operation): Promise<unknown> =>
      untilAborted(giveUp(operation.signal.aborted ? await connect(kubernetes, last) : cluster), last.signal);
    await runOperation({ timeout: operation.signal.aborted ? hurriedRelease : duration }, release).catch(() => {});
  }

  async #read(): Promise<KubeObject[]> {
    const found = await Promise.all(this.#refs.map((ref) => unlessForbidden(this.#run.cluster.get(ref))));
    return found.filter((lease) => lease !== undefined);
  }

  #spec(): object {
    return {
      holderIdentity: this.#holder,
      leaseDurationSeconds: duration / 1000,
      renewTime: new Date().toISOString().replace('Z', '000Z'),
    };
  }

  async #takeOver({ metadata: { resourceVersion } }: KubeObject): Promise<boolean> {
    const taken = await this.#run.cluster
      .patch(this.#ref, { metadata: { resourceVersion }, spec: this.#spec() })
      .catch((error: unknown) => {
        if (!hasStatus(error, 409)) throw error;
      });
    if (taken) this.#hold(taken);
    return taken !== undefined;
  }

  #hold(lease: KubeObject): void {
    this.#held = lease;
    this.#renewedAt = performance.now();
    const keep = async (): Promise<void> => {
      for (;;) {
        await pause(renewEvery, this.#ended.signal);
        await this.#renew();
      }
    };
    // A failed renewal is ignored here, because `confirm` renews again and throws before the next write.
    keep().catch(() => {});
  }

  #renew(annotations?: object): Promise<void> {
    const { cluster } = this.#run;
    let attempts = 0;
    const renew = (): Promise<void> =>
      retryConflicts(async () => {
        const started = performance.now();
        // The patch names the version that we last wrote, so only a conflict calls for a read.
        const found = attempts++ === 0 ? this.#held : await cluster.get(this.#ref);
        const metadata = { resourceVersion: found?.metadata.resourceVersion, annotations };
        const renewed =
          holderOf(found) === this.#holder && (await cluster.patch(this.#ref, { metadata, spec: this.#spec() }));
        if (!renewed) {
          this.#renewedAt = 0;
          throw new FluxstrapError('interrupted', {
            summary: 'Another run has taken this install over',
            detail: `This one could not renew ${describeObject(this.#ref)} in time.`,
            remedy: 'Run again once the other has ended.',
          });
        }
        this.#held = renewed;
        this.#renewedAt = started;
      });
    this.#renewal = this.#renewal.then(renew, renew);
    return this.#renewal;
  }
}

function holderOf(lease: KubeObject | undefined): string | undefined {
  return textAt(lease, 'spec', 'holderIdentity') || undefined;
}

/** Runs `work`, which may acquire the lease, and releases the lease afterwards. */
export async function withLease<T>(
  run: ClusterRun,
  { kubernetes, namespace }: { readonly kubernetes: KubernetesSpec; readonly namespace: string },
  work: (lease: Lease) => Promise<T>,
): Promise<T> {
  const lease = new Lease(run, namespace);
  let finished = false;
  try {
    const result = await work(lease);
    finished = true;
    return result;
  } finally {
    await lease.release(kubernetes, { finished });
  }
}
