import type { Right } from '../../cluster/access-review.js';
import type { Comparison } from '../../flux/compare.js';
import { noDifference } from '../../flux/compare.js';
import type { Reader } from '../../flux/readers.js';
import type { Guard } from '../../spec/guard.js';
import type { InstallSpec } from '../../spec/install.js';
import type { FluxstrapError } from '../../support/errors.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import type { Finding } from './finding.js';
import type { Install } from './install.js';
import type { Step } from './step.js';

/** The observed state. Planning and the guards are pure functions of these values. */

/** The cluster's side of an install. */
export interface Live {
  /** A wanted object as the cluster has it. One that is being deleted, or whose namespace or CRD is, counts as absent. */
  readonly find: (ref: ObjectRef) => KubeObject | undefined;
  /** The wanted objects that are being deleted. */
  readonly terminating: readonly KubeObject[];
  readonly controllers: readonly KubeObject[];
  /** Every Kustomization that syncs this install, under its wanted name or a former one. */
  readonly roots: readonly KubeObject[];
  readonly formerRoots: readonly KubeObject[];
}

export interface Facts {
  readonly spec: { readonly install: InstallSpec };
  /** The cluster's address. */
  readonly server: string;
  /** The Flux release that the cluster is to run. */
  readonly version: string;
  /** The release that Git holds before the run, if Git holds one. */
  readonly versionInGit?: string | undefined;
  /** The objects that the cluster is to run. */
  readonly install: Install;
  /** The Secrets, and the variables' ConfigMap, that the run may write. */
  readonly secrets: readonly ObjectRef[];
  readonly live: Live;
  /** The Terraform resource to record as the install's owner, if any. */
  readonly owner?: string | undefined;
  /** Flux's objects that read others, apart from the roots. Listed only if an input changes, or a run did not finish. */
  readonly related: readonly KubeObject[];
  /** A controller, with its parts, that self-protection has kept although Git and the options no longer have it. */
  readonly orphans?: readonly KubeObject[];
  /** The controllers of other Flux instances. Listed only if a CRD may be deleted. */
  readonly neighbours?: readonly KubeObject[];
}

/** An object as some manifest in Git declares it. */
export interface ApiUse {
  readonly id: string;
  readonly version: string;
  readonly applier: string;
}

/** The results of checking a plan's steps against the cluster and the repository, without writing. */
export interface Probe {
  /** Asked only when the Flux release changes. */
  readonly kubernetesVersion?: string | undefined;
  readonly lackingRights: readonly Right[];
  /** The errors from the server-side dry runs of the writes. */
  readonly rejections: readonly FluxstrapError[];
  /** The ids of objects that an apply would leave as they are, as when a webhook rewrites them. */
  readonly unaffected: ReadonlySet<string>;
  /** Wanted objects of kinds that the cluster lacks, and whether the root's path has their CRD. */
  readonly unserved: readonly { readonly object: KubeObject; readonly comesWithRoot: boolean }[];
  /** Looked up only when a CRD drops a version. */
  readonly apiUses: readonly ApiUse[];
  /** Fields of live objects that the wanted CRDs lack. Looked up only for a downgrade or a change of storage. */
  readonly unknownFields?: readonly { readonly object: KubeObject; readonly fields: readonly string[] }[];
  /** Read only for an upgrade that makes unset variables fail a build. `names` is absent if the files cannot be read. */
  readonly unsetVariables?: readonly { readonly kustomization: KubeObject; readonly names?: readonly string[] }[];
  /** Looked up only when the lockdown or the shards change. */
  readonly tenantLosses?: readonly TenantLoss[];
  readonly forecast: Comparison;
  /** The user's objects that the change must reach, in dependency order. */
  readonly readers?: readonly Reader[];
  /** Objects that a direct install deletes, but that a Kustomization would create again. */
  readonly recreated?: readonly { readonly object: KubeObject; readonly applier: KubeObject }[];
  /** Why Flux's own files would not reach the root. */
  readonly filesProblem?: Finding | undefined;
  /** The steps that install what Flux needs in order to start. */
  readonly firstSteps?: readonly Step[];
  /** The deletion guard that the cluster has. */
  readonly guard?: Guard | undefined;
  /** The objects that still carry an approval from an earlier run. */
  readonly leftApprovals?: readonly KubeObject[];
  /** False for a cluster that is too old for the admission policy which a step applies. */
  readonly servesPolicies?: boolean;
  /** The result of trying a login that is to replace one which works. Undefined if this machine cannot tell. */
  readonly newLogin?: 'works' | FluxstrapError | undefined;
  /** What the commit does to the other clusters that sync the path. */
  readonly peerFindings?: readonly Finding[];
  /** Set if the cluster's login was tested, and cannot read the repository. */
  readonly loginError?: FluxstrapError | undefined;
}

export const unprobed: Probe = {
  lackingRights: [],
  rejections: [],
  unaffected: new Set(),
  unserved: [],
  apiUses: [],
  forecast: noDifference,
};

/** A Flux object that would lose its rights, its references or its controller with the wanted controllers. */
export type TenantLoss = { readonly object: KubeObject } & (
  | {
      readonly loses: 'rights';
      /** The service account that it would run as, in its own namespace. */
      readonly account: string;
      /** Whether somebody has given that account a role, which may well be enough. */
      readonly hasRole: boolean;
    }
  /** `references` lead to other namespaces. */
  | { readonly loses: 'references'; readonly references: readonly string[] }
  | { readonly loses: 'controller' }
);
