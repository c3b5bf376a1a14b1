import type { PrivateKey } from '../../../git/ssh/keys.js';
import type { Edit, HostKey } from '../../../git/types.js';
import type { DeployKey } from '../../../hosts/deploy-keys.js';
import type { DeployToken } from '../../../hosts/deploy-tokens.js';
import type { HostedRepository } from '../../../hosts/repositories.js';
import type { Spec } from '../../../spec/spec.js';
import type { FluxstrapError } from '../../../support/errors.js';
import type { KubeObject } from '../../../support/kube-object.js';
import type { Facts } from '../../model/facts.js';
import type { SyncedInstall } from '../../model/install.js';
import type { Files } from '../../model/prior.js';
import type { Planned } from '../../run/method.js';
import type { HandEdit } from './hand-edit.js';

/** The cluster's own SSH login. */
export interface SshFacts {
  readonly origin: 'configured' | 'kept' | 'generated';
  /** An error for a kept key that cannot be read, which matters only where it must be copied or shown. */
  readonly key: PrivateKey | FluxstrapError;
  /** Whether to replace the key that the Secret already has. */
  readonly replacesKey: boolean;
  /** A new key to use if the host rejects the kept one. */
  readonly spareKey?: PrivateKey | undefined;
  readonly hostKeys: readonly HostKey[];
}

/** The repository at its host. Fields that the run does not need are left empty. */
export interface HostFacts {
  readonly deployKeys: readonly DeployKey[];
  /** The public half of the key in the cluster's Secret. */
  readonly storedKey?: string | undefined;
  /** The public half of the key that the user gave for the cluster. */
  readonly givenKey?: string | undefined;
  /** Undefined for a cluster that is gone. */
  readonly clusterId?: string | undefined;
  readonly hosting?: HostingFacts | undefined;
}

/** For a run that also sets the repository up. */
export interface HostingFacts {
  readonly repository: HostedRepository | undefined;
  /** Asked only for a repository that is missing. */
  readonly owner?: { readonly tokenUser: string } | { readonly isGroup: boolean } | undefined;
  /** The wanted teams that the host knows, with the role that each has now. */
  readonly teams: ReadonlyMap<string, string | undefined>;
  readonly deployTokens: readonly DeployToken[];
  /** The deploy token in the cluster's Secret, if it is still valid. */
  readonly keptToken?: { readonly username: string; readonly password: string } | undefined;
}

/** The facts of a bootstrap. */
export interface GitFacts extends Facts {
  readonly spec: Spec;
  readonly draft: Draft;
  /** What the Flux folder builds to before the commit, if it is a whole install. */
  readonly former: SyncedInstall | undefined;
  /** What it builds to after the commit. */
  readonly committed: SyncedInstall;
  /** The same as `committed`, unless the cluster's source follows another ref of the repository. */
  readonly install: SyncedInstall;
  /** The user's Kustomizations that sync the same path as the root. */
  readonly usersOwn?: readonly KubeObject[];
  /** The ids of the objects that Flux is to prune once a proposal is merged. */
  readonly proposedDeletions: readonly string[];
  readonly ssh: SshFacts | undefined;
  /** Whether somebody is there to be shown a generated key. */
  readonly canShowKey: boolean;
  readonly atHost: HostFacts;
  /** The paths that the cluster still syncs, though their Flux folder has been moved in Git. */
  readonly movedPaths?: readonly string[];
  /** Deploy keys that we registered for a key which the cluster is about to give up. */
  readonly droppedKeys: readonly DeployKey[];
}

export function lacksRepository({ hosting }: HostFacts): boolean {
  return hosting !== undefined && hosting.repository === undefined;
}

export interface PlannedBootstrap extends Planned {
  readonly facts: GitFacts | undefined;
}

/** The commit that would make Git hold what is wanted, not yet built or checked. */
export interface Draft extends Edit {
  readonly version: string;
  /** All our files, as they are and as they will be. */
  readonly existing: Files;
  readonly wanted: Files;
  /** What was edited in the generated files that it replaces. */
  readonly handEdits: readonly HandEdit[];
  /** Set if `handEdits` is keep. */
  readonly kept?: KeptEdits | undefined;
}

/** The patches and files that replace hand edits. */
export interface KeptEdits {
  readonly patches: readonly { readonly target: object; readonly patch: string }[];
  /** A file for each added object, by its name in the Flux folder. From then on it is the user's. */
  readonly resources: Files;
  /** The patches, as the lines of a kustomization. */
  readonly text: string;
}
