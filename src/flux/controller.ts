import type { ChartRelease } from '../manifests/helm-install.js';
import type { KubeObject, ObjectRef } from '../support/kube-object.js';
import { remember } from '../support/remember.js';
import type { SecretValues } from './secrets.js';
import type { Objects, Resolved, SourceResolver } from './source/resolve.js';
import type { Renderer, World } from './world.js';

/** What kustomize-controller and helm-controller have in common: each turns an applier's inputs into objects. */

/** A world at one moment, as a controller reads it. */
export interface Moment extends Objects {
  readonly world: World;
  readonly sources: SourceResolver;
  readonly secrets: SecretValues;
}

export interface Controller {
  /** The ConfigMaps and Secrets that an applier reads. */
  configsOf(applier: KubeObject): ObjectRef[];
  /** Finds the applier's files in `moment`. `open` works out the job, as the objects are at the moment that it is given. */
  resolve(applier: KubeObject, moment: Moment): Promise<Resolved<Prepare>>;
}

export type Prepare = (moment: Moment) => Promise<Job>;

/** A render that has been worked out, but not run. Working it out starts no program and downloads no chart. */
export interface Job {
  /** Equal for jobs that give equal objects. */
  readonly digest: string;
  /** Digests of the parts that can be rendered without each other. */
  readonly parts?: readonly string[];
  /** While this stays the same, Flux goes on using the files that it packaged last. */
  readonly packaging?: string | undefined;
  chartName?(): Promise<string>;
  /** Of a chart: what helm-controller hands to Helm. */
  release?(): Promise<ChartRelease>;
  render(renderer: Renderer, options?: RenderOptions): Promise<Render>;
}

export interface RenderOptions {
  /** Some of the job's `parts`. */
  readonly without?: ReadonlySet<string>;
  readonly isUpgrade?: boolean;
}

export interface Render {
  readonly objects: readonly KubeObject[];
  /** Of a chart: its hooks. They are not a part of the release. */
  readonly hooks?: readonly KubeObject[];
  /** Of a chart: the objects that exist only if a `lookup` in the cluster says so. */
  readonly conditional?: readonly KubeObject[];
  /** Of a chart: the placeholders in its values. */
  readonly placeholders?: readonly string[];
}

/** Runs `render` once for each digest. */
export function once<T>({ results }: Renderer, digest: string, render: () => Promise<T>): Promise<T> {
  return remember(results, digest, render) as Promise<T>;
}
