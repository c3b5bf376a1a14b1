import { join } from 'node:path';
import { eventually } from './eventually.js';
import { type GiteaServer, startGiteaServer } from './gitea-server.js';
import { type HostedRepository, hostAccounts, type LabHost } from './host.js';
import { openRepository } from './repository.js';

export interface Gitea extends LabHost, Pick<GiteaServer, 'call'> {
  /** Another user, with no rights in the organisation. Gives a token. */
  createUser(name: string): Promise<string>;
}

/** A real Gitea on loopback, with its built-in SSH server. */
export async function startGitea(): Promise<Gitea> {
  const server = await startGiteaServer();
  const { call, front, stop } = server;
  const { user, organisation } = hostAccounts;
  const createToken = async (owner: string, scope: string): Promise<string> =>
    (await call('POST', `/users/${owner}/tokens`, { name: scope, scopes: [scope] })).sha1;
  await call('POST', '/orgs', { username: organisation });

  return {
    ...front,
    ...hostAccounts,
    type: 'gitea',
    apiUrl: `${front.url}/api/v1`,
    token: await createToken(user, 'all'),
    readToken: await createToken(user, 'read:repository'),
    call,
    stop,
    async createUser(username) {
      const account = { username, email: `${username}@example.com`, password: crypto.randomUUID() };
      await call('POST', '/admin/users', { ...account, must_change_password: false });
      return createToken(username, 'all');
    },
    async createTeam(name) {
      await call('POST', `/orgs/${organisation}/teams`, { name, permission: 'write', units: ['repo.code'] });
      return name;
    },
    async createRepository(name, { files } = {}) {
      const repository = hosted(server, await call('POST', `/orgs/${organisation}/repos`, { name, private: true }));
      if (files) await repository.commit(files);
      return repository;
    },
    async repository(name) {
      const found = await call('GET', `/repos/${name}`);
      return found && hosted(server, found);
    },
  };
}

function hosted(
  { call, repositories }: GiteaServer,
  { full_name: name, clone_url: url, ssh_url: sshUrl }: Record<'full_name' | 'clone_url' | 'ssh_url', string>,
): HostedRepository {
  // Only Gitea writes to its files, since they may belong to another user.
  const { head, read, files, log } = openRepository(join(repositories, `${name.toLowerCase()}.git`), url);
  const path = `/repos/${name}`;
  const all = async (list: string, page = 1): ReturnType<typeof call> => {
    const items = await call('GET', `${path}/${list}&page=${page}`);
    return items.length === 0 ? [] : [...items, ...(await all(list, page + 1))];
  };
  const write = async (changes: Readonly<Record<string, string>>, branches: object): Promise<string> => {
    const uploads = Object.entries(changes).map(([file, text]) => ({
      operation: 'upload',
      path: file,
      content: Buffer.from(text).toString('base64'),
    }));
    const change = { message: 'Change some files', files: uploads, ...branches };
    return (await call('POST', `${path}/contents`, change)).commit.sha;
  };

  return {
    name,
    url,
    sshUrl,
    head,
    read,
    files,
    log,
    commit: (changes) => write(changes, { branch: 'main' }),
    createBranch: async (branch, changes) => void (await write(changes, { branch: 'main', new_branch: branch })),
    visibility: async () => ((await call('GET', path)).private ? 'private' : 'public'),
    async teams() {
      const teams: { name: string; permission: string }[] = await call('GET', `${path}/teams`);
      return Object.fromEntries(
        teams.flatMap((team) => (team.name === 'Owners' ? [] : [[team.name, team.permission]])),
      );
    },
    async deployKeys() {
      const keys: { title: string; key: string; read_only: boolean }[] = await all('keys?limit=50');
      return keys.map(({ title, key, read_only }) => ({
        title,
        key: key.split(' ', 2).join(' '),
        readOnly: read_only,
      }));
    },
    async pullRequests() {
      const found = [];
      for (const { number, head, base, title, body, state, merged, html_url } of await all('pulls?state=all')) {
        const branches = { head: head.label, base: base.label };
        found.push({ number, ...branches, title, body, state: merged ? 'merged' : state, url: html_url });
      }
      return found.sort((a, b) => a.number - b.number);
    },
    async protectBranch(branch = 'main') {
      await call('POST', `${path}/branch_protections`, { rule_name: branch, enable_push: false });
    },
    // Gitea checks in the background whether a pull request can be merged, and refuses until it knows.
    merge: (number) =>
      eventually(async () => void (await call('POST', `${path}/pulls/${number}/merge`, { Do: 'merge' }))),
  };
}
