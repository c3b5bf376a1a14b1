import type { Spec } from '../../spec/spec.js';

/** Text by repository path. */
export type Files = ReadonlyMap<string, string>;

export interface VersionMemory {
  /** The lowest release to install if `version` is unset. It replaces the default. */
  readonly baseline?: string | undefined;
  /** The newest release that a controller ran when the plan was made. */
  readonly running?: string | undefined;
  /** What `latest` meant when the plan was made. */
  readonly latest?: string | undefined;
}

/** What a caller remembers of earlier runs. None of it is needed to converge. */
export interface PriorRun extends VersionMemory {
  /** The paths that a reviewed plan showed as changing, where it could tell. */
  readonly mayChange?: readonly string[] | undefined;
  readonly files?: Files | undefined;
  /** An override that is no longer set, so that its file goes back to the default. */
  readonly formerOverride?: string | undefined;
  /** The mark of the Terraform resource that the install belongs to. */
  readonly owner?: string | undefined;
  /** Whether a destroy leaves alone an install that another resource owns. Only Terraform sets it. */
  readonly respectsOwner?: boolean;
  /** Consent to a change-over, as a moved block gives it. */
  readonly changesOver?: boolean | undefined;
  /** The workloads that a person confirmed, or a plan showed. A destroy deletes no others. */
  readonly confirmed?: readonly string[] | undefined;
  /** The other clusters that sync the same path, by name. A commit is checked on each of them too. */
  readonly peers?: (() => Promise<ReadonlyMap<string, Spec>>) | undefined;
  /** The address of the cluster that had the install. */
  readonly server?: string | undefined;
}
