import type { Loss } from '../../flux/prune.js';
import type { Guard } from '../../spec/guard.js';
import { textAt } from '../../support/data.js';
import type { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { isFluxKind } from '../../support/kube-object.js';
import { counted, firstLines } from '../../support/wording.js';
import { refusal } from './finding.js';

/** What a destroy or an uninstall finds in the cluster. */

/** A Kustomization, with what it has applied and may prune. */
export interface Synced {
  readonly kustomization: KubeObject;
  readonly objects: readonly KubeObject[];
  readonly children: readonly Synced[];
}

/** What removing an install's workloads deletes, and what it does not. */
export interface Teardown {
  /** A tree for each root. */
  readonly trees: readonly Synced[];
  /** The objects that stay, because Flux may not prune them. */
  readonly kept: readonly KubeObject[];
  readonly guard?: Guard | undefined;
  /** All the PersistentVolumes. */
  readonly volumes: readonly KubeObject[];
  /** All that is deleted, with releases, the contents of namespaces, and owned objects. */
  readonly losses: readonly Loss[];
  /** The load balancers among them, each with the object to delete in order to be rid of it. */
  readonly balancers: readonly Readonly<Record<'balancer' | 'maker', KubeObject>>[];
}

/** What uninstalling one instance deletes. */
export interface Removal {
  readonly roots: readonly KubeObject[];
  readonly sources: readonly KubeObject[];
  readonly controllers: readonly KubeObject[];
  /** Services, accounts, policies and roles. */
  readonly parts: readonly KubeObject[];
  /** Other objects that one of Flux's objects owns. */
  readonly dependents: readonly KubeObject[];
  readonly definitions: readonly KubeObject[];
  /** The controllers of other Flux instances. If there are any, the CRDs stay. */
  readonly neighbours: readonly KubeObject[];
  readonly namespace: KubeObject | undefined;
  /** Set in place of `namespace` if the namespace is not deleted. */
  readonly keptNamespace: KubeObject | undefined;
  /** Why the namespace is kept, unless the user set `keepNamespace`. */
  readonly whyKept: string | undefined;
  readonly owner: string | undefined;
  /** Whether a direct install has its record in the namespace. */
  readonly isRecorded?: boolean;
}

export function unlistedError(names: readonly string[], run: 'destroy' | 'approval' = 'destroy'): FluxstrapError {
  return refusal({
    summary: `The ${run} would also delete ${counted(names.length, 'object')} that it did not list`,
    detail: firstLines(names, 100),
    remedy: 'Run it again, to see and confirm the new list.',
  });
}

export function isFluxOwner(reference: unknown): boolean {
  return isFluxKind({ apiVersion: textAt(reference, 'apiVersion') ?? '' });
}
