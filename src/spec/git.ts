import { parseDuration } from '../support/duration.js';
import type { Explanation } from '../support/errors.js';
import { duration, matching, positiveInteger, tidyLine, tidyLines } from './checks.js';
import { checkTemplate } from './commit-message.js';
import type { Fields, Filled } from './field.js';
import {
  type Access,
  type ClusterAccess,
  type ClusterOptions,
  clusterAccess,
  hostAccess,
  type KeyRecipe,
  pushAccess,
} from './git-access.js';
import { accessConflicts } from './git-conflicts.js';
import { githubAppFields, type HostSpec, hostFields } from './git-host.js';
import { clusterAccessFields, httpFields, sshFields, urlText } from './git-login.js';
import { checkBranch } from './git-url.js';
import { problem, problemsAmong } from './problems.js';
import { resolveSigning, type Signing, signingConflicts, signingFields } from './signing.js';

const authorText = matching(/^[^\p{Cc}<>]*$/u, 256, 'must be one line of at most 256 characters, without < or >');

export const gitFields = {
  url: { ...urlText, required: true, doc: 'The address of the repository.' },
  branch: { type: 'string', default: 'main', tidy: tidyLine, checkText: checkBranch, doc: 'The branch to sync.' },
  http: { type: 'group', fields: httpFields, doc: 'The login for an http(s) URL.' },
  ssh: { type: 'group', fields: sshFields, doc: 'The login for an SSH URL.' },
  githubApp: { type: 'group', fields: githubAppFields, doc: 'A GitHub App, as the login for an http(s) URL.' },
  host: { type: 'group', fields: hostFields, doc: "The Git host's API, for deploy keys and pull requests." },
  cluster: {
    type: 'group',
    fields: clusterAccessFields,
    doc: 'How the cluster reaches the repository, where that differs from how commits are pushed.',
  },
  push: {
    type: 'string',
    default: 'direct',
    oneOf: ['direct', 'review', 'never'],
    doc: 'Whether changes go to the branch (`direct`), to a side branch and a pull request (`review`), or nowhere (`never`).',
  },
  authorName: { type: 'string', default: 'Flux', tidy: tidyLine, checkText: authorText, doc: 'The author of commits.' },
  authorEmail: { type: 'string', tidy: tidyLine, checkText: authorText, doc: "The author's e-mail address." },
  commitMessageTemplate: {
    type: 'string',
    tidy: tidyLines,
    checkText: checkTemplate,
    doc: 'The commit message, in which {subject}, {path} and {namespace} are filled in. If unset, the subject and then the path.',
  },
  commitMessageAppendix: {
    type: 'string',
    tidy: tidyLines,
    doc: 'Text to add to commit messages, after a blank line.',
  },
  ...signingFields,
  retry: {
    type: 'group',
    doc: 'How to retry after a concurrent push or a transient error. Permanent rejections are never retried.',
    fields: {
      maxAttempts: {
        type: 'number',
        check: positiveInteger,
        doc: 'The maximum number of attempts at a fetch or a push. If unset, retries continue until the timeout.',
      },
      minBackoff: {
        type: 'string',
        checkText: duration,
        doc: 'The shortest wait between attempts. The wait also scales with the time that an attempt takes.',
      },
      maxBackoff: { type: 'string', checkText: duration, doc: 'The longest wait between attempts.' },
    },
  },
} as const satisfies Fields;

type GitOptions = Filled<typeof gitFields>;

export interface GitSpec {
  /** How fluxstrap itself fetches and pushes. */
  readonly access: Access;
  /** How the cluster fetches. It is written to gotk-sync.yaml and the Secret. */
  readonly clusterAccess: ClusterAccess;
  readonly host: HostSpec | undefined;
  readonly deployKey: ClusterOptions['deployKey'];
  readonly generatedKey: KeyRecipe;
  readonly branch: string;
  readonly author: { readonly name: string; readonly email: string };
  readonly signing: Signing | undefined;
  readonly messageTemplate: string | undefined;
  readonly messageAppendix: string | undefined;
  readonly retry: { readonly maxAttempts?: number; readonly minBackoff?: number; readonly maxBackoff?: number };
}

/** Conflicts between options that are each valid alone. */
export function gitConflicts(git: GitOptions): Explanation[] {
  const { minBackoff = 0, maxBackoff = Number.POSITIVE_INFINITY } = retryOf(git);
  return problemsAmong([
    ...accessConflicts(git),
    ...signingConflicts(git),
    minBackoff > maxBackoff && problem('git.retry.minBackoff', 'is longer than `git.retry.maxBackoff`'),
  ]);
}

export function resolveGit(git: GitOptions): GitSpec {
  return {
    access: pushAccess(git),
    clusterAccess: clusterAccess(git),
    host: hostAccess(git),
    deployKey: git.cluster?.deployKey,
    generatedKey: git.cluster?.generateKey ?? {},
    branch: git.branch,
    author: { name: git.authorName, email: git.authorEmail ?? '' },
    signing: resolveSigning(git),
    messageTemplate: git.commitMessageTemplate,
    messageAppendix: git.commitMessageAppendix,
    retry: retryOf(git),
  };
}

function retryOf({ retry }: GitOptions): GitSpec['retry'] {
  const [minBackoff, maxBackoff] = [retry?.minBackoff, retry?.maxBackoff].map((text) => parseDuration(text ?? ''));
  return { maxAttempts: retry?.maxAttempts, minBackoff, maxBackoff };
}
