import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { dirname, join } from 'node:path';
import { describe, expect, it, vi } from 'vitest';
import { embedRelease } from '../../../scripts/embed-release.js';
import { embeddedRelease } from '../../../src/manifests/embedded.js';
import { Releases } from '../../../src/manifests/releases.js';
import { defaultFluxVersion } from '../../../src/spec/flux.js';
import { archivePath, pack, smallRelease } from '../../support/release-server.js';
import { releaseScene, run, version } from './release-scene.js';

describe('load', () => {
  it('takes the embedded release, unless there is a mirror', async () => {
    const { load, server, source } = await releaseScene();
    await embedRelease();
    // Keeps a request on this machine, should one be made.
    vi.stubEnv('HTTPS_PROXY', new URL(server.url).origin);
    const { cacheDir } = source;
    expect(await run((op) => new Releases().load(defaultFluxVersion, { cacheDir }, op))).toBe(await embeddedRelease());
    server.publish(defaultFluxVersion, pack(smallRelease('mirrored')));
    expect(await load({}, defaultFluxVersion)).toBe('mirrored');
  });

  it.each(['latest', '2.7.0', 'v2.7.0/../v2.7.0'])('refuses the version %s', async (wanted) => {
    const { load, server } = await releaseScene();
    await expect(load({}, wanted)).rejects.toMatchObject({ code: 'invalid-input', field: 'version' });
    expect(server.requests).toEqual([]);
  });

  it('shares one download, which outlives the caller that began it', async () => {
    const { server, source } = await releaseScene();
    const [releases, leaving] = [new Releases(), new AbortController()];
    const load = (signal?: AbortSignal) => run((operation) => releases.load(version, source, operation), signal);
    const asked = new Promise<ServerResponse>((reply) => server.faults.push({ reply }));
    const [first, second] = [load(leaving.signal), load()];
    const response = await asked;
    leaving.abort();
    await expect(first).rejects.toMatchObject({ code: 'interrupted' });
    response.end(server.files.get(archivePath(version)));
    expect(await second).toBe(await load());
    expect(server.requests).toHaveLength(2);
  });

  it('remembers neither a failure nor an abandoned download', async () => {
    const { server, source } = await releaseScene();
    const [releases, leaving] = [new Releases(), new AbortController()];
    const load = (signal?: AbortSignal) => run((operation) => releases.load(version, source, operation), signal);
    server.faults.push({ reply: 404 }, { reply: () => leaving.abort() });
    await expect(load()).rejects.toThrow('was not found');
    await expect(load(leaving.signal)).rejects.toMatchObject({ code: 'interrupted' });
    expect(await load()).toMatchObject({ version });
  });

  it('reads a folder as it is now, and checks it too', async () => {
    const { load, latest, server, folder } = await releaseScene();
    for (const [path, content] of server.files) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      writeFileSync(join(folder, path), content);
    }
    expect(await load({ mirror: folder })).toBe('small');
    await expect(load({ mirror: folder }, 'v2.0.99')).rejects.toThrow('was not found');
    await expect(load({ mirror: join(folder, 'absent') })).rejects.toThrow('does not exist');
    writeFileSync(join(folder, archivePath(version)), pack(smallRelease('altered')));
    await expect(load({ mirror: folder })).rejects.toThrow('do not match');

    await expect(latest(folder)).rejects.toThrow('does not tell');
    symlinkSync(`download/${version}`, join(folder, 'latest'));
    expect(await latest(folder)).toBe(version);
  });
});

describe('the cache', () => {
  it('keeps mirrors apart, and needs none of them later', async () => {
    const [one, two] = [await releaseScene('one'), await releaseScene('two')];
    const both = async () => [await one.load(), await one.load({ mirror: two.server.url })];
    expect(await both()).toEqual(['one', 'two']);
    await Promise.all([one.server.stop(), two.server.stop()]);
    expect(await both()).toEqual(['one', 'two']);
  });

  it.each([
    ['emptied', () => ''],
    ['cut', (entry: Buffer) => entry.subarray(0, 100)],
    ['altered', (entry: Buffer) => Buffer.concat([entry.subarray(0, 64), pack(smallRelease('altered'))])],
  ])('replaces an entry that was %s', async (_, damage) => {
    const { load, server, source } = await releaseScene();
    await load();
    const folder = join(source.cacheDir, 'releases');
    const entry = join(folder, readdirSync(folder)[0] as string);
    writeFileSync(entry, damage(readFileSync(entry)));
    expect([await load(), await load()]).toEqual(['small', 'small']);
    expect(server.requests).toHaveLength(4);
  });

  it('only costs a download when it cannot be written', async () => {
    const { load, source } = await releaseScene();
    writeFileSync(source.cacheDir, 'a file');
    expect(await load()).toBe('small');
  });

  it("lies in cacheDir, else FLUXSTRAP_CACHE_DIR, else the user's cache folder", async () => {
    const { load, folder } = await releaseScene();
    vi.stubEnv('HOME', join(folder, 'home'));
    vi.stubEnv('XDG_CACHE_HOME', '');
    vi.stubEnv('FLUXSTRAP_CACHE_DIR', join(folder, 'env'));
    await load();
    expect(readdirSync(folder)).toEqual(['cache']);
    await load({ cacheDir: undefined });
    expect(readdirSync(folder).sort()).toEqual(['cache', 'env']);
    vi.stubEnv('FLUXSTRAP_CACHE_DIR', '');
    await load({ cacheDir: undefined });
    expect(readdirSync(folder).sort()).toEqual(['cache', 'env', 'home']);
  });
});

describe('latest', () => {
  it('is resolved once for an instance', async () => {
    const { latest, server, source } = await releaseScene();
    const releases = new Releases();
    const ask = () => run((operation) => releases.latest(source, operation));
    expect(await Promise.all([ask(), ask()])).toEqual([version, version]);
    server.latest = 'v2.9.0';
    expect(await ask()).toBe(version);
    expect(server.requests).toHaveLength(1);
    expect(await latest()).toBe('v2.9.0');
  });

  it.each([200, 403, 404])("follows the archive's redirect when /latest answers %i", async (reply) => {
    const { latest, server } = await releaseScene();
    server.faults.push({ reply });
    expect(await latest()).toBe(version);
  });

  it('says when a mirror cannot tell, and when it refuses', async () => {
    const { latest, server } = await releaseScene();
    server.latest = undefined;
    server.files.set('/latest/download/manifests.tar.gz', pack(smallRelease()));
    await expect(latest()).rejects.toThrow(`${server.url} does not tell which Flux version is the latest`);
    server.faults.push({ reply: 401, times: 2 });
    await expect(latest()).rejects.toThrow('HTTP 401');
  });
});

describe('the build', () => {
  it('downloads the default release only when there is no flux CLI', async () => {
    const { server, source, folder } = await releaseScene();
    await embedRelease(source, join(folder, 'from-cli.js'));
    expect(server.requests).toEqual([]);

    await server.add('v2.8.8');
    vi.stubEnv('PATH', folder);
    vi.stubEnv('XDG_CACHE_HOME', folder);
    server.faults.push({ reply: 404 });
    const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
    expect(await embedRelease(source, join(folder, 'downloaded.js'))).toBe(false);
    expect(warn).toHaveBeenCalledWith(expect.stringMatching(/embeds no Flux release.*v2.8.8 was not found/s));
    expect(await import(join(folder, 'downloaded.js'))).toMatchObject({ release: undefined });
    warn.mockRestore();

    expect(await embedRelease(source, join(folder, 'downloaded.js'))).toBe(true);
    expect(readFileSync(join(folder, 'downloaded.js'), 'utf8')).toBe(readFileSync(join(folder, 'from-cli.js'), 'utf8'));
  });
});
