import { appendFile, mkdir, mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { FluxstrapError } from '../support/errors.js';
import { type Operation, untilAborted } from '../support/operation.js';
import { createScratch, explainFullDisk } from '../support/scratch.js';
import { Batcher } from './batcher.js';
import { type Command, GitClient } from './git-client.js';
import { type CatFile, FetchedObjects, readObjects } from './objects/fetched-objects.js';
import { NewObjects } from './objects/new-objects.js';
import type { GitObject } from './objects/object.js';
import { pushThroughHelper } from './remote-helper.js';
import type { GitConfig } from './transport.js';
import type { Remote } from './types.js';

export type Depth = 1 | 2;

export interface FetchOptions {
  readonly blobs: boolean;
  /** A commit fetched earlier in the same way, whose objects need not be sent again. */
  readonly have?: string | undefined;
  /** 1 for the commit alone, 2 for its parents too. */
  readonly depth: Depth;
}

export interface PushContent {
  readonly bases: readonly string[];
  /** Writes commits on top of `bases` and gives the last one, or undefined to push nothing. */
  build(objects: NewObjects): Promise<string | undefined>;
}

/** A Git directory that lasts for one fetch, push or read. */
interface GitDir {
  readonly path: string;
  /** Aborts with the operation, or when the repository is closed. */
  readonly signal: AbortSignal;
  run(command: Omit<Command, 'gitDir'>): Promise<string>;
  readonly catFile: CatFile;
}

const fetchArgs = ['fetch', '--quiet', '--no-tags', '--no-auto-gc', '--no-recurse-submodules', '--stdin', 'origin'];
// Keeping the pack is quicker than writing a file for each object.
const fetchConfig: GitConfig = { 'fetch.unpacklimit': '1', 'core.fsync': 'none' };
const withoutBlobs: GitConfig = { 'remote.origin.promisor': 'true', 'remote.origin.partialclonefilter': 'blob:none' };

/**
 * Single attempts to fetch from and push to one remote. The system's git does all network work. A fetch brings one
 * commit and its trees, without history or blobs, so its cost does not grow with the history. Trees and commits are
 * built in this process, so no setting of the user's can change them.
 *
 * Only the fetched objects are kept between commands. Each command gets a Git directory of its own, so commands can
 * overlap, a killed one leaves no lock, and a push never knows of a remote from which it could fetch the missing blobs.
 */
export class Repository {
  readonly objects: FetchedObjects;
  readonly #remote: Remote;
  readonly #scratch = createScratch();
  readonly #running = new Set<Promise<unknown>>();
  readonly #closing = new AbortController();
  /** The clusters of a fleet read their files at the same time, and share one process for that. */
  readonly #reads = new Batcher<readonly string[], ReadonlyMap<string, GitObject>>((ids, operation) =>
    this.#inGitDir(operation, ({ catFile }) => readObjects(catFile, ids.flat())),
  );
  #client: Promise<GitClient> | undefined;

  constructor(remote: Remote) {
    this.#remote = remote;
    this.objects = new FetchedObjects(join(this.#scratch.path, 'objects'));
  }

  /** Fetches a ref or commit with no history beyond `depth`, and returns its id. */
  fetch(ref: string, { blobs, have, depth }: FetchOptions, operation: Operation): Promise<string> {
    return this.#inGitDir(operation, async (git) => {
      // The server is told that we have this commit, and none of its history.
      if (have) for (const name of ['shallow', 'refs/known']) await writeFile(join(git.path, name), `${have}\n`);
      await this.#download(git, [ref], `--depth=${depth}`, blobs);
      return (await readFile(join(git.path, 'FETCH_HEAD'), 'utf8')).split('\t')[0] ?? '';
    });
  }

  fetchBlobs(ids: readonly string[], operation: Operation): Promise<void> {
    return this.#inGitDir(operation, (git) => this.#download(git, ids, '--no-write-fetch-head', false));
  }

  /** Reads fetched blobs from the disk. The result may also hold those of other callers. */
  async readBlobs(ids: readonly string[], operation: Operation): Promise<ReadonlyMap<string, GitObject>> {
    return ids.length > 0 ? this.#reads.join(ids, operation) : new Map();
  }

  /** The short names of the remote's branches or tags. */
  async listRefs(kind: 'heads' | 'tags', operation: Operation): Promise<string[]> {
    const args = ['ls-remote', '--refs', `--${kind}`, 'origin'];
    const listing = await this.#inGitDir(operation, (git) => git.run({ args, access: 'read' }));
    return listing.split('\n').flatMap((line) => line.split(`\trefs/${kind}/`)[1] ?? []);
  }

  push(content: PushContent, operation: Operation, branch: string = this.#remote.branch): Promise<void> {
    return this.#inGitDir(operation, async (git) => {
      const head = await this.#writeCommits(git.path, content);
      if (!head) return;
      // A thin pack would be made of deltas against blobs that we have not fetched.
      const args = ['push', '--porcelain', '--no-thin', 'origin', `${head}:refs/heads/${branch}`];
      await git.run({ args, access: 'write' });
    });
  }

  /** Like `push`, but over HTTP(S) it connects and reads the server's refs while `coming` is still pending. */
  async pushEarly(coming: Promise<PushContent>, operation: Operation): Promise<void> {
    if (this.#remote.login.kind === 'ssh') return this.push(await untilAborted(coming, operation.signal), operation);
    return this.#inGitDir(operation, async (git) => {
      const update = untilAborted(coming, git.signal).then(async (content) => ({
        base: content.bases[0],
        head: await this.#writeCommits(git.path, content),
      }));
      const pushed = pushThroughHelper(git.run, `refs/heads/${this.#remote.branch}`, update);
      // Both use the Git directory, so both must end before it is removed.
      await Promise.allSettled([update, pushed]);
      if ((await update).head) await pushed;
    });
  }

  /** Tests write access with a dry-run push. The Git directory has no branches, so nothing could be sent anyway. */
  async probeWrite(operation: Operation): Promise<void> {
    const args = ['push', '--dry-run', '--porcelain', 'origin', 'refs/heads/*:refs/heads/*'];
    await this.#inGitDir(operation, (git) => git.run({ args, access: 'write' }));
  }

  async close(): Promise<void> {
    this.#closing.abort(
      new FluxstrapError('interrupted', { summary: 'Git work was stopped because the run is ending' }),
    );
    await Promise.allSettled([this.#client, ...this.#running]);
    this.#scratch.remove();
  }

  async #writeCommits(gitDir: string, { bases, build }: PushContent): Promise<string | undefined> {
    const objects = new NewObjects(join(gitDir, 'objects'), this.objects);
    const head = await build(objects);
    await Promise.all([
      writeFile(join(gitDir, 'objects', 'info', 'alternates'), `${this.objects.path}\n`),
      bases.length > 0 && writeFile(join(gitDir, 'shallow'), `${bases.join('\n')}\n`),
      // Git's sparse walk compares path by path, so it would try to send a moved folder's blobs, which we never fetched.
      appendFile(join(gitDir, 'config'), `[pack]\n\tusesparse = ${!objects.hasMovedFolder}\n`),
    ]);
    return head;
  }

  async #download(git: GitDir, wants: readonly string[], option: string, blobs: boolean): Promise<void> {
    await git.run({
      args: [...fetchArgs, option, ...(blobs ? [] : ['--filter=blob:none'])],
      access: 'read',
      config: { ...fetchConfig, ...(!blobs && withoutBlobs) },
      env: { GIT_OBJECT_DIRECTORY: this.objects.path },
      input: `${wants.join('\n')}\n`,
    });
    await this.objects.loadNew(git.catFile);
  }

  async #inGitDir<T>({ signal: given, report }: Operation, work: (git: GitDir) => Promise<T>): Promise<T> {
    const signal = AbortSignal.any([this.#closing.signal, given]);
    signal.throwIfAborted();
    const env = { GIT_OBJECT_DIRECTORY: this.objects.path };
    const running = untilAborted(this.#openClient(), signal).then(async (client) => {
      const gitDir = await mkdtemp(join(this.#scratch.path, 'git-'));
      try {
        await initGitDir(gitDir);
        return await work({
          path: gitDir,
          signal,
          run: (command) => client.run({ ...command, gitDir }, { signal, report }),
          catFile: (args, input = '') => client.runLocally({ args: ['cat-file', ...args], gitDir, env, input }, signal),
        });
      } finally {
        await rm(gitDir, { recursive: true, force: true, maxRetries: 3 });
      }
    });
    this.#running.add(running);
    try {
      return await running;
    } catch (error) {
      throw explainFullDisk(error);
    } finally {
      this.#running.delete(running);
    }
  }

  #openClient(): Promise<GitClient> {
    this.#client ??= GitClient.open(this.#remote, this.#scratch.path, this.#closing.signal).catch((error: unknown) => {
      this.#client = undefined;
      throw error;
    });
    return this.#client;
  }
}

/** A minimal `git init --bare`, without templates and without starting a process. */
async function initGitDir(gitDir: string): Promise<void> {
  await Promise.all([
    mkdir(join(gitDir, 'refs')),
    mkdir(join(gitDir, 'objects', 'info'), { recursive: true }),
    writeFile(join(gitDir, 'HEAD'), 'ref: refs/heads/unused\n'),
    writeFile(join(gitDir, 'config'), '[core]\n\trepositoryformatversion = 1\n\tbare = true\n'),
  ]);
}
