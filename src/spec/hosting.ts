/** What a team may do in a repository, from least to most. */
export const roles = ['pull', 'triage', 'push', 'maintain', 'admin'] as const;
export type Role = (typeof roles)[number];

export const visibilities = ['private', 'internal', 'public'] as const;
export type Visibility = (typeof visibilities)[number];

/** How a run that also sets the repository up at its host wants it. */
export interface Hosting {
  /** For messages: the product's name, and how it names a team. */
  readonly hostName: string;
  readonly teamNaming: string;
  /** With its subgroups. */
  readonly owner: string;
  readonly personal: boolean;
  /** Undefined unless the user has said. */
  readonly visibility: Visibility | undefined;
  /** The role is undefined unless it is given. */
  readonly teams: ReadonlyMap<string, Role | undefined>;
  /** Whether a visibility or a role that differs is changed. */
  readonly reconcile: boolean;
  /** For a key that the user gives. */
  readonly readWriteKey: boolean;
  /** Whether the cluster logs in with a GitLab deploy token. */
  readonly deployToken: boolean;
  /** Whether the cluster's SSH address counts over the one that the host tells. */
  readonly keepsSshHost: boolean;
}

/** Stands for the deploy token until the host has made one. It is never stored, and is shown masked. */
export const unmadeToken = { username: 'new-deploy-token-user', password: 'new-deploy-token' } as const;
