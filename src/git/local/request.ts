import { InvalidOptionsError, problem } from '../../spec/problems.js';
import { FluxstrapError } from '../../support/errors.js';
import type { Operation } from '../../support/operation.js';
import { firstLines } from '../../support/wording.js';
import type { LocalGit } from './commands.js';
import type { LocalTree } from './trees.js';
import { LocalTrees } from './trees.js';

/** A request to merge one revision of a checkout into another. */
export interface MergeRequest {
  readonly top: string;
  readonly base: LocalTree;
  /** The result of the merge. */
  readonly merged: LocalTree;
  /** The branch that the base was named as, if it was. */
  readonly baseBranch: string | undefined;
  /** The URLs of the checkout's remotes. */
  readonly remotes: readonly string[];
  /** The files of a full ref or a commit. Undefined if the checkout lacks it. */
  treeAt(ref: string): Promise<LocalTree | undefined>;
  /** The committed revisions that the request's author controls: the head, and whatever is checked out. */
  untrusted(): Promise<LocalTree[]>;
}

export interface Revisions {
  readonly base: string;
  /** Undefined for the working tree. */
  readonly head?: string | undefined;
}

const maxConflicts = 20;

export async function openRequest(
  git: LocalGit,
  { base, head }: Revisions,
  operation: Operation,
): Promise<MergeRequest> {
  const trees = new LocalTrees(git, operation);
  const [baseCommit, headCommit, fullName = '', urls = ''] = await Promise.all([
    resolveRef(git, base, 'base'),
    resolveRef(git, head ?? 'HEAD', 'head'),
    git.ask('rev-parse', '--symbolic-full-name', '--verify', '--end-of-options', base),
    git.ask('config', '--get-regexp', '^remote\\..*\\.url$'),
  ]);
  const merging = async (): Promise<LocalTree> =>
    trees.of(await merge(git, baseCommit, head === undefined ? await commitWorkTree(git, headCommit) : headCommit));
  const [baseTree, merged] = await Promise.all([trees.of(baseCommit), merging()]);
  const treeAt: MergeRequest['treeAt'] = async (ref) => {
    const commit =
      (await findCommit(git, ref.replace('refs/heads/', 'refs/remotes/origin/'))) ?? (await findCommit(git, ref));
    return commit === undefined ? undefined : trees.of(commit);
  };
  return {
    top: git.top,
    base: baseTree,
    merged,
    baseBranch: /^refs\/(?:heads|remotes\/[^/]+)\/(.+)$/.exec(fullName)?.[1],
    remotes: urls.split('\n').flatMap((line) => line.split(' ')[1] ?? []),
    treeAt,
    untrusted: async () => [await trees.of(headCommit), (await treeAt('HEAD')) ?? baseTree],
  };
}

async function findCommit(git: LocalGit, ref: string): Promise<string | undefined> {
  // In `:/text`, git would take `^{commit}` for a part of the text to search for, so that form is resolved first.
  const id = ref.startsWith(':/') ? await git.ask('rev-parse', '--verify', ref) : ref;
  return id && git.ask('rev-parse', '--verify', '--end-of-options', `${id}^{commit}`);
}

async function resolveRef(git: LocalGit, ref: string, field: string): Promise<string> {
  const commit = await findCommit(git, ref);
  if (commit) return commit;
  const remedy = 'Check the name. In a clone of one branch, fetch the other first.';
  throw new InvalidOptionsError([
    problem(field, `is ${JSON.stringify(ref)}, which is no commit of this checkout`, remedy),
  ]);
}

/** The files as they are on the disk, apart from those that Git ignores. */
async function commitWorkTree(git: LocalGit, parent: string): Promise<string> {
  const inTree = { withWorkTree: true };
  const listed = await git.output(
    ['ls-files', '-z', '--modified', '--deleted', '--others', '--exclude-standard'],
    inTree,
  );
  // `git add` would look into submodules, with their own configuration. A name with a slash at its end is a nested repository.
  const input = Buffer.from(listed.toString('latin1').replace(/[^\0]*\/\0/g, ''), 'latin1');
  await git.output(['update-index', '-z', '--add', '--remove', '--replace', '--stdin'], { ...inTree, input });
  const tree = String(await git.output(['write-tree', '--missing-ok'], inTree)).trim();
  return String(await git.output(['commit-tree', '-p', parent, '-m', 'The working tree', tree])).trim();
}

/** Returns a commit or a tree. */
async function merge(git: LocalGit, base: string, head: string): Promise<string> {
  const ancestor = String((await git.run(['merge-base', base, head])).stdout).trim();
  if (ancestor === base) return head;
  if (ancestor === head) return base;
  if (!ancestor) {
    throw new FluxstrapError('git', {
      summary: '`base` and `head` have no common commit in this checkout',
      remedy: 'If the clone is shallow, deepen it, as with "git fetch --deepen=100", until they have.',
    });
  }
  const { status, stdout, stderr } = await git.run([
    'merge-tree',
    '--write-tree',
    '--name-only',
    '--no-messages',
    '-z',
    base,
    head,
  ]);
  const [tree = '', ...conflicts] = stdout.toString().split('\0').filter(Boolean);
  if (status === 0) return tree;
  if (conflicts.length === 0) {
    const remedy = 'A merge needs git 2.38 or later, and a clone that is not partial.';
    throw new FluxstrapError('git', { summary: '`head` cannot be merged into `base`', detail: stderr.trim(), remedy });
  }
  throw new FluxstrapError('refused', {
    summary: '`head` conflicts with `base`',
    detail: firstLines(conflicts, maxConflicts),
    remedy: 'Resolve the conflicts in these files, and run again.',
  });
}
