import { isDeepStrictEqual } from 'node:util';
import { ignoreAbsent, type KubeApi, type Manifest } from '../kube-api.js';

export const gitRepositories = collection('source.toolkit.fluxcd.io', 'gitrepositories');
export const ociRepositories = collection('source.toolkit.fluxcd.io', 'ocirepositories', ['v1', 'v1beta2']);
export const kustomizations = collection('kustomize.toolkit.fluxcd.io', 'kustomizations');
export const helmReleases = collection('helm.toolkit.fluxcd.io', 'helmreleases', ['v2']);
export const helmRepositories = collection('source.toolkit.fluxcd.io', 'helmrepositories');
export const helmCharts = collection('source.toolkit.fluxcd.io', 'helmcharts');
export const externalArtifacts = collection('source.toolkit.fluxcd.io', 'externalartifacts');
export const artifactGenerators = collection('source.extensions.fluxcd.io', 'artifactgenerators', ['v1beta1']);

const finalizer = 'finalizers.fluxcd.io';

/** A step that failed, with the reason that its condition gets. */
export class Failure extends Error {
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

/** Gives whatever goes wrong in a step that step's reason. */
export function failingAs<T>(reason: string, step: Promise<T>, prefix = ''): Promise<T> {
  return step.catch((error) => {
    throw error instanceof Failure ? error : new Failure(reason, prefix + error.message);
  });
}

interface Condition {
  type: string;
  status: 'True' | 'False' | 'Unknown';
  reason: string;
  message: string;
  observedGeneration: number;
  lastTransitionTime: string;
}

/** One reconciliation's view of a Flux object. Changes of status stay local until `save`. */
export class FluxObject {
  readonly manifest: Manifest;
  /** The status without its conditions. */
  readonly status: Manifest[string];
  readonly #api: KubeApi;
  readonly #path: string;
  #conditions: Condition[];
  #saved: { conditions: Condition[]; status: object };

  static async load(api: KubeApi, paths: readonly string[]): Promise<FluxObject | undefined> {
    for (const path of paths) {
      const manifest = await api.get(path);
      if (manifest) return new FluxObject(api, path, manifest);
    }
    return undefined;
  }

  private constructor(api: KubeApi, path: string, manifest: Manifest) {
    const { conditions = [], ...status } = manifest.status ?? {};
    this.manifest = manifest;
    this.status = status;
    this.#api = api;
    this.#path = path;
    this.#conditions = conditions;
    this.#saved = structuredClone({ conditions, status });
  }

  get hasFinalizer(): boolean {
    return this.manifest.metadata.finalizers?.includes(finalizer) ?? false;
  }

  async setFinalizer(isWanted: boolean): Promise<void> {
    const { finalizers = [], uid } = this.manifest.metadata;
    const others = finalizers.filter((name: string) => name !== finalizer);
    const metadata = { uid, finalizers: isWanted ? [...others, finalizer] : others };
    await this.#api.patch(this.#path, { metadata }).catch(ignoreAbsent);
  }

  condition(type: string): Condition | undefined {
    return this.#conditions.find((condition) => condition.type === type);
  }

  mark(type: string, status: Condition['status'], reason: string, message: string): void {
    const before = this.condition(type);
    const isSame = before?.status === status && before.reason === reason && before.message === message;
    const lastTransitionTime = isSame ? before.lastTransitionTime : timestamp();
    const { generation: observedGeneration } = this.manifest.metadata;
    this.unmark(type);
    this.#conditions.push({ type, status, reason, message, observedGeneration, lastTransitionTime });
    const rank = (condition: Condition): number => ['Ready', 'Reconciling', 'Stalled'].indexOf(condition.type);
    this.#conditions.sort((a, b) => rank(b) - rank(a) || a.type.localeCompare(b.type));
  }

  unmark(...types: string[]): void {
    this.#conditions = this.#conditions.filter(({ type }) => !types.includes(type));
  }

  markRetrying(): void {
    const reconciling = this.condition('Reconciling');
    if (reconciling) this.mark('Reconciling', 'True', 'ProgressingWithRetry', reconciling.message);
  }

  /** Conditions go first and the other fields in a second write, as in Flux: a watcher sees the state between. */
  async save(): Promise<void> {
    const now = structuredClone({ conditions: this.#conditions, status: this.status });
    const write = (status: object): Promise<unknown> =>
      this.#api.patch(`${this.#path}/status`, { metadata: { uid: this.manifest.metadata.uid }, status });
    if (!isDeepStrictEqual(now.conditions, this.#saved.conditions)) await write({ conditions: now.conditions });
    if (!isDeepStrictEqual(now.status, this.#saved.status)) await write(now.status);
    this.#saved = now;
  }

  /** Ends a turn. A request counts as handled whatever the outcome, even if the object is suspended or new. */
  async finish({ hasObserved }: { readonly hasObserved: boolean }): Promise<void> {
    const request = requestOf(this.manifest);
    if (request) this.status.lastHandledReconcileAt = request;
    if (hasObserved) this.status.observedGeneration = this.manifest.metadata.generation;
    await this.save().catch(ignoreAbsent);
  }
}

export function requestOf({ metadata }: Manifest): string | undefined {
  return metadata.annotations?.['reconcile.fluxcd.io/requestedAt'];
}

export function timestamp(): string {
  return new Date().toISOString().replace(/\.\d+/, '');
}

/** Reads a duration such as `1m30s`. */
export function milliseconds(duration: string): number {
  const units: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };
  const parts = [...duration.matchAll(/([\d.]+)(ms|s|m|h)/g)];
  return parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (units[unit] ?? 0), 0);
}

/** The API paths of a kind and of its objects: one for each version that a release may serve, newest first. */
export interface Collection {
  readonly all: readonly string[];
  at(key: string): string[];
}

function collection(group: string, plural: string, versions = ['v1']): Collection {
  return {
    all: versions.map((version) => `/apis/${group}/${version}/${plural}`),
    at: (key) => versions.map((version) => `/apis/${group}/${version}/namespaces/${key.replace('/', `/${plural}/`)}`),
  };
}
