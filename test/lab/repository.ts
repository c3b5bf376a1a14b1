import { existsSync } from 'node:fs';
import { appendFile, mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { withoutSystemAuthorities } from './certificates.js';
import { outputOf } from './processes.js';

/** New contents by path. `null` deletes a file or a folder. */
export type FileChanges = Readonly<
  Record<string, string | Uint8Array | { readonly symlinkTo: string } | { readonly submoduleAt: string } | null>
>;

export interface RepositoryOptions {
  /** The first commit. Without it the repository is empty. */
  readonly files?: FileChanges;
  /** The default branch, `main` unless given. */
  readonly branch?: string;
}

export interface LoggedCommit {
  readonly sha: string;
  readonly subject: string;
  /** The whole message, without its final line breaks. */
  readonly message: string;
  /** `Name <email>` */
  readonly author: string;
}

/** A bare repository, as seen from the server's side. `branch` and `ref` default to the default branch. */
export interface Repository {
  readonly url: string;
  readonly dir: string;
  /** Undefined if the branch does not exist. */
  head(branch?: string): Promise<string | undefined>;
  /** Undefined if the file does not exist. */
  read(path: string, ref?: string): Promise<string | undefined>;
  files(ref?: string): Promise<string[]>;
  /** Newest first, at most 10,000 commits. */
  log(branch?: string): Promise<LoggedCommit[]>;
  /** Commits as another user would: on the tip, and again after a lost race. Hooks do not run. Returns the sha. */
  commit(files: FileChanges, options?: { readonly message?: string; readonly branch?: string }): Promise<string>;
  tag(name: string, ref?: string): Promise<void>;
  createBranch(name: string, from?: string): Promise<void>;
  /** Installs a hook such as `pre-receive`, run by sh unless it has a `#!` line. `null` removes it. */
  setHook(name: string, script: string | null): Promise<void>;
  growHistory(count: number): Promise<void>;
  /** Commits in the background. The returned function stops that, and gives the shas. */
  keepCommitting(everyMs: number): () => Promise<string[]>;
  /** Runs git in the repository and returns its output without the final line break. */
  git(...args: string[]): Promise<string>;
}

/** An environment in which git reads none of the machine's settings and never prompts. */
export function gitEnvironment(): NodeJS.ProcessEnv {
  return {
    PATH: process.env.PATH,
    LC_ALL: 'C',
    GIT_CONFIG_NOSYSTEM: '1',
    GIT_CONFIG_GLOBAL: '/dev/null',
    GIT_TERMINAL_PROMPT: '0',
    ...withoutSystemAuthorities,
  };
}

export async function createRepository(
  { dir, url, filters }: { readonly dir: string; readonly url: string; readonly filters: boolean },
  { files, branch = 'main' }: RepositoryOptions = {},
): Promise<Repository> {
  const repository = openRepository(dir, url, branch);
  await mkdir(join(dir, 'hooks'), { recursive: true });
  await repository.git('init', '--bare', '--template=', `--initial-branch=${branch}`);
  await appendFile(join(dir, 'config'), serverSettings(filters));
  if (files) await repository.commit(files, { message: 'Start the repository' });
  return repository;
}

const opened = new Map<string, Repository>();

/** All those of this test file that still exist. */
export function openedRepositories(): Repository[] {
  return [...opened.values()].filter(({ dir }) => existsSync(join(dir, 'HEAD')));
}

export function openRepository(dir: string, url: string, defaultBranch = 'main'): Repository {
  // Without the padding, glibc returns zlib's buffers to the kernel after every imported object.
  const env = { ...gitEnvironment(), MALLOC_TOP_PAD_: String(16 * 2 ** 20) };
  const run = (args: string[], input?: Uint8Array): Promise<string> =>
    outputOf('git', ['--git-dir', dir, ...args], { env, input });
  const git = async (...args: string[]): Promise<string> => (await run(args)).replace(/\n$/, '');
  const resolve = (name: string): Promise<string | undefined> =>
    git('rev-parse', '--verify', '--quiet', name).catch(() => undefined);
  const head = (branch = defaultBranch): Promise<string | undefined> => resolve(`refs/heads/${branch}`);

  // fast-import moves a branch only forwards, and only from the value that it has just read.
  const append = async (branch: string, stream: (parent: string | undefined) => Buffer): Promise<string> => {
    for (let attempt = 1; ; attempt++) {
      try {
        const input = Buffer.concat([stream(await head(branch)), Buffer.from('get-mark :1\n')]);
        return (await run(['fast-import', '--quiet'], input)).trim();
      } catch (error) {
        if (attempt === 200 || !/Not updating|cannot lock ref/i.test(String(error))) throw error;
        await sleep(Math.random() * 20);
      }
    }
  };
  const commit: Repository['commit'] = (changes, { message = 'Change some files', branch = defaultBranch } = {}) =>
    append(branch, (parent) =>
      Buffer.concat([Buffer.from(commitHeader(branch, message, parent)), ...Object.entries(changes).map(fileCommand)]),
    );

  const repository: Repository = {
    url,
    dir,
    head,
    commit,
    git,
    async read(path, ref = defaultBranch) {
      const blob = await resolve(`${ref}:${path}`);
      return blob && run(['cat-file', 'blob', blob]);
    },
    async files(ref = defaultBranch) {
      if (!(await resolve(ref))) return [];
      return (await run(['ls-tree', '-r', '-z', '--name-only', ref])).split('\0').slice(0, -1);
    },
    async log(branch) {
      const tip = await head(branch);
      if (!tip) return [];
      const records = await run(['log', '-z', '--max-count=10000', '--format=%H%n%an <%ae>%n%s%n%B', tip]);
      return records.split('\0').slice(0, -1).map(parseLogRecord);
    },
    tag: async (name, ref = defaultBranch) => void (await git('tag', name, ref)),
    createBranch: async (name, from = defaultBranch) => void (await git('branch', name, from)),
    async setHook(name, script) {
      const path = join(dir, 'hooks', name);
      if (script === null) await rm(path, { force: true });
      else await writeFile(path, script.startsWith('#!') ? script : `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    },
    async growHistory(count) {
      await append(defaultBranch, (parent) => historyStream(defaultBranch, count, parent));
    },
    keepCommitting: (everyMs) => repeat(everyMs, (turn) => commit({ 'busy/counter.txt': `${turn}\n` })),
  };
  opened.set(dir, repository);
  return repository;
}

function serverSettings(filters: boolean): string {
  return `[core]
fsync = none
compression = 1
[http]
receivepack = true
[receive]
denyNonFastForwards = true
autogc = false
[uploadpack]
allowFilter = ${filters}
allowAnySHA1InWant = ${filters}
`;
}

function commitHeader(branch: string, message: string, parent: string | undefined): string {
  const committer = `Another User <user@example.com> ${Math.floor(Date.now() / 1000)} +0000`;
  const data = `data ${Buffer.byteLength(message)}\n${message}\n`;
  return `commit refs/heads/${branch}\nmark :1\ncommitter ${committer}\n${data}${parent ? `from ${parent}\n` : ''}`;
}

function fileCommand([path, content]: [string, FileChanges[string]]): Buffer {
  const quoted = `"${path.replace(/["\\]/g, '\\$&').replaceAll('\n', '\\n')}"`;
  if (content === null) return Buffer.from(`D ${quoted}\n`);
  if (typeof content === 'object' && 'submoduleAt' in content)
    return Buffer.from(`M 160000 ${content.submoduleAt} ${quoted}\n`);
  const isLink = typeof content === 'object' && 'symlinkTo' in content;
  const data = Buffer.from(isLink ? content.symlinkTo : content);
  const header = `M ${isLink ? '120000' : '100644'} inline ${quoted}\ndata ${data.length}\n`;
  return Buffer.concat([Buffer.from(header), data, Buffer.from('\n')]);
}

/** Only one commit in a hundred changes a file: writing trees is what makes an import slow. */
function historyStream(branch: string, count: number, parent: string | undefined): Buffer {
  const parts: Buffer[] = [];
  for (let index = 0; index < count; index++) {
    parts.push(Buffer.from(commitHeader(branch, `Change ${index}`, index === 0 ? parent : undefined)));
    if (index % 100 === 0) parts.push(fileCommand(['history/counter.txt', `${index}\n`]));
  }
  return Buffer.concat(parts);
}

function parseLogRecord(record: string): LoggedCommit {
  const [sha = '', author = '', subject = '', ...message] = record.split('\n');
  return { sha, author, subject, message: message.join('\n').replace(/\n+$/, '') };
}

function repeat<T>(everyMs: number, action: (turn: number) => Promise<T>): () => Promise<T[]> {
  const stopped = new AbortController();
  const results = (async () => {
    const done: T[] = [];
    while (!stopped.signal.aborted) {
      const pause = sleep(everyMs, undefined, { signal: stopped.signal }).catch(() => {});
      done.push(await action(done.length));
      await pause;
    }
    return done;
  })();
  // A failure belongs to whoever stops the loop.
  results.catch(() => {});
  return () => {
    stopped.abort();
    return results;
  };
}
