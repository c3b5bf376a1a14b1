import { execFile } from 'node:child_process';
import { existsSync, readdirSync, writeFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { inspect, promisify } from 'node:util';
import { expect, it, onTestFinished, vi } from 'vitest';
import { createAuthority } from '../../lab/certificates.js';
import { archivePath, checksumOf, checksumsPath, pack, smallRelease } from '../../support/release-server.js';
import { failureOf, releaseScene, version } from './release-scene.js';

const [archive, checksums] = [archivePath(version), checksumsPath(version)];
const redirectTo = (location: string) => (response: ServerResponse) => void response.writeHead(302, { location }).end();

async function loadInProcess(source: object, env = {}) {
  const script = `
    import { Releases } from './src/manifests/releases.js';
    const operation = { signal: AbortSignal.timeout(60_000), report() {} };
    const loading = new Releases().load('${version}', ${JSON.stringify(source)}, operation);
    console.log(await loading.then(({ files }) => files.get('rbac.yaml'), (error) => error.message));`;
  const args = ['--import=tsx', '--input-type=module', `--eval=${script}`];
  return (await promisify(execFile)(process.execPath, args, { env: { ...process.env, ...env } })).stdout.trim();
}

it('says that a version is missing, and where else to get one', async () => {
  const { load, server } = await releaseScene();
  const error = await failureOf(load({}, 'v2.0.99'));
  expect(error.summary).toBe(`Flux v2.0.99 was not found at ${server.url}`);
  expect(error.remedy).toMatch(/`releaseMirror`.*`embeddedManifests`/);
  expect(server.requests).toHaveLength(1);
});

it.each([
  ['another archive', archive, pack(smallRelease('altered'))],
  ['a list without the archive', checksums, '<html>Log in</html>'],
])('refuses %s, and caches nothing', async (_, path, content) => {
  const { load, server, source } = await releaseScene();
  server.files.set(path, content);
  await expect(load()).rejects.toThrow('do not match flux_2.7.0_checksums.txt');
  expect(existsSync(source.cacheDir)).toBe(false);
});

it('caches nothing that is not a release', async () => {
  const { load, server, source } = await releaseScene();
  server.publish(version, pack([{ path: 'other.yaml', content: 'a: 1' }]));
  await expect(load()).rejects.toThrow('lacks rbac.yaml');
  expect(existsSync(source.cacheDir)).toBe(false);
});

it('reads checksums as other tools write them', async () => {
  const { load, server } = await releaseScene();
  const checksum = checksumOf(server.files.get(archive) as Buffer).toUpperCase();
  server.files.set(checksums, `\uFEFF${checksum} *manifests.tar.gz\r\n`);
  expect(await load()).toBe('small');
});

it('goes without checksums only after a 404', async () => {
  const { load, server } = await releaseScene();
  server.files.delete(checksums);
  server.faults.push({ path: checksums, reply: 403 });
  await expect(load()).rejects.toThrow('HTTP 403');
  expect(await load()).toBe('small');
});

it('takes an archive that the server calls gzip-encoded', async () => {
  const { load, server } = await releaseScene();
  const headers = { 'content-encoding': 'gzip' };
  server.faults.push({ reply: (response) => void response.writeHead(200, headers).end(server.files.get(archive)) });
  expect(await load()).toBe('small');
});

it.each([429, 503, 'reset', 'cut'] as const)('tries again after %s', async (reply) => {
  const { load, server } = await releaseScene();
  server.faults.push({ path: archive, reply }, { path: checksums, reply });
  expect(await load()).toBe('small');
  expect(server.requests.map(({ path }) => path)).toEqual([archive, archive, checksums, checksums]);
});

it('gives up on a server that never answers', async () => {
  const { load, server } = await releaseScene();
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
  server.faults.push({ times: 2, reply: () => void vi.advanceTimersByTime(15_000) });
  await expect(load()).rejects.toThrow('Nothing was received for 15s');
});

it('does not keep trying a wrong address', async () => {
  const { load, server } = await releaseScene();
  await expect(load({ mirror: server.url.replace('http:', 'https:') })).rejects.toThrow('Check the address');
  await server.stop();
  await expect(load()).rejects.toThrow('ECONNREFUSED');
});

it('bounds size and redirects', async () => {
  const { load, server } = await releaseScene();
  server.files.set(archive, Buffer.alloc(8 * 2 ** 20 + 1));
  await expect(load()).rejects.toThrow('larger than 8 MiB');
  server.faults.push({ reply: redirectTo('file:///manifests.tar.gz') });
  await expect(load()).rejects.toThrow('no http(s) address');
  server.faults.push({ reply: redirectTo('again'), times: 11 });
  await expect(load()).rejects.toThrow('more than 10 times');
});

it("sends a mirror's login to its origin only, and never shows it", async () => {
  const [{ load, server }, storage] = [await releaseScene(), await releaseScene()];
  const mirror = `${server.url.replace('//', '//me:s3cret%40%2F@')}/`;
  server.faults.push({ reply: 401 });
  const error = await failureOf(load({ mirror }));
  expect(error.message).toContain('HTTP 401');
  expect(inspect(error)).not.toContain('s3cret');

  server.faults.push({ reply: redirectTo(storage.server.url + archive) });
  expect(await load({ mirror })).toBe('small');
  expect(server.requests.map(({ authorization }) => authorization)).toEqual(
    Array(3).fill(`Basic ${btoa('me:s3cret@/')}`),
  );
  expect(storage.server.requests).toEqual([{ path: archive, authorization: undefined }]);
});

it.each([
  'ftp://me:s3cret@127.0.0.1',
  'http://me:s3cret/@127.0.0.1',
  'http://127.0.0.1:1/s3cret@a',
  'me:s3cret@127.0.0.1/a',
])('refuses the mirror %s without showing its password', async (mirror) => {
  const error = await failureOf((await releaseScene()).load({ mirror }));
  expect(error).toMatchObject({ code: 'invalid-input', field: 'releaseMirror' });
  expect(inspect(error)).not.toContain('s3cret');
});

it('goes through the proxy that the environment names', async () => {
  const [{ load, server }, proxy] = [await releaseScene(), await releaseScene()];
  // The usual ways to write the loopback address are exempt from proxies.
  const mirror = new URL(server.url.replace('127.0.0.1', '[::ffff:127.0.0.1]'));
  proxy.server.files.set(mirror.origin + archive, pack(smallRelease('proxied')));
  vi.stubEnv('HTTP_PROXY', new URL(proxy.server.url).origin);
  vi.stubEnv('NO_PROXY', 'none');
  expect(await load({ mirror: mirror.href })).toBe('proxied');
  expect(server.requests).toEqual([]);
});

it('checks certificates, and follows no redirect from https to http', async () => {
  const authority = createAuthority();
  const { load, server, source, folder } = await releaseScene('small', { tls: authority.serverCertificate() });
  await expect(load()).rejects.toThrow('NODE_EXTRA_CA_CERTS');

  const plain = await releaseScene();
  const env = { NODE_EXTRA_CA_CERTS: join(folder, 'ca.pem') };
  writeFileSync(env.NODE_EXTRA_CA_CERTS, authority.ca);
  server.faults.push({ reply: redirectTo(plain.server.url + archive) });
  expect(await loadInProcess(source, env)).toContain('which is not encrypted');
  expect(plain.server.requests).toEqual([]);
  expect(await loadInProcess(source, env)).toBe('small');
});

it('lets several processes fill one cache at once', async () => {
  const { load, server, source } = await releaseScene();
  const held: ServerResponse[] = [];
  const answerTogether = (response: ServerResponse) => {
    if (held.push(response) === 3) for (const each of held) each.end(server.files.get(checksums));
  };
  server.faults.push({ path: checksums, times: 3, reply: answerTogether });
  expect(await Promise.all([1, 2, 3].map(() => loadInProcess(source)))).toEqual(['small', 'small', 'small']);
  expect(readdirSync(join(source.cacheDir, 'releases'))).toHaveLength(1);
  await server.stop();
  expect(await load()).toBe('small');
});
