import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { createScratch } from '../../../src/support/scratch.js';
import { createAuthority } from '../../lab/certificates.js';
import { startGitServer } from '../../lab/git-server.js';
import { reservePort } from '../../lab/ports.js';
import { startProxy } from '../../lab/proxy.js';
import { always, failureOf, useGitServer, write } from './fixture.js';

async function userFile(name: string, content: string) {
  const scratch = createScratch();
  onTestFinished(scratch.remove);
  await writeFile(join(scratch.path, name), content, { mode: 0o755 });
  return join(scratch.path, name);
}

describe('logins', () => {
  const login = { kind: 'basic', username: 'deploy', password: 'pä ss:"$word' } as const;
  const reader = { kind: 'bearer', token: 'read-only-token' } as const;
  const setUp = useGitServer({ login, readOnlyLogin: { bearerToken: reader.token } });

  test('go with the first request, and into no report', async () => {
    const { connect, server, operation } = await setUp();
    await connect({ login }).publish(write({ a: '' }), operation);
    expect(server.requests.map(({ status }) => status)).toEqual([200, 200, 200, 200, 200]);
    expect(JSON.stringify(operation.events)).not.toMatch(/\$word|Basic/);
  });

  test('a wrong one says what was tried, what was answered and what to check', async () => {
    const { connect, repository, server, when, operation } = await setUp();
    const headers = { 'WWW-Authenticate': 'Basic realm="lab"' };
    when(always, { status: 401, headers, body: 'The token wrong-secret has expired.' }, Infinity);
    const error = await failureOf(connect({ login: { ...login, password: 'wrong-secret' } }).snapshot(operation));
    expect(error).toMatchObject({ code: 'git-login', summary: `${repository.url} denied read access` });
    expect(error.detail).toMatch(/a user name with a password.*HTTP 401 Unauthorized.*The token \*\*\* has expired/s);
    expect(error.remedy).toContain('`git.http.password`');
    expect(server.requests).toHaveLength(2);
  });

  test('none asks nobody', async () => {
    const { branch, operation } = await setUp();
    const askpass = await userFile(
      'askpass',
      `#!/bin/sh\ncase $1 in U*) echo deploy;; *) echo '${login.password}';; esac`,
    );
    for (const name of ['GIT_ASKPASS', 'SSH_ASKPASS']) vi.stubEnv(name, askpass);
    await expect(branch.snapshot(operation)).rejects.toThrow(/Tried no credentials.*HTTP 401/s);
  });

  test('one that may only read is told so, and is enough when nothing changes', async () => {
    const { connect, operation } = await setUp({ a: '1' });
    const branch = connect({ login: reader });
    expect((await branch.publish(write({ a: '1' }), operation)).pushed).toBe(false);
    const error = await failureOf(branch.publish(write({ a: '2' }), operation));
    expect(error.code).toBe('git-login');
    expect(error.message).toMatch(/denied write access.*a bearer token.*HTTP 403.*This login may only read/s);
  });

  test('follow a redirect on the same server, and never to another', async () => {
    const { connect, repository, server, when, operation } = await setUp();
    const other = await startGitServer();
    onTestFinished(() => other.stop());
    const redirect = (from: string, to: string) =>
      when(({ path }) => path.startsWith(from), {
        status: 301,
        headers: { Location: `${to}/info/refs?service=git-upload-pack` },
      });
    redirect('/renamed', repository.url);
    await connect({ url: `${server.url}/renamed`, login }).publish(write({ a: '' }), operation);
    expect(await repository.files()).toContain('a');
    redirect('/moved', `${other.url}/new.git`);
    const error = await failureOf(connect({ url: `${server.url}/moved`, login }).snapshot(operation));
    expect(error.detail).toContain(`It redirects to ${other.url}/new.git`);
    expect(other.requests).toEqual([]);
  });
});

describe('over TLS', () => {
  const setUp = useGitServer({ tls: true });

  test('a wrong address fails with its cause, without a deadline', async () => {
    const { branch, connect, server, operation } = await setUp();
    await expect(branch.snapshot(operation)).rejects.toThrow(/certificate.*`git.http.certificateAuthority`/s);
    const absent = connect({ url: `${server.url}/absent.git`, certificateAuthority: server.ca });
    await expect(absent.snapshot(operation)).rejects.toThrow(/No repository was found.*HTTP 404/s);
    const port = await reservePort();
    onTestFinished(port.release);
    const closed = connect({ url: `https://127.0.0.1:${port.number}/a.git` });
    await expect(closed.snapshot(operation)).rejects.toThrow(/Failed to connect.*Check `git.url`/s);
  });

  test("our authority and the user's are both trusted", async () => {
    const { connect, server, repository, operation } = await setUp();
    const commit = await repository.head();
    const unrelated = createAuthority().ca;
    vi.stubEnv('GIT_SSL_CAINFO', await userFile('ca.pem', unrelated));
    expect(await connect({ certificateAuthority: server.ca }).snapshot(operation)).toMatchObject({ commit });
    vi.stubEnv('GIT_SSL_CAINFO', undefined);
    const config = `[http "${server.url}"]\nsslCAInfo = ${await userFile('ca.pem', server.ca)}`;
    vi.stubEnv('GIT_CONFIG_GLOBAL', await userFile('config', config));
    expect(await connect({ certificateAuthority: unrelated }).snapshot(operation)).toMatchObject({ commit });
    expect(await connect().snapshot(operation)).toMatchObject({ commit });
  });

  test.each(['environment', 'configuration'])("the proxy in the user's %s is used", async (place) => {
    const { connect, server, operation } = await setUp();
    const proxy = await startProxy();
    onTestFinished(() => proxy.stop());
    for (const name of ['no_proxy', 'NO_PROXY', 'https_proxy', 'HTTPS_PROXY']) vi.stubEnv(name, undefined);
    if (place === 'environment') vi.stubEnv('HTTPS_PROXY', proxy.url);
    else vi.stubEnv('GIT_CONFIG_GLOBAL', await userFile('config', `[http]\nproxy = ${proxy.url}`));
    await connect({ certificateAuthority: server.ca }).publish(write({ a: '' }), operation);
    expect(proxy.requests.map(({ method }) => method)).toEqual(['CONNECT', 'CONNECT']);
  });

  test("the user's other settings change nothing", async () => {
    const { connect, server, repository, operation } = await setUp({ '.gitattributes': '* text' });
    const home = join(await userFile('pre-push', '#!/bin/sh\nexit 1'), '..');
    await mkdir(join(home, 'elsewhere'));
    await writeFile(
      join(home, '.gitconfig'),
      `[core]\nhooksPath = ${home}\nautocrlf = true\n[commit]\ngpgSign = true\n[push]\ngpgSign = true\npushOption = x
      [url "${server.url}/absent"]\ninsteadOf = ${server.url}\n[remote "origin"]\nmirror = true`,
    );
    vi.stubEnv('HOME', home);
    vi.stubEnv('GIT_CONFIG_PARAMETERS', "'push.gpgsign=true'");
    vi.stubEnv('GIT_AUTHOR_NAME', 'Somebody Else');
    for (const name of ['GIT_DIR', 'GIT_COMMON_DIR', 'GIT_OBJECT_DIRECTORY']) vi.stubEnv(name, join(home, 'elsewhere'));
    await connect({ certificateAuthority: server.ca }).publish(write({ a: 'x\r\n' }), operation);
    expect([await repository.read('a'), (await repository.log())[0]?.author]).toEqual(['x\r\n', 'Flux <>']);
  });
});
