import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { type ReleaseSource, Releases } from '../../../src/manifests/releases.js';
import type { FluxstrapError } from '../../../src/support/errors.js';
import { type Operation, runOperation } from '../../../src/support/operation.js';
import { createScratch } from '../../../src/support/scratch.js';
import { pack, smallRelease, startReleaseServer } from '../../support/release-server.js';

export const version = 'v2.7.0';

export const run = <T>(work: (operation: Operation) => Promise<T>, signal?: AbortSignal) =>
  runOperation({ timeout: 60_000, signal }, work);

export const failureOf = (work: Promise<unknown>) =>
  work.then(
    () => Promise.reject(new Error('It should have failed.')),
    (error: FluxstrapError) => error,
  );

/** A server with one small release, whose files hold `content`, and an empty cache. Both end with the test. */
export async function releaseScene(content = 'small', options?: Parameters<typeof startReleaseServer>[0]) {
  const [server, scratch] = [await startReleaseServer(options), createScratch()];
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await server.stop();
    scratch.remove();
  });
  server.publish(version, pack(smallRelease(content)));
  const source = { mirror: server.url, cacheDir: join(scratch.path, 'cache') };
  return {
    server,
    source,
    folder: scratch.path,
    /** What the files hold. Like `latest`, it starts with nothing in memory. */
    load: async (other: ReleaseSource = {}, wanted = version) =>
      (await run((operation) => new Releases().load(wanted, { ...source, ...other }, operation))).files.get(
        'rbac.yaml',
      ),
    latest: (mirror = server.url) => run((operation) => new Releases().latest({ mirror }, operation)),
  };
}
