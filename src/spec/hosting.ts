/** A team's roles in a repository, from least to most privileged. */
export const roles = ['pull', 'triage', 'push', 'maintain', 'admin'] as const;
export type Role = (typeof roles)[number];

export const visibilities = ['private', 'internal', 'public'] as const;
export type Visibility = (typeof visibilities)[number];

/** The repository settings that `bootstrap github`, `gitlab` or `gitea` applies at the Git host. */
export interface Hosting {
  /** For messages: the product's name, and how it names a team. */
  readonly hostName: string;
  readonly teamNaming: string;
  /** The user, organisation or group, including any subgroups. */
  readonly owner: string;
  readonly personal: boolean;
  /** Undefined unless a flag sets it. */
  readonly visibility: Visibility | undefined;
  /** The role is undefined unless it is given. */
  readonly teams: ReadonlyMap<string, Role | undefined>;
  /** Whether to change the visibility and team roles of an existing repository. */
  readonly reconcile: boolean;
  /** Whether a deploy key that the user supplies may push. */
  readonly readWriteKey: boolean;
  /** Whether the cluster logs in with a GitLab deploy token. */
  readonly deployToken: boolean;
  /** Whether the configured SSH host and port take precedence over those that the host's API reports. */
  readonly keepsSshHost: boolean;
}

/** A placeholder for the deploy token until the host has created it. It is never stored, and is shown masked. */
export const unmadeToken = { username: 'new-deploy-token-user', password: 'new-deploy-token' } as const;
