import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { type Lab, type LabHost, startLab } from '../../lab/lab.js';
import { outputOf } from '../../lab/processes.js';
import { gitEnvironment } from '../../lab/repository.js';
import { createSshKey, type SshKey } from '../../lab/ssh-keys.js';
import { client, failureOf, inject, mustExist } from './harness.js';

let lab: Lab;
beforeAll(async () => {
  lab = await startLab();
});
afterAll(() => lab.stop());

function lsRemote(url: string, { path }: SshKey) {
  const options = ['IdentitiesOnly=yes', 'BatchMode=yes', 'StrictHostKeyChecking=no', 'UserKnownHostsFile=/dev/null'];
  const GIT_SSH_COMMAND = `ssh -F /dev/null -i '${path}' -o ${options.join(' -o ')}`;
  return outputOf('git', ['ls-remote', url], { env: { ...gitEnvironment(), GIT_SSH_COMMAND } });
}

describe.each(['gitea', 'github', 'gitlab'] as const)('%s', (type) => {
  let server: LabHost;
  beforeAll(async () => {
    server = await lab[type]();
  });
  const files = { 'README.md': 'Hello\n' };
  const writes = () => server.requests.splice(0).filter(({ isWrite }) => isWrite);

  test('a deploy key is added once, grants access, and is removed', async () => {
    const repository = await server.createRepository('keys', { files });
    const use = client(server, repository.name);
    const key = await createSshKey(lab.dir, 'ecdsa');
    const wanted = { title: 'flux-system-main-./clusters/prod', key: key.publicLine, readOnly: true };

    const left = inject(server, 'POST', 'drop-reply');
    const added = await use((host) => host.addDeployKey({ ...wanted, key: `${key.publicLine} a comment\n` }));
    expect(left).toEqual([]);
    expect(added).toMatchObject(wanted);
    expect(await use((host) => host.addDeployKey(wanted))).toEqual(added);
    expect(await repository.deployKeys()).toEqual([wanted]);
    expect(await lsRemote(repository.sshUrl, key)).toContain(await repository.head());

    inject(server, 'DELETE', 'drop-reply');
    await use((host) => host.removeDeployKey(added.id));
    await use((host) => host.removeDeployKey(added.id));
    expect(await repository.deployKeys()).toEqual([]);
    await expect(lsRemote(repository.sshUrl, key)).rejects.toThrow(/Permission denied/);
  });

  test('lists are read to their last page', async () => {
    const use = client(server, (await server.createRepository('pages')).name);
    const added = [];
    for (let index = 0; index < 11; index++) {
      const { publicLine } = await createSshKey(lab.dir);
      added.push(
        await use((host) => host.addDeployKey({ title: `key ${index}`, key: publicLine, readOnly: index > 0 })),
      );
    }
    const listed = await use((host) => host.deployKeys());
    expect(listed.sort((a, b) => Number(a.id) - Number(b.id))).toEqual(added);
    expect(added[0]?.readOnly).toBe(false);
  });

  test('a pull request is opened once, edited only when its text differs, and closed', async () => {
    const repository = await server.createRepository('reviews', { files });
    const use = client(server, repository.name);
    const request = { head: 'flux/a#b', base: 'main', title: `Add ${'é'.repeat(300)}`, body: '/close\r\n"Text"\n' };
    for (const branch of ['other', request.head]) await repository.createBranch(branch, { 'a.txt': branch });
    await use((host) => host.openPullRequest({ ...request, head: 'other', body: '' }));

    inject(server, 'POST', 'drop-reply');
    const url = await use((host) => host.openPullRequest(request));
    writes();
    expect(await use((host) => host.openPullRequest(request))).toBe(url);
    expect(writes()).toEqual([]);
    expect((await repository.pullRequests())[1]?.body).toContain('/close');

    const text = { title: 'Update Flux', body: 'Other text' };
    expect(await use((host) => host.openPullRequest({ ...request, ...text }))).toBe(url);
    expect(await repository.pullRequests()).toMatchObject([{ head: 'other' }, { ...text, url, state: 'open' }]);
    expect(await use((host) => host.closePullRequest(request))).toBe(true);
    expect(await use((host) => host.closePullRequest(request))).toBe(false);

    await repository.merge(1);
    expect(await repository.pullRequests()).toMatchObject([{ state: 'merged' }, { state: 'closed' }]);
    expect(await repository.read('a.txt')).toBe('other');
  });

  test.each([true, false])(
    'a repository is created once, and its visibility changed (personal: %s)',
    async (personal) => {
      const name = personal ? `${server.user}/own` : `${server.organisation}/shared`;
      const use = client(server, name);
      expect(await use((host) => Promise.all([host.repository(), host.user(), host.ownerIsGroup()]))).toEqual([
        undefined,
        server.user,
        !personal,
      ]);
      inject(server, 'POST', 'drop-reply');
      const created = await use((host) => host.createRepository({ personal, visibility: 'private' }));
      const repository = await mustExist(server, name);
      expect(created).toEqual({ visibility: 'private', sshUrl: repository.sshUrl });
      expect(await use((host) => host.createRepository({ personal, visibility: 'public' }))).toEqual(created);
      await use((host) => host.setVisibility('public'));
      expect(await repository.visibility()).toBe('public');
    },
  );

  test('a team is given access, and then another role', async () => {
    const [repository, team] = [await server.createRepository('teams'), await server.createTeam('admins')];
    const use = client(server, repository.name);
    const facts = await use((host) => Promise.all([host.hasTeam(team), host.hasTeam('none'), host.teamRole(team)]));
    expect(facts).toEqual([true, false, undefined]);
    for (const role of ['maintain', 'push'] as const) {
      inject(server, type === 'gitlab' ? 'POST' : 'PUT', 'drop-reply');
      await use((host) => host.grantTeam(team, role));
      expect(await use((host) => host.teamRole(team))).toBe(type === 'gitea' ? 'own' : role);
    }
    expect(Object.keys(await repository.teams())).toEqual([team]);
  });

  test('a protected branch refuses a push that another branch takes', async () => {
    const repository = await server.createRepository('guarded', { files });
    await repository.protectBranch();
    const dir = await mkdtemp(join(lab.dir, 'clone-'));
    await writeFile(`${dir}.pem`, server.ca);
    const env = { ...gitEnvironment(), GIT_SSL_CAINFO: `${dir}.pem` };
    const git = (...args: string[]) => outputOf('git', args, { cwd: dir, env });
    await git('clone', repository.url.replace('//', `//git:${server.token}@`), '.');
    await git('-c', 'user.name=A', '-c', 'user.email=a@example.com', 'commit', '--allow-empty', '-m', 'Change');
    await expect(git('push')).rejects.toThrow(/protected branch/i);
    await git('push', 'origin', 'HEAD:side');
    const request = { head: 'side', base: 'main', title: 'Change', body: '' };
    await client(server, repository.name)((host) => host.openPullRequest(request));
    await repository.merge(1);
    expect(await repository.log()).toHaveLength(3);
  });

  test("a refusal names the host, the action, the server's words and the scope", async () => {
    const { name } = await server.createRepository('refusals');
    const key = { title: 'key', key: (await createSshKey(lab.dir)).publicLine, readOnly: true };
    const [words, scope] = {
      github: ['Resource not accessible', 'Administration: write'],
      gitlab: ['higher privileges', 'api scope'],
      gitea: ['required scope', 'write:repository'],
    }[type];
    const weak = await failureOf(client(server, name, { token: server.readToken })((host) => host.addDeployKey(key)));
    expect(weak).toMatchObject({ code: 'host-login', field: 'git.host.token' });
    expect(weak.summary).toMatch(/^Cannot add a deploy key to platform\/refusals on Git\w+ at 127\.0\.0\.1:\d+$/);
    expect(weak.detail).toContain(words);
    expect(weak.remedy).toContain(scope);

    const wrong = await failureOf(client(server, name, { token: 'wrong-token' })((host) => host.repository()));
    expect(wrong.code).toBe('host-login');
    expect(wrong.message).not.toContain('wrong-token');
    const invalid = await failureOf(client(server, name)((host) => host.addDeployKey({ ...key, key: 'ssh-rsa x' })));
    expect(invalid.detail).toMatch(/invalid/i);
    const hidden = await failureOf(client(server, 'platform/unseen')((host) => host.removeDeployKey('1')));
    expect(hidden.message).toMatch(/HTTP 404.*git\.host\.token/s);
  });
});
