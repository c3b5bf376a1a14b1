import { randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { basename, dirname } from 'node:path';
import { type FakeKey, type FakeRepository, viewOf } from './fake-repository.js';
import type { Reply } from './faults.js';
import { askBackend } from './git-backend.js';
import { type HostedKey, hostAccounts, hostPageSize, type LabHost } from './host.js';
import { json, startFront } from './host-front.js';
import { startSshServer } from './ssh-server.js';

export interface Grant {
  readonly mayWrite: boolean;
  /** The one repository that it reaches, if so. */
  readonly only?: string | undefined;
  /** Set for a login that serves Git alone, and only under this name. */
  readonly gitUser?: string;
  readonly expiresAt?: number;
}

export interface Call {
  readonly method: string;
  readonly url: URL;
  /** Below the API's root, and still encoded. */
  readonly path: string;
  readonly token: string;
  /** Undefined if the token is unknown or has expired. */
  readonly grant: Grant | undefined;
  // biome-ignore lint/suspicious/noExplicitAny: each route knows its own fields.
  readonly body: any;
}

/** A method and a path in which `:` stands for a segment, such as `GET /orgs/:`, and what answers it. */
export type Routes = Record<string, (...segments: string[]) => Reply | Promise<Reply>>;

export interface FakeState {
  readonly tokens: Map<string, Grant>;
  readonly teams: string[];
  readonly repositories: Map<string, FakeRepository>;
  nextId(): number;
  issueToken(grant: Grant): string;
  createRepository(name: string, visibility: string): Promise<FakeRepository>;
  addKey(repository: FakeRepository, key: HostedKey): Promise<FakeKey>;
  removeKey(repository: FakeRepository, id: string): Promise<boolean>;
}

interface Flavour {
  readonly type: LabHost['type'];
  readonly apiRoot: string;
  readonly protectedBranch: string;
  answer(state: FakeState, call: Call): Reply | Promise<Reply>;
  /** `reset` is in seconds since 1970. */
  rateLimited(reset: number): Reply;
}

export interface FakeHost extends LabHost {
  /** The API refuses every request for at least this long. Zero lifts the limit. */
  limitRate(seconds: number): void;
}

/** What the fakes share: real repositories behind HTTPS and a real sshd, which knows them by their last name alone. */
export async function startFakeHost(dir: string, flavour: Flavour): Promise<FakeHost> {
  const ssh = await startSshServer(dir, { hostKeyTypes: ['ed25519', 'ecdsa'] });
  let [lastId, reset] = [1000, 0];

  const front = await startFront(async (incoming, body) => {
    const url = new URL(incoming.url ?? '/', front.url);
    if (!url.pathname.startsWith(`${flavour.apiRoot}/`)) return serveGit(state, incoming, body);
    if (Date.now() < reset * 1000) return flavour.rateLimited(reset);
    const token = incoming.headers.authorization?.replace(/^Bearer /, '') ?? '';
    const call = { method: incoming.method ?? 'GET', url, path: url.pathname.slice(flavour.apiRoot.length), token };
    return flavour.answer(state, { ...call, grant: grantOf(state, token), body: JSON.parse(String(body) || '{}') });
  });

  const state: FakeState = {
    tokens: new Map(),
    teams: [],
    repositories: new Map(),
    nextId: () => ++lastId,
    issueToken(grant) {
      const token = randomBytes(20).toString('hex');
      state.tokens.set(token, grant);
      return token;
    },
    async createRepository(name, visibility) {
      const git = await ssh.createRepository(basename(name));
      // Hosts let a branch that is not protected be rewritten.
      await git.git('config', 'receive.denyNonFastForwards', 'false');
      const urls = { url: `${front.url}/${name}.git`, sshUrl: `ssh://${ssh.user}@127.0.0.1:${ssh.port}/${name}.git` };
      const repository = {
        id: state.nextId(),
        name,
        ...urls,
        git,
        visibility,
        keys: [],
        pullRequests: [],
        teams: new Map(),
      };
      state.repositories.set(name, repository);
      return repository;
    },
    async addKey(repository, key) {
      const added = { ...key, id: state.nextId() };
      repository.keys.push(added);
      await ssh.authorize(key.key, { readOnly: key.readOnly, only: repository.git });
      return added;
    },
    async removeKey(repository, id) {
      const held = repository.keys.find((key) => String(key.id) === id);
      repository.keys = repository.keys.filter((key) => key !== held);
      if (held) await ssh.revoke(held.key);
      return Boolean(held);
    },
  };

  return {
    ...front,
    ...hostAccounts,
    type: flavour.type,
    apiUrl: front.url + flavour.apiRoot,
    token: state.issueToken({ mayWrite: true }),
    readToken: state.issueToken({ mayWrite: false }),
    limitRate(seconds) {
      reset = seconds && Math.ceil(Date.now() / 1000 + seconds);
    },
    async createTeam(name) {
      const team = flavour.type === 'gitlab' ? `${hostAccounts.organisation}/${name}` : name;
      state.teams.push(team);
      return team;
    },
    async createRepository(name, { files } = {}) {
      const repository = await state.createRepository(`${hostAccounts.organisation}/${name}`, 'private');
      if (files) await repository.git.commit(files);
      return viewOf(repository, flavour.protectedBranch);
    },
    async repository(name) {
      const repository = state.repositories.get(name);
      return repository && viewOf(repository, flavour.protectedBranch);
    },
    stop: async () => void (await Promise.all([front.close(), ssh.stop()])),
  };
}

export function dispatch(
  { method, path }: Pick<Call, 'method' | 'path'>,
  routes: Routes,
): Reply | Promise<Reply> | undefined {
  for (const [route, answer] of Object.entries(routes)) {
    const match = new RegExp(`^${route.replaceAll(':', '([^/]+)')}/?$`).exec(`${method} ${path || '/'}`);
    if (match) return answer(...match.slice(1).map(decodeURIComponent));
  }
  return undefined;
}

export function page(url: URL, items: readonly unknown[]): Reply {
  const number = Number(url.searchParams.get('page') ?? 1);
  const size = Math.min(Number(url.searchParams.get('per_page') ?? hostPageSize), hostPageSize);
  const next = new URL(url);
  next.searchParams.set('page', String(number + 1));
  const headers = number * size < items.length ? { link: `<${next}>; rel="next"` } : undefined;
  return json(200, items.slice((number - 1) * size, number * size), headers);
}

/** The key without its comment, if it looks like one. */
export function publicKeyIn(line: unknown): string | undefined {
  return /^(ssh-(rsa|ed25519)|ecdsa-sha2-nistp\d+) AAAA[\w+/=]+/.exec(String(line))?.[0];
}

function grantOf({ tokens }: FakeState, token: string): Grant | undefined {
  const grant = tokens.get(token);
  return Date.now() < (grant?.expiresAt ?? Infinity) ? grant : undefined;
}

async function serveGit(state: FakeState, incoming: IncomingMessage, body: Buffer): Promise<Reply> {
  const [, name = '', rest = ''] =
    /^\/(.+?)(?:\.git)?(\/(?:info\/refs|git-\w+-pack).*)$/.exec(incoming.url ?? '') ?? [];
  const [user, token = ''] = atob(/^Basic (.*)/.exec(incoming.headers.authorization ?? '')?.[1] ?? '').split(':');
  const [repository, grant] = [state.repositories.get(name), grantOf(state, token)];
  const isPush = rest.endsWith('git-receive-pack');
  const isOpen = repository?.visibility === 'public' && !isPush;
  if (!isOpen && (!grant || (grant.gitUser ?? user) !== user)) {
    return { status: 401, headers: { 'www-authenticate': 'Basic realm="host"' }, body: 'Invalid username or token.\n' };
  }
  if (!repository || (grant?.only ?? name) !== name) return { status: 404, body: 'Repository not found.\n' };
  if (isPush && !grant?.mayWrite) return { status: 403, body: 'Write access to repository not granted.\n' };
  incoming.url = `/${basename(repository.git.dir)}${rest}`;
  return askBackend(incoming, body, { root: dirname(repository.git.dir), user: 'host', protocolV2: true });
}
