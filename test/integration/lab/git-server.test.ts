import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import type { GitServerOptions } from '../../lab/git-server.js';
import { eventually, type Lab, startLab } from '../../lab/lab.js';
import { outputOf } from '../../lab/processes.js';
import { startProxy } from '../../lab/proxy.js';
import { gitEnvironment } from '../../lab/repository.js';

let lab: Lab;

beforeAll(async () => {
  lab = await startLab();
});

afterAll(() => lab.stop());

/** A served repository, and a client that has one commit to push to it. */
async function scene(options?: GitServerOptions) {
  const server = await lab.gitServer(options);
  const repository = await server.createRepository('team/fleet', { files: { 'a.txt': 'a' } });
  const dir = join(lab.dir, crypto.randomUUID());
  await writeFile(`${dir}.crt`, server.ca);
  const env = { ...gitEnvironment(), GIT_SSL_CAINFO: `${dir}.crt` };
  await outputOf('git', ['clone', repository.dir, dir], { env });
  const git = (...args: string[]) => outputOf('git', args, { cwd: dir, env });
  await git('-c', 'user.name=Client', '-c', 'user.email=client@example.com', 'commit', '--allow-empty', '-m', 'Pushed');
  const push = (...settings: string[]) =>
    git(...settings.flatMap((setting) => ['-c', setting]), 'push', '--force', repository.url, 'main');
  const subjects = async () => (await repository.log()).map(({ subject }) => subject);
  return { server, repository, push, subjects };
}

test('a push over TLS needs the login that may write', async () => {
  const { server, push, subjects } = await scene({
    tls: true,
    login: { bearerToken: 'writer' },
    readOnlyLogin: { bearerToken: 'reader' },
  });
  await expect(push()).rejects.toThrow('could not read Username');
  await expect(push('http.extraHeader=Authorization: Bearer reader')).rejects.toThrow('403');
  await push('http.extraHeader=Authorization: Bearer writer');
  expect(await subjects()).toEqual(['Pushed', 'Start the repository']);
  expect(server.requests.filter(({ isPush }) => isPush)).toMatchObject([{ status: 200 }]);
});

test.each([
  { fault: 'reset', lands: false },
  { fault: { status: 503 }, lands: false },
  { fault: 'drop-reply', lands: true },
] as const)('with the fault $fault the push fails, and lands: $lands', async ({ fault, lands }) => {
  const { server, push, subjects } = await scene();
  server.intercept(({ isPush }) => (isPush ? fault : undefined));
  await expect(push()).rejects.toThrow('failed');
  expect((await subjects()).includes('Pushed')).toBe(lands);
});

test('a rival commit wins the race, and cannot be forced away', async () => {
  const { server, repository, push, subjects } = await scene();
  const remove = server.intercept(async ({ isPush }) => {
    if (isPush) await repository.commit({ 'b.txt': 'b' }, { message: 'Rival' });
  });
  await expect(push()).rejects.toThrow('cannot lock ref');
  remove();
  await expect(push()).rejects.toThrow('non-fast-forward');
  expect(await subjects()).toEqual(['Rival', 'Start the repository']);
});

test('a hook can refuse a push', async () => {
  const { repository, push } = await scene();
  await repository.setHook('pre-receive', 'echo "The branch is protected." >&2; exit 1');
  await expect(push()).rejects.toThrow('The branch is protected.');
});

test('concurrent commits all land, starting from an empty repository', async () => {
  const repository = await (await lab.gitServer()).createRepository('busy');
  expect([await repository.head(), await repository.files(), await repository.log()]).toEqual([undefined, [], []]);
  const names = ['a', 'b "quoted"', 'c/d', 'é'];
  await Promise.all(names.map((name) => repository.commit({ [name]: name })));
  const stop = repository.keepCommitting(20);
  await eventually(async () => (await repository.log()).length > 6);
  const shas = await stop();
  await repository.growHistory(1000);

  expect(await repository.files()).toEqual(expect.arrayContaining(names));
  expect([await repository.read('c/d'), await repository.read('absent')]).toEqual(['c/d', undefined]);
  expect(await repository.log()).toHaveLength(names.length + shas.length + 1000);
});

test.each([true, false])('the proxy carries and counts a push (TLS: %s)', async (tls) => {
  const { server, push, subjects } = await scene({ tls });
  const proxy = await startProxy();
  onTestFinished(proxy.stop);
  await push(`http.proxy=${proxy.url}`);
  expect(await subjects()).toContain('Pushed');
  expect(proxy.requests[0]).toMatchObject({ method: tls ? 'CONNECT' : 'GET', target: new URL(server.url).host });
});
