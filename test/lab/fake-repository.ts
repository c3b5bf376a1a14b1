import type { HostedKey, HostedPullRequest, HostedRepository } from './host.js';
import type { Repository } from './repository.js';

export type FakeKey = HostedKey & { readonly id: number };
export type FakePullRequest = { -readonly [Key in keyof HostedPullRequest]: HostedPullRequest[Key] };

/** What a fake host keeps about a repository. */
export interface FakeRepository {
  readonly id: number;
  /** `owner/name` */
  readonly name: string;
  readonly url: string;
  readonly sshUrl: string;
  readonly git: Repository;
  visibility: string;
  keys: FakeKey[];
  readonly pullRequests: FakePullRequest[];
  readonly teams: Map<string, string>;
}

/** `refusal` is what the host says to a push to a protected branch. */
export function viewOf(repository: FakeRepository, refusal: string): HostedRepository {
  const { name, url, sshUrl, git } = repository;
  const { head, read, files, log, commit } = git;
  return {
    name,
    url,
    sshUrl,
    head,
    read,
    files,
    log,
    commit,
    visibility: async () => repository.visibility,
    teams: async () => Object.fromEntries(repository.teams),
    deployKeys: async () => repository.keys.map(({ title, key, readOnly }) => ({ title, key, readOnly })),
    pullRequests: async () => structuredClone(repository.pullRequests),
    async createBranch(branch, changes) {
      await git.createBranch(branch);
      await commit(changes, { branch });
    },
    protectBranch: (branch = 'main') =>
      git.setHook('pre-receive', `if grep -q ' refs/heads/${branch}$'; then echo '${refusal}' >&2; exit 1; fi`),
    async merge(number) {
      const request = repository.pullRequests.find((held) => held.number === number && held.state === 'open');
      if (!request) throw new Error(`${name} has no open pull request ${number}`);
      const tree = await git.git('merge-tree', '--write-tree', request.base, request.head);
      const author = ['-c', 'user.name=Another User', '-c', 'user.email=user@example.com'];
      const parents = ['-p', request.base, '-p', request.head];
      const merged = await git.git(...author, 'commit-tree', tree, ...parents, '-m', `Merge ${request.head}`);
      await git.git('update-ref', `refs/heads/${request.base}`, merged);
      request.state = 'merged';
    },
  };
}
