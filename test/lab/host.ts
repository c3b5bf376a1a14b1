import type { Front } from './host-front.js';
import type { Repository } from './repository.js';

export interface HostedKey {
  readonly title: string;
  /** `type base64` */
  readonly key: string;
  readonly readOnly: boolean;
}

export interface HostedPullRequest {
  readonly number: number;
  readonly head: string;
  readonly base: string;
  readonly title: string;
  readonly body: string;
  readonly state: 'open' | 'closed' | 'merged';
  readonly url: string;
}

/** A repository as its host sees it. `url` is for HTTPS, with any user name and a token as the password. */
export interface HostedRepository extends Pick<Repository, 'url' | 'head' | 'read' | 'files' | 'log'> {
  /** `owner/name` */
  readonly name: string;
  readonly sshUrl: string;
  /** Commits to `main` as another user would. On Gitea the branch must not be protected. */
  commit(files: Readonly<Record<string, string>>): Promise<string>;
  visibility(): Promise<string>;
  /** Each team's role, in the host's own words. */
  teams(): Promise<Record<string, string>>;
  deployKeys(): Promise<HostedKey[]>;
  /** Oldest first. */
  pullRequests(): Promise<HostedPullRequest[]>;
  /** Makes a new branch with these files on top of `main`. */
  createBranch(name: string, files: Readonly<Record<string, string>>): Promise<void>;
  /** From then on the branch changes only by merging. */
  protectBranch(name?: string): Promise<void>;
  merge(number: number): Promise<void>;
}

/** What the real Gitea and the two fakes have in common. Each starts with one user, who owns `organisation`. */
export interface LabHost extends Omit<Front, 'close'> {
  readonly type: 'github' | 'gitlab' | 'gitea';
  readonly apiUrl: string;
  readonly user: string;
  readonly organisation: string;
  /** The user's, with every scope. */
  readonly token: string;
  /** The user's, with only the scope to read repositories. */
  readonly readToken: string;
  /** Gives the name by which the API knows it. On GitLab a team is a subgroup. */
  createTeam(name: string): Promise<string>;
  /** A private one in `organisation`. Without files it is empty. */
  createRepository(name: string, options?: { readonly files?: Record<string, string> }): Promise<HostedRepository>;
  /** By `owner/name`. */
  repository(name: string): Promise<HostedRepository | undefined>;
  stop(): Promise<void>;
}

export const hostAccounts = { user: 'operator', organisation: 'platform' } as const;
/** Small, so that tests meet paging. */
export const hostPageSize = 5;
