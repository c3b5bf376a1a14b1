import { setMaxListeners } from 'node:events';
import { afterAll, afterEach, beforeAll, onTestFinished, vi } from 'vitest';
import { GitRemotes } from '../../../src/git/remotes.js';
import type { Remote, RetryPolicy, Snapshot } from '../../../src/git/types.js';
import { FluxstrapError } from '../../../src/support/errors.js';
import type { Operation, ProgressEvent } from '../../../src/support/operation.js';
import { type Fault, type GitRequest, type GitServerOptions, startGitServer } from '../../lab/git-server.js';
import type { FileChanges } from '../../lab/repository.js';

export const author = { name: 'Flux', email: '' };

/** One server for a file or a `describe`. The result sets up a repository and a client for one test. */
export function useGitServer(options: GitServerOptions = {}) {
  let server: Awaited<ReturnType<typeof startGitServer>>;
  let count = 0;
  beforeAll(async () => {
    server = await startGitServer(options);
  });
  afterAll(() => server.stop());
  afterEach(() => void vi.unstubAllEnvs());

  return async (files: FileChanges | null = { 'README.md': 'hello\n' }) => {
    const repository = await server.createRepository(`repository-${count++}`, files ? { files } : {});
    const remotes = new GitRemotes();
    onTestFinished(() => remotes.close());
    const connect = (remote: Partial<Remote> = {}, retry: RetryPolicy = { maxBackoff: 50 }) =>
      remotes.branch({ url: repository.url, branch: 'main', login: { kind: 'none' }, ...remote }, retry);
    /** Acts on the first `times` requests that match. */
    const when = (
      matches: (request: GitRequest) => boolean,
      act: Fault | (() => Promise<Fault | undefined>),
      times = 1,
    ) => {
      let left = times;
      const remove = server.intercept((request) => {
        if (!matches(request) || left-- <= 0) return undefined;
        return typeof act === 'function' ? act() : act;
      });
      onTestFinished(remove);
    };
    const rival = (changes: FileChanges) => async () => void (await repository.commit(changes));
    const pushes = () => server.requests.filter(isPush).length;
    server.requests.length = 0;
    return { server, repository, remotes, connect, branch: connect(), when, rival, pushes, operation: control() };
  };
}

export const isPush = (request: GitRequest) => request.isPush;
export const always = () => true;

/** An operation that the test ends by hand. */
export function control() {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  const events: ProgressEvent[] = [];
  const operation: Operation = { signal: controller.signal, report: (event) => void events.push(event) };
  const expire = () => controller.abort(new FluxstrapError('timeout', { summary: 'Timed out' }));
  return { ...operation, events, expire };
}

/** A change that writes `files`, after an optional look at the branch, and counts how often it was prepared. */
export function write(files: Record<string, string | null>, look?: (snapshot: Snapshot) => Promise<unknown>) {
  const change = {
    author,
    prepared: 0,
    async prepare(snapshot: Snapshot) {
      change.prepared++;
      const saw = await look?.(snapshot);
      return { files: new Map(Object.entries(files)), message: `Write ${Object.keys(files)[0]}`, saw };
    },
  };
  return change;
}

export async function failureOf(work: Promise<unknown>): Promise<FluxstrapError> {
  const result = await work.catch((error) => error);
  if (result instanceof FluxstrapError) return result;
  throw new Error('Expected a FluxstrapError', { cause: result });
}
