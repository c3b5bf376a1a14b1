import { matching, oneLine, passwordOrToken, pemText, secretLine, secretToken, tidyLine, tidyLines } from './checks.js';
import type { Check, Fields } from './field.js';
import { githubAppFields } from './git-host.js';
import { parseGitUrl } from './git-url.js';

/** The options that say how to log in to a repository. */

/** The host key algorithms without certificates, in the order that we offer them. */
export const plainHostKeyAlgorithms = [
  'ssh-ed25519',
  'ecdsa-sha2-nistp256',
  'ecdsa-sha2-nistp384',
  'ecdsa-sha2-nistp521',
  'rsa-sha2-512',
  'rsa-sha2-256',
  'ssh-rsa',
];
export const certificateSuffix = '-cert-v01@openssh.com';
export const hostKeyAlgorithms = [
  ...plainHostKeyAlgorithms.map((name) => name + certificateSuffix),
  ...plainHostKeyAlgorithms,
];

/** The user name is restricted because a ProxyCommand may pass it to a shell. */
export const sshUser = matching(
  /^\w[\w.@+=-]*$/,
  256,
  'must start with a letter or digit, and hold only those and _ . @ + = -',
);

const knownHosts: Check<string> = (text) => {
  if (text.length > 512 * 1024) return 'is larger than 512 KiB';
  const entry = /^(#|$|(@(cert-authority|revoked)\s+)?[^\s@]\S*\s+[a-z][\w.@-]+\s+AAAA[A-Za-z0-9+/]+=*(\s|$))/;
  const bad = text.split('\n').findIndex((line) => !entry.test(line.trim()));
  return bad < 0 ? undefined : `must be lines like "host type key", as ssh-keyscan prints them; line ${bad + 1} is not`;
};

export const urlText = {
  type: 'string',
  tidy: (text: string): string => text.trim(),
  // Not checkText, which would quote a password in the URL.
  check: (text: string): string | undefined =>
    parseGitUrl(text) ? undefined : 'must look like https://host/repository or ssh://host/repository',
} as const;

export const httpFields = {
  username: { type: 'string', tidy: tidyLine, checkText: oneLine, doc: 'The user name; `git` if unset.' },
  password: { ...passwordOrToken, doc: 'The password or access token.' },
  bearerToken: { ...secretToken, doc: 'A token to send as `Authorization: Bearer`, in place of a password.' },
  allowInsecureHttp: { type: 'bool', doc: 'Allow an http:// URL, which sends the credential unencrypted.' },
  certificateAuthority: {
    ...pemText,
    doc: "The CA that signed the Git server's certificate, as PEM.",
  },
} as const satisfies Fields;

export const sshFields = {
  username: { type: 'string', tidy: tidyLine, checkText: sshUser, doc: "The SSH user; else the URL's, else `git`." },
  privateKey: { ...pemText, sensitive: true, doc: 'The private key: RSA, ECDSA or Ed25519.' },
  password: { ...secretLine, doc: 'The passphrase of the private key.' },
  hostkeyAlgos: {
    type: 'list',
    oneOf: hostKeyAlgorithms,
    doc: 'The host key algorithms to accept, in order of preference.',
  },
  knownHosts: {
    type: 'string',
    tidy: tidyLines,
    check: knownHosts,
    doc: "The host keys to trust, in the known_hosts format. If unset, the keys in the cluster's Secret, or else trust on first use.",
  },
} as const satisfies Fields;

const generatedKeyFields = {
  algorithm: {
    type: 'string',
    oneOf: ['rsa', 'ecdsa', 'ed25519'],
    doc: 'The kind of key to generate; ecdsa if unset.',
  },
  curve: { type: 'string', oneOf: ['p256', 'p384', 'p521'], doc: 'The curve of a generated ECDSA key; p384 if unset.' },
  bits: {
    type: 'number',
    check: (bits) =>
      bits % 8 === 0 && bits >= 1024 && bits <= 8192 ? undefined : 'must be a multiple of 8, from 1024 to 8192',
    doc: 'The size of a generated RSA key; 2048 if unset.',
  },
} as const satisfies Fields;

export const clusterAccessFields = {
  url: { ...urlText, doc: 'The address of the same repository for the cluster; else `git.url`.' },
  http: { type: 'group', fields: httpFields, doc: "The cluster's login for an http(s) URL; else `git.http`." },
  ssh: { type: 'group', fields: sshFields, doc: "The cluster's login for an SSH URL; else `git.ssh`." },
  githubApp: { type: 'group', fields: githubAppFields, doc: "The cluster's GitHub App; else `git.githubApp`." },
  deployKey: {
    type: 'string',
    oneOf: ['read-only', 'read-write'],
    doc: 'Give the cluster an SSH key of its own, registered at the Git host as `read-only` or `read-write`.',
  },
  provider: {
    type: 'string',
    oneOf: ['generic', 'github', 'azure', 'aws'],
    doc: "The GitRepository's spec.provider. When it is set, the cluster does not get the password that pushes, so use `generic` for a public repository.",
  },
  generateKey: {
    type: 'group',
    fields: generatedKeyFields,
    terraform: false,
    doc: 'Give the cluster an SSH key of its own, unless its Secret holds one.',
  },
} as const satisfies Fields;
