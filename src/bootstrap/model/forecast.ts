import type { Explanation } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';

/** An object that Flux would delete because of a run. */
export interface Loss {
  /** The live object, or its bare name where it cannot be read. */
  readonly object: KubeObject;
  /** The Kustomization that prunes it, or the object that it goes with. */
  readonly cause: KubeObject;
  /** Whether a newer generated ConfigMap or Secret takes its place. */
  readonly isSuperseded?: boolean;
  /** Whether another Kustomization applies it too. */
  readonly isShared?: boolean;
}

/** A Kustomization, and why it cannot be built. */
export interface Obstacle {
  readonly kustomization: KubeObject;
  readonly reason: Explanation;
}

/** What Flux will do because of a run, as far as that costs anything. */
export interface Forecast {
  readonly losses: readonly Loss[];
  /** What a Kustomization that somebody has suspended would prune once it is resumed. */
  readonly postponed: readonly Loss[];
  /** Their inputs change, and we cannot tell to what. */
  readonly unknown: readonly Obstacle[];
  /** They work now, and Flux will fail to build them. It then applies and prunes nothing. */
  readonly broken: readonly Obstacle[];
}

export const nothingLost: Forecast = { losses: [], postponed: [], unknown: [], broken: [] };
