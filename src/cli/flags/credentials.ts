import { type RawOptions, setOption } from '../../spec/field.js';
import { parseGitUrl } from '../../spec/git-url.js';
import { type Flags, type FlagValues, option } from '../command.js';

/** The flags for the Git host's API, and for a login of the cluster's own. */

export const hostFlags: Flags = {
  'host-type': option('git.host.type'),
  'host-api-url': option('git.host.apiUrl'),
  'host-token': option('git.host.token', {
    doc: "The token for the Git host's API. If unset, GIT_HOST_TOKEN, or else the credential that pushes. It never reaches the cluster.",
  }),
  'deploy-key': option('git.cluster.deployKey'),
  'github-app-id': option('git.githubApp.appId'),
  'github-app-installation-id': option('git.githubApp.installationId'),
  'github-app-private-key-file': option('git.githubApp.privateKey', { isFile: true }),
};

export const clusterLoginFlags: Flags = {
  'cluster-url': option('git.cluster.url'),
  'cluster-provider': option('git.cluster.provider'),
  'cluster-username': option('git.cluster.http.username', {
    isManual: true,
    alsoSets: 'git.cluster.ssh.username',
    doc: "The user name of the cluster's own Git login.",
  }),
  'cluster-password': option('git.cluster.http.password', {
    isManual: true,
    alsoSets: 'git.cluster.ssh.password',
    doc: "The cluster's own Git password or token, or its key's passphrase; else GIT_CLUSTER_PASSWORD.",
  }),
  'cluster-bearer-token': option('git.cluster.http.bearerToken', { doc: "The cluster's own bearer token for Git." }),
  'cluster-ca-file': option('git.cluster.http.certificateAuthority', {
    isFile: true,
    doc: 'The CA that the cluster trusts for Git; else --ca-file.',
  }),
  'cluster-private-key-file': option('git.cluster.ssh.privateKey', { isFile: true, doc: "The cluster's own SSH key." }),
  'cluster-ssh-known-hosts': option('git.cluster.ssh.knownHosts', {
    isFile: true,
    doc: 'The host keys that the cluster trusts; else --ssh-known-hosts.',
  }),
  'cluster-github-app-id': option('git.cluster.githubApp.appId', { doc: "The ID of the cluster's own GitHub App." }),
  'cluster-github-app-installation-id': option('git.cluster.githubApp.installationId'),
  'cluster-github-app-private-key-file': option('git.cluster.githubApp.privateKey', { isFile: true }),
};

/** Whether these flags make the cluster fetch over HTTP(S). Undefined if they do not decide it. */
export function clusterUsesHttp(flags: FlagValues): boolean | undefined {
  const url = parseGitUrl(String(flags['cluster-url'] ?? '').trim());
  if (url) return url.scheme !== 'ssh';
  if (flags['deploy-key'] || flags['cluster-private-key-file']) return false;
  const forHttp = ['cluster-provider', 'cluster-bearer-token', 'cluster-github-app-id', 'github-app-id'];
  return clusterPassword(flags) || forHttp.some((name) => flags[name]) ? true : undefined;
}

export function addCredentials(options: RawOptions, flags: FlagValues, overHttp: boolean): void {
  const group = overHttp ? 'git.cluster.http' : 'git.cluster.ssh';
  setOption(options, `${group}.username`, flags['cluster-username']);
  // GIT_CLUSTER_PASSWORD may be meant for another cluster, so it is used only if this login takes a password.
  const takesPassword = overHttp || flags['cluster-private-key-file'];
  setOption(options, `${group}.password`, takesPassword ? clusterPassword(flags) : flags['cluster-password']);
  if (!flags['host-token']) setOption(options, 'git.host.token', process.env.GIT_HOST_TOKEN || undefined);
}

function clusterPassword(flags: FlagValues): string | undefined {
  return String(flags['cluster-password'] || process.env.GIT_CLUSTER_PASSWORD || '') || undefined;
}
