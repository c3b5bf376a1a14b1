import type { Operation } from '../support/operation.js';
import { type DeployKeys, deployKeysOf } from './deploy-keys.js';
import { type DeployTokens, deployTokensOf } from './deploy-tokens.js';
import { type HostAccess, openProject } from './project.js';
import { type PullRequests, pullRequestsOf } from './pull-requests.js';
import { type Repositories, repositoriesOf } from './repositories.js';
import { type Teams, teamsOf } from './teams.js';

export type { DeployKey } from './deploy-keys.js';
export type { HostAccess } from './project.js';

/** One repository, through the API of GitHub, GitLab or Gitea. */
export interface Host extends DeployKeys, DeployTokens, PullRequests, Repositories, Teams {}

export type HostReader = Pick<
  Host,
  'deployKeys' | 'deployTokens' | 'hasPullRequest' | 'repository' | 'user' | 'ownerIsGroup' | 'hasTeam' | 'teamRole'
>;

/** Sends nothing until it is used. Its connections close when the operation ends. */
export function openHost(access: HostAccess, operation: Operation): Host {
  const project = openProject(access, operation);
  return {
    ...deployKeysOf(project),
    ...deployTokensOf(project),
    ...pullRequestsOf(project),
    ...repositoriesOf(project),
    ...teamsOf(project),
  };
}
