import type { HostLocation, HostType } from '../spec/git-host.js';
import { FluxstrapError } from '../support/errors.js';
import type { Operation } from '../support/operation.js';
import { type Api, openApi } from './api.js';
import type { Action } from './failures.js';

export interface HostAccess extends HostLocation {
  readonly token: string;
  readonly certificateAuthority?: string | undefined;
}

/** A repository on a host, which need not exist yet. */
export interface Project {
  readonly type: HostType;
  readonly api: Api;
  readonly owner: string;
  readonly name: string;
  /** The repository's path in the API. */
  readonly path: string;
  /** The repository's name completes `doing`, as in "list the deploy keys of". */
  action(doing: string, need: Need): Action;
}

type Need = 'read' | 'administer' | 'propose' | 'create' | 'teams';

const hostNames = { github: 'GitHub', gitlab: 'GitLab', gitea: 'Gitea' } as const;

const needs: Readonly<Record<HostType, Readonly<Record<Need, string>>>> = {
  github: {
    read: 'the repo scope, or the permission "Metadata: read"',
    administer: 'admin rights to the repository, and the repo scope or the permission "Administration: write"',
    propose: 'the repo scope, or the permission "Pull requests: write"',
    create: 'the right to create repositories there, and the repo scope or the permission "Administration: write"',
    teams: 'the repo and read:org scopes, or the permissions "Administration: write" and "Members: read"',
  },
  gitlab: {
    read: 'the api scope',
    administer: 'the api scope and the Maintainer role',
    propose: 'the api scope and the Developer role',
    create: 'the api scope and the right to create projects there',
    teams: 'the api scope, the Maintainer role and sight of the group',
  },
  gitea: {
    read: 'the read:repository scope',
    administer: 'the write:repository scope and admin rights to the repository',
    propose: 'the write:repository scope',
    create: 'the write:repository scope, and write:organization or, for your own account, write:user',
    teams: 'the write:repository and read:organization scopes, and admin rights to the repository',
  },
};

export function openProject(access: HostAccess, operation: Operation): Project {
  const { type, repository } = access;
  const { owner, name } = splitRepository(type, repository);
  const host = `${hostNames[type]} at ${new URL(access.apiUrl).host}`;
  return {
    type,
    api: openApi(access, host, operation),
    owner,
    name,
    path: type === 'gitlab' ? route`/projects/${repository}` : route`/repos/${owner}/${name}`,
    action: (doing, need) => ({
      doing: `${doing} ${repository}`,
      field: 'git.host.token',
      remedy: `\`git.host.token\` must be valid, and needs ${needs[type][need]}.`,
    }),
  };
}

function splitRepository(type: HostType, repository: string): { owner: string; name: string } {
  const parts = repository.split('/');
  const isDeepEnough = type === 'gitlab' ? parts.length >= 2 : parts.length === 2;
  if (!isDeepEnough || parts.some((part) => /^\.{0,2}$/.test(part))) {
    throw new FluxstrapError('invalid-input', {
      summary: `${JSON.stringify(repository)} is not the name of a repository on ${hostNames[type]}`,
      remedy: `It must look like ${type === 'gitlab' ? 'group/name or group/subgroup/name' : 'owner/name'}.`,
    });
  }
  return { owner: parts.slice(0, -1).join('/'), name: parts.at(-1) ?? '' };
}

/** A path in which each value stays one segment. */
export function route(parts: TemplateStringsArray, ...values: readonly string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}
