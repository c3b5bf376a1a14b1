import { type FakeApp, type FakeAppOptions, fakeApps } from './fake-github-apps.js';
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

export interface FakeGithub extends FakeHost {
  /** An App that is installed on the organisation. Its tokens serve the API and Git over HTTPS. */
  createApp(options?: FakeAppOptions): FakeApp;
}

const { user, organisation } = hostAccounts;
const permissions = ['pull', 'triage', 'push', 'maintain', 'admin'];

/** The parts of GitHub's REST API that we use, at an Enterprise Server's address. */
export async function startFakeGithub(dir: string): Promise<FakeGithub> {
  const apps = fakeApps(refuse);
  const host = await startFakeHost(dir, {
    type: 'github',
    apiRoot: '/api/v3',
    protectedBranch: 'error: GH006: Protected branch update failed. Changes must be made through a pull request.',
    answer: (state, call) => apps.answer(state, call) ?? answer(state, call),
    rateLimited: (reset) =>
      json(
        403,
        { message: 'API rate limit exceeded for user ID 1.', status: '403' },
        { 'x-ratelimit-limit': '5000', 'x-ratelimit-remaining': '0', 'x-ratelimit-reset': String(reset) },
      ),
  });
  return { ...host, createApp: apps.create };
}

function answer(state: FakeState, call: Call): Reply | Promise<Reply> {
  const { grant, method, path } = call;
  if (!grant) return refuse(401, 'Bad credentials');
  if (method !== 'GET' && !grant.mayWrite) return refuse(403, 'Resource not accessible by personal access token');
  const [, name, rest = ''] = /^\/repos\/([^/]+\/[^/]+)(.*)/.exec(path) ?? [];
  if (!name) return dispatch(call, accountRoutes(state, call)) ?? notFound();
  const repository = (grant.only ?? name) === name && state.repositories.get(name);
  if (!repository) return notFound();
  const routes = { ...repositoryRoutes(state, repository, call), ...pullRoutes(repository, call) };
  return dispatch({ method, path: rest }, routes) ?? notFound();
}

function accountRoutes(state: FakeState, { body }: Call): Routes {
  const create = async (owner: string): Promise<Reply> => {
    const name = `${owner}/${body.name}`;
    if (!state.repositories.has(name)) {
      return json(201, describe(await state.createRepository(name, body.private ? 'private' : 'public')));
    }
    return invalid('Repository', 'name', 'name already exists on this account', 'Repository creation failed.');
  };
  return {
    'GET /user': () => json(200, { login: user, id: 1, type: 'User' }),
    'POST /user/repos': () => create(user),
    [`GET /orgs/${organisation}`]: () => json(200, { login: organisation, id: 2, type: 'Organization' }),
    [`POST /orgs/${organisation}/repos`]: () => create(organisation),
    [`GET /orgs/${organisation}/teams/:`]: (slug = '') =>
      state.teams.includes(slug) ? json(200, { slug, name: slug }) : notFound(),
    [`PUT /orgs/${organisation}/teams/:/repos/:/:`]: (slug = '', owner, name) => {
      const repository = state.repositories.get(`${owner}/${name}`);
      if (!repository || !state.teams.includes(slug)) return notFound();
      if (!permissions.includes(body.permission)) return invalid('TeamMember', 'permission');
      repository.teams.set(slug, body.permission);
      return { status: 204 };
    },
  };
}

function repositoryRoutes(state: FakeState, repository: FakeRepository, { url, body }: Call): Routes {
  const describeKey = ({ id, title, key, readOnly }: FakeKey): object => ({ id, title, key, read_only: readOnly });
  return {
    'GET /': () => json(200, describe(repository)),
    'PATCH /': () => {
      if ('private' in body) repository.visibility = body.private ? 'private' : 'public';
      return json(200, describe(repository));
    },
    'GET /teams': () =>
      page(
        url,
        [...repository.teams].map(([slug, permission]) => ({ slug, name: slug, permission })),
      ),
    'GET /keys': () => page(url, repository.keys.map(describeKey)),
    'POST /keys': async () => {
      const key = publicKeyIn(body.key);
      if (!key)
        return invalid('PublicKey', 'key', 'key is invalid. You must supply a key in OpenSSH public key format');
      const isUsed = [...state.repositories.values()].some(({ keys }) => keys.some((held) => held.key === key));
      if (isUsed) return invalid('PublicKey', 'key', 'key is already in use');
      const added = await state.addKey(repository, { title: body.title, key, readOnly: body.read_only === true });
      return json(201, describeKey(added));
    },
    'DELETE /keys/:': async (id = '') => ((await state.removeKey(repository, id)) ? { status: 204 } : notFound()),
  };
}

function pullRoutes({ id, name, url: gitUrl, git, pullRequests }: FakeRepository, { url, body }: Call): Routes {
  const label = (ref: string): string => `${name.split('/')[0]}:${ref}`;
  const side = (ref: string): object => ({ ref, label: label(ref), repo: { id, full_name: name } });
  const describePull = ({ number, title, state, ...pull }: FakePullRequest): object => ({
    number,
    title,
    state: state === 'open' ? 'open' : 'closed',
    body: pull.body || null,
    html_url: pull.url,
    head: side(pull.head),
    base: side(pull.base),
  });
  const open = pullRequests.filter(({ state }) => state === 'open');
  const passes = (filter: string, value: string): boolean => (url.searchParams.get(filter) ?? value) === value;
  return {
    'GET /pulls': () =>
      page(url, open.filter(({ head, base }) => passes('head', label(head)) && passes('base', base)).map(describePull)),
    'POST /pulls': async () => {
      const { head, base, title } = body;
      for (const field of ['head', 'base']) if (!(await git.head(body[field]))) return invalid('PullRequest', field);
      if (pullRequests.some((pull) => pull.state === 'open' && pull.head === head && pull.base === base)) {
        return invalid('PullRequest', undefined, `A pull request already exists for ${label(head)}.`);
      }
      if (!(await git.git('rev-list', `${base}..${head}`))) {
        return invalid('PullRequest', undefined, `No commits between ${base} and ${head}`);
      }
      const number = pullRequests.length + 1;
      const address = gitUrl.replace(/\.git$/, `/pull/${number}`);
      const pull = { number, head, base, title, body: body.body ?? '', state: 'open' as const, url: address };
      pullRequests.push(pull);
      return json(201, describePull(pull));
    },
    'PATCH /pulls/:': (number) => {
      const pull = pullRequests[Number(number) - 1];
      if (!pull) return notFound();
      for (const field of ['title', 'body', 'state'] as const) pull[field] = body[field] ?? pull[field];
      return json(200, describePull(pull));
    },
  };
}

function describe({ id, name, visibility, url, sshUrl }: FakeRepository): object {
  return { id, full_name: name, private: visibility !== 'public', visibility, clone_url: url, ssh_url: sshUrl };
}

function invalid(resource: string, field?: string, message?: string, summary = 'Validation Failed'): Reply {
  return refuse(422, summary, [{ resource, field, code: message ? 'custom' : 'invalid', message }]);
}

function notFound(): Reply {
  return refuse(404, 'Not Found');
}

function refuse(status: number, message: string, errors?: readonly object[]): Reply {
  return json(status, { message, errors, documentation_url: 'https://docs.github.com/rest', status: String(status) });
}
