import type { HostAccess } from '../../hosts/host.js';
import { visibilities } from '../../spec/hosting.js';
import { type Flags, option } from '../command.js';
import { generationFlags, loginFlags, sshFlags } from '../flags/git-login.js';
import { installFlags } from '../flags/install.js';

export interface HostKind {
  readonly type: HostAccess['type'];
  readonly name: string;
  /** The environment variable that holds the token. */
  readonly variable: string;
  readonly hostname: string;
  /** Describes the value of `--team`, for help and errors. */
  readonly team: string;
}

export const hostKinds: readonly HostKind[] = [
  { type: 'github', name: 'GitHub', variable: 'GITHUB_TOKEN', hostname: 'github.com', team: "a team's slug" },
  { type: 'gitlab', name: 'GitLab', variable: 'GITLAB_TOKEN', hostname: 'gitlab.com', team: "a group's full path" },
  { type: 'gitea', name: 'Gitea', variable: 'GITEA_TOKEN', hostname: 'gitea.com', team: "a team's name" },
];

const gitlabFlags: Flags = {
  visibility: {
    type: 'string',
    default: 'private',
    choices: visibilities,
    doc: 'The visibility of a new project: private, internal or public.',
  },
  'deploy-token-auth': { type: 'bool', doc: 'Let the cluster fetch over HTTPS with a deploy token of its own.' },
};

export function hostedFlags({ type, variable, hostname, team }: HostKind): Flags {
  const role = type === 'gitea' ? '' : ', and optionally :pull, :triage, :push, :maintain (the default) or :admin';
  return {
    owner: { type: 'string', doc: 'The organisation, group or user that owns the repository.' },
    repository: { type: 'string', doc: "The repository's name. It is created if it does not exist." },
    hostname: { type: 'string', default: hostname, doc: 'The server, as host, host:port or a URL.' },
    personal: { type: 'bool', doc: "The owner is the token's own user." },
    private: { type: 'bool', default: 'true', doc: 'Whether a new repository is private.' },
    ...(type === 'gitlab' && gitlabFlags),
    team: { type: 'list', doc: `Who gets access to the repository: ${team}${role}.` },
    reconcile: {
      type: 'bool',
      doc: 'Also change the visibility of an existing repository, and the roles of its teams.',
    },
    'read-write-key': { type: 'bool', doc: "Let the cluster's deploy key push." },
    'token-auth': { type: 'bool', doc: `Give the cluster ${variable} itself, to fetch over HTTPS, and no deploy key.` },
    'allow-insecure-http': option('git.http.allowInsecureHttp'),
    ...pickLoginFlags('ca-file', 'ssh-hostname', 'silent'),
    ...sshFlags,
    'private-key-file': option('git.ssh.privateKey', {
      isFile: true,
      doc: 'An SSH key for the cluster, in place of a generated one. It is registered as a deploy key.',
    }),
    password: option('git.ssh.password', { short: 'p' }),
    ...generationFlags,
    ...installFlags,
  };
}

function pickLoginFlags(...names: readonly string[]): Flags {
  return Object.fromEntries(Object.entries(loginFlags).filter(([name]) => names.includes(name)));
}
