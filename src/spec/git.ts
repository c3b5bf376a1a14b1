import { parseDuration } from '../support/duration.js';
import type { Explanation } from '../support/errors.js';
import { duration, matching, oneLine, pemText, positiveInteger, secretLine, tidyLine, tidyLines } from './checks.js';
import type { Fields, Filled } from './field.js';
import { checkBranch, formatGitUrl, type GitUrl, parseGitUrl } from './git-url.js';
import { problem } from './problems.js';
import { resolveSigning, type Signing, signingConflicts, signingFields } from './signing.js';

const authorText = matching(/^[^\p{Cc}<>]*$/u, 256, 'must be one line of at most 256 characters, without < or >');

const httpFields = {
  username: { type: 'string', tidy: tidyLine, checkText: oneLine, doc: 'The user name; `git` if unset.' },
  password: { ...secretLine, doc: 'The password or access token.' },
  bearerToken: { ...secretLine, doc: 'A token to send as `Authorization: Bearer`, in place of a password.' },
  allowInsecureHttp: { type: 'bool', doc: 'Allow an http:// URL, which sends the credential unencrypted.' },
  certificateAuthority: {
    ...pemText,
    doc: "The CA that signed the Git server's certificate, as PEM.",
  },
} as const satisfies Fields;

const sshFields = {
  username: { type: 'string', tidy: tidyLine, checkText: oneLine, doc: "The SSH user; else the URL's, else `git`." },
  privateKey: { ...pemText, sensitive: true, doc: 'The private key.' },
  password: { ...secretLine, doc: 'The passphrase of the private key.' },
  hostkeyAlgos: { type: 'list', doc: 'The host key algorithms to accept, in order of preference.' },
} as const satisfies Fields;

export const gitFields = {
  url: {
    type: 'string',
    required: true,
    tidy: (text) => text.trim(),
    // Not checkText, which would quote a password in the URL.
    check: (text) =>
      parseGitUrl(text) ? undefined : 'must look like https://host/repository or ssh://host/repository',
    doc: 'The address of the repository.',
  },
  branch: { type: 'string', default: 'main', tidy: tidyLine, checkText: checkBranch, doc: 'The branch to sync.' },
  http: { type: 'group', fields: httpFields, doc: 'The login for an http(s) URL.' },
  ssh: { type: 'group', fields: sshFields, doc: 'The login for an SSH URL.' },
  authorName: { type: 'string', default: 'Flux', tidy: tidyLine, checkText: authorText, doc: 'The author of commits.' },
  authorEmail: { type: 'string', tidy: tidyLine, checkText: authorText, doc: "The author's e-mail address." },
  commitMessageAppendix: {
    type: 'string',
    tidy: tidyLines,
    doc: 'Text to add to commit messages, after a blank line.',
  },
  ...signingFields,
  retry: {
    type: 'group',
    doc: 'How to retry lost races and passing faults. Refusals are never retried.',
    fields: {
      maxAttempts: {
        type: 'number',
        check: positiveInteger,
        doc: 'The most attempts at a push. If unset, they go on until the timeout.',
      },
      minBackoff: {
        type: 'string',
        checkText: duration,
        doc: 'The shortest wait between attempts. If unset, it follows the time that an attempt takes.',
      },
      maxBackoff: { type: 'string', checkText: duration, doc: 'The longest wait between attempts.' },
    },
  },
} as const satisfies Fields;

type GitOptions = Filled<typeof gitFields>;

export type Login =
  | { readonly kind: 'none' }
  | { readonly kind: 'basic'; readonly username: string; readonly password: string }
  | { readonly kind: 'bearer'; readonly token: string };

/** A way to reach the repository. */
export interface Access {
  readonly url: string;
  readonly login: Login;
  readonly certificateAuthority?: string | undefined;
}

export interface GitSpec {
  readonly access: Access;
  readonly branch: string;
  readonly author: { readonly name: string; readonly email: string };
  readonly signing: Signing | undefined;
  readonly messageAppendix: string | undefined;
  readonly retry: { readonly maxAttempts?: number; readonly minBackoff?: number; readonly maxBackoff?: number };
}

/** What is wrong between options that are each valid alone. */
export function gitConflicts(git: GitOptions): Explanation[] {
  const { scheme } = urlOf(git);
  const { minBackoff = 0, maxBackoff = Number.POSITIVE_INFINITY } = retryOf(git);
  const unsupported = (field: string, feature: string): Explanation =>
    problem(field, `needs ${feature}, which this version does not support`);
  return [
    scheme === 'ssh' && unsupported('git.url', 'SSH'),
    scheme === 'ssh' && git.http && problem('git.http', 'does not apply to an SSH URL', 'Use `git.ssh`.'),
    scheme !== 'ssh' && git.ssh && problem('git.ssh', `does not apply to an ${scheme} URL`, 'Use `git.http`.'),
    scheme === 'http' &&
      !git.http?.allowInsecureHttp &&
      problem('git.url', 'is not encrypted', 'Use https, or set `git.http.allowInsecureHttp`.'),
    git.http?.password !== undefined &&
      git.http.bearerToken !== undefined &&
      problem('git.http.bearerToken', 'cannot be used with `git.http.password`', 'Set one of them.'),
    ...signingConflicts(git),
    minBackoff > maxBackoff && problem('git.retry.minBackoff', 'is longer than `git.retry.maxBackoff`'),
  ].filter((found) => typeof found === 'object');
}

export function resolveGit(git: GitOptions): GitSpec {
  const url = urlOf(git);
  return {
    access: { url: formatGitUrl(url), login: loginOf(url, git), certificateAuthority: git.http?.certificateAuthority },
    branch: git.branch,
    author: { name: git.authorName, email: git.authorEmail ?? '' },
    signing: resolveSigning(git),
    messageAppendix: git.commitMessageAppendix,
    retry: retryOf(git),
  };
}

function urlOf({ url }: { readonly url: string }): GitUrl {
  const parsed = parseGitUrl(url);
  if (!parsed) throw new TypeError('The URL was not checked');
  return parsed;
}

function loginOf(url: GitUrl, { http }: GitOptions): Login {
  if (http?.bearerToken !== undefined) return { kind: 'bearer', token: http.bearerToken };
  const password = http?.password ?? url.password;
  if (password === undefined) return { kind: 'none' };
  return { kind: 'basic', username: http?.username ?? url.username ?? 'git', password };
}

function retryOf({ retry }: GitOptions): GitSpec['retry'] {
  const [minBackoff, maxBackoff] = [retry?.minBackoff, retry?.maxBackoff].map((text) => parseDuration(text ?? ''));
  return { maxAttempts: retry?.maxAttempts, minBackoff, maxBackoff };
}
