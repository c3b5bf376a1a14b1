import type { Committer, Edit, Snapshot } from '../git/types.js';
import { versionOfComponents } from '../manifests/recover.js';
import type { Spec } from '../spec/spec.js';
import { sha256 } from '../support/digest.js';
import { FluxstrapError } from '../support/errors.js';
import type { Survey } from './observe/cluster.js';
import { type Plan, planDraft } from './planning.js';
import { type Draft, draftCommit, type Sources } from './render/draft.js';
import { recordPath } from './render/extra-files.js';
import { filePaths } from './render/files.js';
import type { GitRun, Run } from './run.js';

/** Where we may not push to the branch, the cluster gets what the branch holds, and so never fights it. */

export interface Following {
  /** What Git lacks. Under review, it has passed the same checks as a commit of ours would. */
  readonly draft: Draft;
  /** For what Git holds; undefined until a first install has been merged. */
  readonly plan: Plan | undefined;
  /** The plan's, and those that must be done before the draft is merged. */
  readonly migrations: Plan['migrations'];
}

export async function follow(run: Run, snapshot: Snapshot, known: Survey, sources: Sources): Promise<Following> {
  const { git, install } = run.spec;
  const draft = await draftCommit(run, snapshot, known.controllers, sources);
  const isProposed = git.push === 'review' && draft.files.size > 0;
  const migrations = isProposed ? (await planDraft(run, snapshot, draft, known, sources)).migrations : [];

  const { existing } = draft;
  const paths = filePaths(install);
  const missing = Object.values(paths).filter((path) => !existing.has(path));
  if (missing.length > 0 && git.push === 'review' && snapshot.commit) return { draft, plan: undefined, migrations };
  if (missing.length > 0) {
    throw new FluxstrapError('refused', {
      summary: snapshot.commit ? `The branch ${git.branch} lacks ${missing.join(', ')}` : 'The repository is empty',
      remedy: `With \`git.push\` at ${git.push}, somebody else must commit first. Or set it to direct.`,
    });
  }
  const version = versionOfComponents(existing.get(paths.components) ?? '') ?? draft.version;
  const held = { ...draft, files: new Map(), wanted: existing, version };
  const plan = await planDraft(run, snapshot, held, known, sources);
  return { draft, plan, migrations: [...plan.migrations, ...migrations] };
}

/** Asks for an edit to be merged, or withdraws the request if there is none. Gives a link, or else the side branch. */
export async function requestReview(run: GitRun, signer: Committer, edit: Edit): Promise<string | undefined> {
  const { spec, branch, host, operation } = run;
  const [head, base] = [sideBranchOf(spec), spec.git.branch];
  if (edit.files.size === 0) {
    await host?.closePullRequest({ head, base });
    return undefined;
  }
  operation.report({ type: 'step', message: `Pushing to ${head}` });
  await branch.propose(head, { ...signer, prepare: (snapshot) => wholeEdit(spec, snapshot, edit) }, operation);
  const [title = ''] = edit.message.split('\n');
  const body = `fluxstrap proposes this for \`${spec.install.fluxFolder}\`. Run it again after the merge.`;
  const link = await host?.openPullRequest({ head, base, title, body });
  operation.report({
    type: 'warning',
    summary: `A change to ${spec.install.fluxFolder} awaits review: ${link ?? `the branch ${head}`}`,
    remedy: `Merge it into ${base}, and run again.${host ? '' : ' With `git.host`, a pull request is opened for you.'}`,
  });
  return link ?? head;
}

/** Names our unchanged files too, so that an earlier proposal which changed them no longer passes for this one. */
async function wholeEdit({ install }: Spec, snapshot: Snapshot, { files, message }: Edit): Promise<Edit> {
  const unchanged = [...Object.values(filePaths(install)), recordPath(install)].filter((path) => !files.has(path));
  const contents = await snapshot.read(unchanged);
  return {
    files: new Map([...files, ...unchanged.map((path) => [path, contents.get(path)?.toString() ?? null] as const)]),
    message,
  };
}

/** One level deep, as a branch cannot lie inside another; the digest keeps apart what the short name runs together. */
function sideBranchOf({ git, install }: Spec): string {
  const digest = sha256(`${git.branch}\n${install.fluxFolder}`).slice(0, 8);
  return `fluxstrap/${install.fluxFolder
    .replace(/[^A-Za-z0-9]+/g, '-')
    .slice(-60)
    .replace(/^-/, '')}-${digest}`;
}
