import {
  type Call,
  dispatch,
  type FakeHost,
  type FakeState,
  page,
  publicKeyIn,
  type Routes,
  startFakeHost,
} from './fake-host.js';
import type { FakeKey, FakePullRequest, FakeRepository } from './fake-repository.js';
import type { Reply } from './faults.js';
import { hostAccounts } from './host.js';
import { json } from './host-front.js';

interface DeployToken {
  readonly id: number;
  readonly project: string;
  readonly name: string;
  readonly username: string;
  readonly token: string;
  readonly scopes: readonly string[];
}

export interface FakeGitlab extends FakeHost {
  deployTokens(): DeployToken[];
}

/** The parts of GitLab's REST API that we use. */
export async function startFakeGitlab(dir: string): Promise<FakeGitlab> {
  const deployTokens = new Map<string, DeployToken>();
  const host = await startFakeHost(dir, {
    type: 'gitlab',
    apiRoot: '/api/v4',
    protectedBranch: 'GitLab: You are not allowed to push code to protected branches on this project.',
    answer(state, call) {
      const { grant, method, path } = call;
      if (!grant || grant.gitUser) return json(401, { message: '401 Unauthorized' });
      if (method !== 'GET' && !grant.mayWrite) {
        const error_description = 'The request requires higher privileges than provided by the access token.';
        return json(403, { error: 'insufficient_scope', error_description, scope: 'api' });
      }
      const noRoute = json(404, { error: '404 Not Found' });
      const [, name, rest = ''] = /^\/projects\/([^/]+)(.*)/.exec(path) ?? [];
      if (!name) return dispatch(call, accountRoutes(state, call)) ?? noRoute;
      const project = state.repositories.get(decodeURIComponent(name));
      if (!project) return notFound('Project');
      const routes = {
        ...projectRoutes(state, project, call),
        ...loginRoutes(state, project, call, deployTokens),
        ...mergeRoutes(project, call),
      };
      return dispatch({ method, path: rest }, routes) ?? noRoute;
    },
    rateLimited: (reset) => ({
      status: 429,
      headers: {
        'ratelimit-remaining': '0',
        'ratelimit-reset': String(reset),
        'retry-after': String(Math.ceil(reset - Date.now() / 1000)),
      },
      body: 'Retry later\n',
    }),
  });
  return { ...host, deployTokens: () => [...deployTokens.values()] };
}

function accountRoutes(state: FakeState, { body }: Call): Routes {
  const groups = groupsOf(state);
  return {
    'GET /user': () => json(200, { id: 1, username: hostAccounts.user }),
    'GET /groups/:': (path = '') =>
      groups.includes(path) ? json(200, { id: groups.indexOf(path) + 1, full_path: path }) : notFound('Group'),
    'POST /projects': async () => {
      const owner = body.namespace_id ? groups[body.namespace_id - 1] : hostAccounts.user;
      if (!owner) return json(400, { message: { namespace: ['is not valid'] } });
      const name = `${owner}/${body.path}`;
      const taken = ['has already been taken'];
      if (state.repositories.has(name)) return json(400, { message: { name: taken, path: taken } });
      return json(201, describe(await state.createRepository(name, body.visibility ?? 'private')));
    },
  };
}

function projectRoutes(state: FakeState, project: FakeRepository, { body }: Call): Routes {
  const groupWith = (id: unknown): string => groupsOf(state)[Number(id) - 1] ?? '';
  return {
    'GET /': () => json(200, describe(project)),
    'PUT /': () => json(200, describe(Object.assign(project, { visibility: body.visibility ?? project.visibility }))),
    'POST /share': () => {
      const group = groupWith(body.group_id);
      if (!group) return notFound('Group');
      if (project.teams.has(group)) return json(409, { message: 'Group already shared with this group' });
      project.teams.set(group, String(body.group_access));
      return json(201, { id: state.nextId(), project_id: project.id, ...body });
    },
    'DELETE /share/:': (id) => (project.teams.delete(groupWith(id)) ? { status: 204 } : notFound('Group Link')),
  };
}

function loginRoutes(
  state: FakeState,
  project: FakeRepository,
  { url, body }: Call,
  tokens: Map<string, DeployToken>,
): Routes {
  const describeKey = ({ id, title, key, readOnly }: FakeKey): object => ({
    id,
    title,
    key: `${key} ${hostAccounts.user} (${url.hostname})`,
    can_push: !readOnly,
  });
  const describeToken = ({ id, name, username, scopes }: DeployToken): object => ({
    id,
    name,
    username,
    scopes,
    revoked: false,
    expired: false,
  });
  return {
    'GET /deploy_keys': () => page(url, project.keys.map(describeKey)),
    'POST /deploy_keys': async () => {
      const key = publicKeyIn(body.key);
      if (!key) return json(400, { message: { 'deploy_key.key': ['is invalid'] } });
      // A key that the project already has is given back as it is.
      const held = project.keys.find((other) => other.key === key);
      return json(
        201,
        describeKey(held ?? (await state.addKey(project, { title: body.title, key, readOnly: !body.can_push }))),
      );
    },
    'DELETE /deploy_keys/:': async (id = '') =>
      (await state.removeKey(project, id)) ? { status: 204 } : notFound('Deploy Key'),
    'GET /deploy_tokens': () =>
      page(url, [...tokens.values()].filter((held) => held.project === project.name).map(describeToken)),
    'POST /deploy_tokens': () => {
      if (!body.name || !body.scopes?.length) return json(400, { error: 'name is missing, scopes is missing' });
      const id = state.nextId();
      const { name, scopes, username = `gitlab+deploy-token-${id}` } = body;
      const token = state.issueToken({ mayWrite: false, only: project.name, gitUser: username });
      const added = { id, project: project.name, name, username, token, scopes };
      tokens.set(String(id), added);
      return json(201, { ...describeToken(added), token });
    },
    'DELETE /deploy_tokens/:': (id = '') => {
      state.tokens.delete(tokens.get(id)?.token ?? '');
      return tokens.delete(id) ? { status: 204 } : notFound('Deploy Token');
    },
  };
}

function mergeRoutes({ id, url: gitUrl, git, pullRequests }: FakeRepository, { url, body }: Call): Routes {
  const describeMerge = (request: FakePullRequest): object => ({
    iid: request.number,
    title: request.title,
    description: request.body,
    state: request.state === 'open' ? 'opened' : request.state,
    web_url: request.url,
    source_branch: request.head,
    target_branch: request.base,
    source_project_id: id,
    target_project_id: id,
  });
  const open = (head: string | null, base: string | null): FakePullRequest[] =>
    pullRequests.filter(
      (held) => held.state === 'open' && held.head === (head ?? held.head) && held.base === (base ?? held.base),
    );
  // Lines that start with a slash are commands, and are not kept.
  const description = body.description?.replace(/^\/\w+.*\n?/gm, '').trim();
  return {
    'GET /merge_requests': () =>
      page(url, open(url.searchParams.get('source_branch'), url.searchParams.get('target_branch')).map(describeMerge)),
    'POST /merge_requests': async () => {
      const { source_branch: head, target_branch: base, title } = body;
      if (!(await git.head(head))) return json(400, { message: { source_branch: ['does not exist'] } });
      const [rival] = open(head, base);
      if (rival) {
        return json(409, {
          message: [`Another open merge request already exists for this source branch: !${rival.number}`],
        });
      }
      const number = pullRequests.length + 1;
      const address = gitUrl.replace(/\.git$/, `/-/merge_requests/${number}`);
      const request = { number, head, base, title, body: description ?? '', state: 'open' as const, url: address };
      pullRequests.push(request);
      return json(201, describeMerge(request));
    },
    'PUT /merge_requests/:': (number) => {
      const request = pullRequests[Number(number) - 1];
      if (!request) return notFound('Merge Request');
      request.title = body.title ?? request.title;
      request.body = description ?? request.body;
      if (body.state_event === 'close') request.state = 'closed';
      return json(200, describeMerge(request));
    },
  };
}

/** Their ids are their positions, from 1. */
function groupsOf({ teams }: FakeState): string[] {
  return [hostAccounts.organisation, ...teams];
}

function describe({ id, name, visibility, url, sshUrl, teams }: FakeRepository): object {
  const shared_with_groups = [...teams].map(([path, level]) => ({
    group_full_path: path,
    group_access_level: Number(level),
  }));
  return {
    id,
    path_with_namespace: name,
    visibility,
    http_url_to_repo: url,
    ssh_url_to_repo: sshUrl,
    shared_with_groups,
  };
}

function notFound(what: string): Reply {
  return json(404, { message: `404 ${what} Not Found` });
}
