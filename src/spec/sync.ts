import validRange from 'semver/ranges/valid.js';
import { parseDuration } from '../support/duration.js';
import type { Explanation } from '../support/errors.js';
import { matching, oneLine, passwordOrToken, pemText, positiveDuration, tidyLine } from './checks.js';
import type { Check, Fields, Filled } from './field.js';
import { httpFields, sshFields } from './git-login.js';
import { checkBranch, checkedUrl, formatGitUrl, parseGitUrl } from './git-url.js';
import { installFields } from './install.js';
import { problem, problemsAmong } from './problems.js';

/** The options for the source that a direct install syncs. */

type SourceKind = Sync['kind'];

const host = String.raw`(\[[0-9A-Fa-f:.]+\]|\w[\w.-]*)(:\d{1,5})?`;
const registryUrl = new RegExp(`^oci://${host}(/[a-z0-9][a-z0-9._-]*)+$`);
const endpointUrl = new RegExp(`^https?://${host}/?$`);

// Not checkText, which would quote a password in the URL.
const checkUrl: Check<string> = (text) => {
  if (text.length > 2048) return 'is longer than 2048 characters';
  if (text.startsWith('oci://'))
    return registryUrl.test(text)
      ? undefined
      : 'must look like oci://host/repository: lower case, with no tag or login';
  const url = parseGitUrl(text);
  if ((url?.scheme === 'ssh' ? url.password : url?.username) !== undefined)
    return 'holds a login, which belongs in `sync.username` and `sync.password`';
  return url || endpointUrl.test(text)
    ? undefined
    : 'must look like https://host/repository, ssh://host/repository or oci://host/repository';
};

const line = { type: 'string', tidy: tidyLine, checkText: oneLine } as const;

export const syncFields = {
  url: {
    type: 'string',
    required: true,
    tidy: (text) => text.trim(),
    check: checkUrl,
    doc: 'The URL of a Git repository or an oci:// repository. With `sync.bucket`, the endpoint of the object store.',
  },
  bucket: { ...line, doc: 'The name of the bucket to sync.' },
  region: { ...line, doc: "The bucket's region." },
  prefix: { ...line, doc: "Fetch only the bucket's objects whose keys start with this prefix." },
  branch: { ...line, checkText: checkBranch, doc: 'The Git branch; main if no ref is set.' },
  tag: { ...line, checkText: checkBranch, doc: 'The Git or OCI tag. For OCI, latest if no ref is set.' },
  semver: {
    ...line,
    // Flux also takes a comma for "and", and != for "not".
    checkText: (text) =>
      text.length <= 256 && validRange(text.replaceAll(',', ' ').replaceAll('!=', '>')) !== null
        ? undefined
        : 'must be a range like ">=1.2.0 <2"',
    doc: 'Follow the newest Git or OCI tag in this range.',
  },
  commit: {
    ...line,
    checkText: matching(/^[0-9a-f]{40}$/, 40, 'must be a whole commit id, of 40 hexadecimal digits'),
    doc: 'The Git commit.',
  },
  digest: {
    ...line,
    checkText: matching(/^sha256:[0-9a-f]{64}$/, 71, 'must be sha256: and 64 hexadecimal digits'),
    doc: 'The digest of the OCI artifact.',
  },
  path: { ...installFields.path, doc: 'The folder that the cluster syncs; the top of the source if unset.' },
  interval: {
    type: 'string',
    checkText: positiveDuration,
    doc: 'How often Flux looks for a new revision; 1m if unset.',
  },
  sourceName: {
    ...installFields.gitRepositoryName,
    doc: 'The name of the GitRepository, OCIRepository or Bucket. If unset, the name of the namespace.',
  },
  kustomizationName: installFields.kustomizationName,
  provider: {
    type: 'string',
    oneOf: ['generic', 'aws', 'azure', 'gcp', 'github'],
    doc: "The source's spec.provider, to authenticate with source-controller's workload identity.",
  },
  insecure: { type: 'bool', doc: 'Allow plain HTTP, which sends the login unencrypted.' },
  username: { ...line, doc: "The user name, or a bucket's access key. For Git, `git` if unset." },
  password: {
    ...passwordOrToken,
    writeOnly: 'only',
    doc: "The password or token, a bucket's secret key, or the passphrase of the SSH key.",
  },
  privateKey: { ...sshFields.privateKey, writeOnly: 'only', doc: 'The SSH key that reads the Git repository.' },
  knownHosts: { ...sshFields.knownHosts, doc: "The Git server's SSH host keys, in the known_hosts format." },
  certificateAuthority: { ...httpFields.certificateAuthority, doc: "The CA that signed the server's certificate." },
  secretName: {
    type: 'string',
    checkText: installFields.secretName.checkText,
    doc: "The Secret that holds the source's credentials. If you set no password or private key, create it yourself, for example through `secrets`.",
  },
  verify: {
    type: 'group',
    doc: 'Sync only OCI artifacts that cosign has signed: with a key, or keylessly by an identity.',
    fields: {
      publicKey: {
        ...pemText,
        doc: 'The cosign public key, as PEM. If you concatenate several, a signature by any of them is accepted.',
      },
      issuer: { ...line, doc: 'A regular expression for the OIDC issuer of a keyless signature.' },
      subject: { ...line, doc: 'A regular expression for the OIDC subject of a keyless signature.' },
    },
  },
} as const satisfies Fields;

export type SyncOptions = Filled<typeof syncFields>;

/** What a cluster pulls. A direct install may pull nothing. */
export type Sync = GitSync | OciSync | BucketSync;

type Of<Name extends keyof SyncOptions> = Partial<Pick<SyncOptions, Name>>;

interface AnySync extends Of<'provider' | 'username' | 'password' | 'certificateAuthority'> {
  readonly url: string;
  readonly intervalMs: number;
  /** Undefined for a source that needs no Secret. */
  readonly secretName: string | undefined;
}

export interface GitSync extends AnySync, Of<'privateKey' | 'knownHosts'> {
  readonly kind: 'GitRepository';
  readonly ref: Of<'branch' | 'tag' | 'semver' | 'commit'>;
  readonly recurseSubmodules?: boolean | undefined;
  readonly sparseCheckout?: readonly string[] | undefined;
}

interface OciSync extends AnySync, Of<'insecure' | 'verify'> {
  readonly kind: 'OCIRepository';
  readonly ref: Of<'tag' | 'semver' | 'digest'>;
}

interface BucketSync extends AnySync, Of<'bucket' | 'region' | 'prefix'> {
  readonly kind: 'Bucket';
}

const refs = ['branch', 'tag', 'semver', 'commit', 'digest'] as const;

/** The options that only some kinds of source take. */
const optionsOfKind: Readonly<Record<SourceKind, readonly (keyof SyncOptions)[]>> = {
  GitRepository: ['branch', 'tag', 'semver', 'commit', 'privateKey', 'knownHosts'],
  OCIRepository: ['tag', 'semver', 'digest', 'verify'],
  Bucket: ['bucket', 'region', 'prefix'],
};

function kindOf({ url, bucket }: SyncOptions): SourceKind {
  if (url.startsWith('oci://')) return 'OCIRepository';
  return bucket === undefined ? 'GitRepository' : 'Bucket';
}

/** Conflicts between options that are each valid alone. */
export function syncConflicts(sync: SyncOptions): Explanation[] {
  const kind = kindOf(sync);
  const unused = [...new Set(Object.values(optionsOfKind).flat())].filter(
    (name) => sync[name] !== undefined && !optionsOfKind[kind].includes(name),
  );
  const [ref, secondRef] = refs.filter((name) => sync[name] !== undefined && !unused.includes(name));
  const { publicKey, issuer, subject } = sync.verify ?? {};
  return problemsAmong([
    ...unused.map((name) => problem(`sync.${name}`, `does not go with a source of the kind ${kind}`, 'Leave it out.')),
    secondRef && problem(`sync.${secondRef}`, `cannot be used with \`sync.${ref}\``, 'Set one of them.'),
    kind === 'Bucket' &&
      !endpointUrl.test(sync.url) &&
      problem(
        'sync.url',
        'must be an endpoint with no path, like https://s3.amazonaws.com, while `sync.bucket` is set',
      ),
    kind === 'GitRepository' &&
      (endpointUrl.test(sync.url) || !parseGitUrl(sync.url)) &&
      problem('sync.url', 'names no repository', 'Add its path, or for an object store set `sync.bucket`.'),
    /^http:/i.test(sync.url) &&
      !sync.insecure &&
      problem('sync.url', 'is unencrypted', 'Use https://, or set `sync.insecure`.'),
    sync.provider === (kind === 'GitRepository' ? 'gcp' : 'github') &&
      problem('sync.provider', `cannot be ${sync.provider} for a source of the kind ${kind}`),
    sync.verify &&
      (publicKey ? (issuer ?? subject) !== undefined : !issuer || !subject) &&
      problem('sync.verify', 'needs either `sync.verify.publicKey`, or `sync.verify.issuer` and `sync.verify.subject`'),
    publicKey !== undefined &&
      (publicKeysIn(publicKey).length === 0 || publicKey.includes('PRIVATE KEY')) &&
      problem('sync.verify.publicKey', 'must hold public keys only', 'Give the text of cosign.pub.'),
    ...loginConflicts(sync, kind),
  ]);
}

function loginConflicts(sync: SyncOptions, kind: SourceKind): Explanation[] {
  const { username, password, privateKey, knownHosts, secretName, certificateAuthority } = sync;
  if (kind === 'GitRepository' && parseGitUrl(sync.url)?.scheme === 'ssh') {
    return problemsAmong([
      !privateKey &&
        (secretName === undefined || (password ?? knownHosts) !== undefined) &&
        problem('sync.privateKey', 'is needed for an SSH URL', 'Set it, or only name a Secret in `sync.secretName`.'),
      privateKey !== undefined &&
        !knownHosts &&
        problem(
          'sync.knownHosts',
          'is needed with an SSH key',
          'Give what ssh-keyscan prints, once you have checked it.',
        ),
      username !== undefined && problem('sync.username', 'does not go with an SSH URL', 'Put the user in `sync.url`.'),
      certificateAuthority !== undefined && problem('sync.certificateAuthority', 'does not go with an SSH URL'),
    ]);
  }
  return problemsAmong([
    kind === 'GitRepository' &&
      (privateKey ?? knownHosts) !== undefined &&
      problem(privateKey ? 'sync.privateKey' : 'sync.knownHosts', 'needs an ssh:// URL'),
    username !== undefined && password === undefined && problem('sync.username', 'needs `sync.password`'),
    kind !== 'GitRepository' &&
      password !== undefined &&
      username === undefined &&
      problem('sync.password', 'needs `sync.username`'),
    kind === 'Bucket' &&
      password !== undefined &&
      (sync.provider === 'gcp' || sync.provider === 'azure') &&
      problem(
        'sync.password',
        `is an S3 key, which the provider ${sync.provider} does not take`,
        'Put its key in `secrets`, and name that Secret in `sync.secretName`.',
      ),
  ]);
}

/** Whether the options include a password or key, in which case fluxstrap writes the Secret. */
export function givesLogin({ password, privateKey }: Of<'password' | 'privateKey'>): boolean {
  return (password ?? privateKey) !== undefined;
}

export function resolveSync(sync: SyncOptions, namespace: string): Sync {
  const kind = kindOf(sync);
  // A Secret's type cannot change, and a former source may still be in use, so each kind has its own default name.
  const usualName = { GitRepository: 'flux-system', OCIRepository: `${namespace}-oci`, Bucket: `${namespace}-bucket` };
  const needsSecret = givesLogin(sync) || (kind === 'GitRepository' && sync.certificateAuthority !== undefined);
  const { url, branch, tag, semver, commit, digest } = sync;
  const common = {
    ...sync,
    intervalMs: parseDuration(sync.interval ?? '1m') ?? 0,
    secretName: sync.secretName ?? (needsSecret ? usualName[kind] : undefined),
  };
  const isPinned = (tag ?? semver ?? commit ?? digest) !== undefined;
  if (kind === 'Bucket') return { ...common, kind };
  if (kind === 'OCIRepository') return { ...common, kind, ref: isPinned ? { tag, semver, digest } : { tag: 'latest' } };
  const address = checkedUrl(url);
  const ref = isPinned ? { tag, semver, commit } : { branch: branch ?? 'main' };
  return { ...common, kind, ref, url: formatGitUrl({ ...address, username: address.username ?? 'git' }) };
}

export function publicKeysIn(text: string): string[] {
  return [...text.matchAll(/-----BEGIN PUBLIC KEY-----[^-]+-----END PUBLIC KEY-----/g)].map(([key]) => `${key}\n`);
}
