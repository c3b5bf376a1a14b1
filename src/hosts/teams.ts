import { type Role, roles } from '../spec/hosting.js';
import { listAt, numberAt, textAt } from '../support/data.js';
import { type Project, route } from './project.js';

/** A team is named by its slug on GitHub, by a group's full path on GitLab, and by its name on Gitea. */
export interface Teams {
  /** The repository need not exist yet. */
  hasTeam(team: string): Promise<boolean>;
  /** Undefined if the team has no access. Gitea's teams have one role for all their repositories, given here as `own`. */
  teamRole(team: string): Promise<string | undefined>;
  /** Gives the team access, or changes its role. */
  grantTeam(team: string, role: Role): Promise<void>;
}

export function teamsOf(project: Project): Teams {
  return { github: githubTeams, gitlab: gitlabGroups, gitea: giteaTeams }[project.type](project);
}

function githubTeams({ api, owner, name, path, action }: Project): Teams {
  const listing = action('look up the teams for', 'teams');
  const address = (team: string): string => route`/orgs/${owner}/teams/${team}`;
  return {
    hasTeam: async (team) => (await api.find(listing, address(team))) !== undefined,
    teamRole: async (team) => textAt(named(await api.list(listing, `${path}/teams`), 'slug', team), 'permission'),
    async grantTeam(team, permission) {
      const granting = action(`give the team ${team} access to`, 'teams');
      await api.send(granting, 'PUT', address(team) + route`/repos/${owner}/${name}`, { permission });
    },
  };
}

function giteaTeams({ api, owner, path, action }: Project): Teams {
  const listing = action('look up the teams for', 'teams');
  const teamRole = async (team: string): Promise<string | undefined> =>
    named(await api.list(listing, `${path}/teams`), 'name', team) ? 'own' : undefined;
  const find = async (team: string): Promise<unknown> =>
    named(await api.list(listing, route`/orgs/${owner}/teams`), 'name', team);
  return {
    hasTeam: async (team) => (await find(team)) !== undefined,
    teamRole,
    async grantTeam(team) {
      const granting = action(`give the team ${team} access to`, 'teams');
      // Gitea refuses to add a team twice, which is what a retry after a lost reply does.
      await api.send(granting, 'PUT', path + route`/teams/${team}`).catch(async (error) => {
        if (!(await teamRole(team))) throw error;
      });
    },
  };
}

/** The roles stand for Guest, Reporter, Developer, Maintainer and Owner, whose access levels are 10 to 50. */
function gitlabGroups({ api, path, action }: Project): Teams {
  const listing = action('look up the groups for', 'teams');
  const address = (team: string): string => route`/groups/${team}?with_projects=false`;
  const teamRole = async (team: string): Promise<string | undefined> => {
    const shares = listAt(await api.send(listing, 'GET', path), 'shared_with_groups');
    const level = numberAt(named(shares, 'group_full_path', team), 'group_access_level');
    return level === undefined ? undefined : (roles[level / 10 - 1] ?? `level ${level}`);
  };
  return {
    hasTeam: async (team) => (await api.find(listing, address(team))) !== undefined,
    teamRole,
    async grantTeam(team, role) {
      const granting = action(`give the group ${team} access to`, 'teams');
      const id = api.expect(granting, numberAt(await api.send(granting, 'GET', address(team)), 'id'));
      // A share cannot be edited.
      if (await teamRole(team)) await api.remove(granting, `${path}/share/${id}`, async () => !(await teamRole(team)));
      await api.create(granting, {
        path: `${path}/share`,
        body: { group_id: id, group_access: (roles.indexOf(role) + 1) * 10 },
        read: () => role,
        existing: async () => ((await teamRole(team)) === role ? role : undefined),
      });
    },
  };
}

function named(items: readonly unknown[], key: string, name: string): unknown {
  return items.find((item) => textAt(item, key)?.toLowerCase() === name.toLowerCase());
}
