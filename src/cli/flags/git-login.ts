import { isEncryptedKey } from '../../git/ssh/keys.js';
import { type RawOptions, setOption } from '../../spec/field.js';
import { formatGitUrl, type GitUrl, parseGitUrl } from '../../spec/git-url.js';
import { textAt } from '../../support/data.js';
import { invalidInput } from '../../support/errors.js';
import { type Flags, type FlagValues, type Invocation, option } from '../command.js';
import { addCredentials, clusterLoginFlags, clusterUsesHttp, hostFlags } from './credentials.js';
import { type InapplicableRule, refuseInapplicable } from './inapplicable.js';

export const generationFlags: Flags = {
  'ssh-key-algorithm': option('git.cluster.generateKey.algorithm'),
  'ssh-ecdsa-curve': option('git.cluster.generateKey.curve'),
  'ssh-rsa-bits': option('git.cluster.generateKey.bits'),
};

export const sshFlags: Flags = {
  'private-key-file': option('git.ssh.privateKey', {
    isFile: true,
    doc: 'The SSH key to push with, and for the cluster. If unset, your agent pushes and the cluster gets a new key.',
  }),
  'ssh-hostkey-algos': option('git.ssh.hostkeyAlgos'),
  'ssh-known-hosts': option('git.ssh.knownHosts', { isFile: true }),
};

export const loginFlags: Flags = {
  'token-auth': { type: 'bool', doc: 'Let the cluster fetch over HTTPS with the password, in place of SSH.' },
  username: option('git.http.username', {
    short: 'u',
    isManual: true,
    alsoSets: 'git.ssh.username',
    doc: "The user name; else the URL's, else git.",
  }),
  password: option('git.http.password', {
    short: 'p',
    isManual: true,
    alsoSets: 'git.ssh.password',
    doc: "The password or token, or the private key's passphrase; else GIT_PASSWORD.",
  }),
  'with-bearer-token': { type: 'bool', doc: 'Send the password as a bearer token. Implies --token-auth.' },
  'allow-insecure-http': option('git.http.allowInsecureHttp', { isManual: true }),
  'ca-file': option('git.http.certificateAuthority', { isFile: true }),
  ...sshFlags,
  ...hostFlags,
  ...clusterLoginFlags,
  'ssh-hostname': option('git.cluster.url', { isManual: true, doc: "The host and port for the cluster's SSH URL." }),
  ...generationFlags,
  silent: { type: 'bool', short: 's', doc: 'Never prompt.' },
};

/** --url says how we push. The cluster fetches over SSH whatever --url says, unless it is given a login for HTTPS. */
export async function addLogin(options: RawOptions, invocation: Invocation): Promise<void> {
  const given = invocation.flags;
  const url = parseGitUrl(String(given.url ?? '').trim());
  // The spec's own checks report a missing or invalid URL.
  if (!url) return;
  const asksForToken = Boolean(given['token-auth'] || given['with-bearer-token']);
  const overHttp = clusterUsesHttp(given);
  const usesToken = overHttp ?? asksForToken;
  const isEncrypted = isEncryptedKey(textAt(options, 'git', 'ssh', 'privateKey') ?? '');
  refuseInapplicableFlags(given, { pushesOverSsh: url.scheme === 'ssh', usesToken, isEncrypted });
  addCredentials(options, given, usesToken);

  const password = await findPassword(invocation, asksForToken && overHttp === undefined);
  if (isEncrypted) setOption(options, 'git.ssh.password', password);
  // GIT_PASSWORD may be set for another purpose, so it is ignored when a GitHub App is the login.
  const takesPassword = !given['github-app-id'] || (given.password && !isEncrypted);
  if (usesToken || url.scheme !== 'ssh') {
    setOption(options, 'git.http.username', given.username);
    if (takesPassword)
      setOption(options, given['with-bearer-token'] ? 'git.http.bearerToken' : 'git.http.password', password);
  }
  setOption(options, 'git.http.allowInsecureHttp', given['allow-insecure-http'] || undefined);
  // The user in an http(s) URL is also the cluster's SSH user, unless --username names another.
  const sshUser = url.scheme !== 'ssh' && (given.username ?? 'git') === 'git' ? url.username : given.username;
  if (!usesToken) setOption(options, 'git.ssh.username', sshUser);
  // For a deploy key, the SSH address follows from the kind of host.
  if (given['cluster-url'] || (given['deploy-key'] && !given['ssh-hostname'])) return;
  setOption(options, 'git.cluster.url', usesToken ? httpsUrl(url) : sshUrl(url, given['ssh-hostname']));
}

interface Mode {
  readonly pushesOverSsh: boolean;
  readonly usesToken: boolean;
  readonly isEncrypted: boolean;
}

function refuseInapplicableFlags(given: FlagValues, { pushesOverSsh, usesToken, isEncrypted }: Mode): void {
  const generation = Object.keys(generationFlags);
  const httpLogin = clusterUsesHttp(given) ? 'a login for HTTPS' : '--token-auth';
  const onlySsh = pushesOverSsh && !usesToken;
  const mayUseHttp = ['host-type', 'host-api-url', 'deploy-key', 'cluster-url'].some((name) => given[name]);
  const rules: readonly InapplicableRule[] = [
    [!usesToken, ['token-auth'], 'the other flags have the cluster fetch over SSH'],
    [given['cluster-url'], ['ssh-hostname'], '--cluster-url gives the whole address'],
    [usesToken, [...generation, 'ssh-hostname'], `with ${httpLogin} the cluster does not use SSH`],
    [usesToken && !pushesOverSsh, Object.keys(sshFlags), `with ${httpLogin} and this --url nothing uses SSH`],
    [given['private-key-file'] && !given['deploy-key'], generation, 'with --private-key-file no key is generated'],
    [given['disable-secret-creation'], generation, 'with --disable-secret-creation no key is generated'],
    [pushesOverSsh && !mayUseHttp, ['allow-insecure-http'], '--url is an SSH address'],
    [onlySsh && !mayUseHttp, ['ca-file'], 'with an SSH --url and no --token-auth nothing uses HTTPS'],
    [onlySsh && !isEncrypted, ['password'], 'over SSH it is the passphrase of an encrypted --private-key-file'],
    [given['with-bearer-token'], ['username'], 'a bearer token has no user'],
  ];
  // Scripts often pass the default user, `git`, where it has no effect. That is not refused.
  refuseInapplicable({ ...given, username: given.username === 'git' ? undefined : given.username }, rules);
}

async function findPassword({ flags, terminal, signal }: Invocation, isNeeded: boolean): Promise<string | undefined> {
  const given = String(flags.password || process.env.GIT_PASSWORD || '') || undefined;
  if (given || !isNeeded) return given;
  const answer = flags.silent ? undefined : await terminal.ask('Git password or token:', { signal, secret: true });
  if (answer) return answer;
  throw invalidInput('--token-auth needs a password or token', 'Set GIT_PASSWORD, or pass --password.');
}

function httpsUrl(url: GitUrl): string | undefined {
  return url.scheme === 'ssh' ? formatGitUrl({ ...url, scheme: 'https', port: undefined }) : undefined;
}

export function sshUrl(url: GitUrl, hostname: FlagValues[string]): string | undefined {
  if (url.scheme === 'ssh' && !hostname) return undefined;
  const server = hostname ? parseGitUrl(`ssh://${hostname}/`) : { host: url.host, port: undefined };
  if (!server || /[/@]/.test(String(hostname ?? ''))) {
    throw invalidInput('--ssh-hostname must look like host or host:port');
  }
  return formatGitUrl({ ...url, scheme: 'ssh', host: server.host, port: server.port, username: undefined });
}
