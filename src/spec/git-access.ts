import type { Explanation } from '../support/errors.js';
import type { Filled } from './field.js';
import { type clusterAccessFields, type httpFields, type sshFields, sshUser } from './git-login.js';
import { formatGitUrl, type GitUrl, parseGitUrl } from './git-url.js';
import { problem } from './problems.js';

export type HttpLogin =
  | { readonly kind: 'none' }
  | { readonly kind: 'basic'; readonly username: string; readonly password: string }
  | { readonly kind: 'bearer'; readonly token: string };

/** The user is in the URL. Each `group` is the option group that a value came from, for messages. */
export interface SshLogin {
  readonly kind: 'ssh';
  /** Without one we use the user's own SSH set-up, and the cluster a key of its own. */
  readonly key?:
    | { readonly text: string; readonly passphrase?: string | undefined; readonly group: string }
    | undefined;
  readonly pin?: { readonly knownHosts: string; readonly group: string } | undefined;
  readonly hostKeyAlgorithms?: readonly string[] | undefined;
}

export type Login = HttpLogin | SshLogin;

/** A way to reach the repository. */
export interface Access {
  readonly url: string;
  readonly login: Login;
  readonly certificateAuthority?: string | undefined;
}

type Http = Filled<typeof httpFields>;
type Ssh = Filled<typeof sshFields>;
type ClusterOptions = Filled<typeof clusterAccessFields>;
export type KeyRecipe = NonNullable<ClusterOptions['generateKey']>;

interface Logins {
  readonly http?: Http | undefined;
  readonly ssh?: Ssh | undefined;
}

interface AccessOptions extends Logins {
  readonly url: string;
  readonly cluster?: ClusterOptions | undefined;
}

export function pushAccess({ url: text, http, ssh }: AccessOptions): Access {
  const url = urlOf(text);
  if (url.scheme !== 'ssh') return httpAccess(url, http);
  return { url: withUser(url, ssh?.username), login: sshLogin(ssh, 'git.ssh') };
}

export function clusterAccess({ cluster = {}, ...git }: AccessOptions): Access {
  const [pushUrl, url] = [urlOf(git.url), urlOf(cluster.url ?? git.url)];
  if (url.scheme !== 'ssh') {
    const hasOwnSecret =
      (cluster.http?.password ?? cluster.http?.bearerToken ?? (cluster.url && url.password)) !== undefined;
    const { password, bearerToken, ...shared } = git.http ?? {};
    const login = pushUrl.scheme === 'ssh' ? {} : { username: pushUrl.username, password: pushUrl.password };
    const address = { ...url, username: url.username ?? login.username, password: url.password ?? login.password };
    return httpAccess(address, { ...(hasOwnSecret ? shared : git.http), ...cluster.http });
  }
  const [own, shared] = [sshLogin(cluster.ssh, 'git.cluster.ssh'), sshLogin(git.ssh, 'git.ssh')];
  const username = url.username ?? (pushUrl.scheme === 'ssh' ? pushUrl.username : undefined);
  const sharedUser = cluster.url && url.username ? undefined : git.ssh?.username;
  return {
    url: withUser({ ...url, username }, cluster.ssh?.username ?? sharedUser),
    login: {
      kind: 'ssh',
      key: own.key ?? (cluster.generateKey ? undefined : shared.key),
      pin: own.pin ?? shared.pin,
      hostKeyAlgorithms: own.hostKeyAlgorithms ?? shared.hostKeyAlgorithms,
    },
  };
}

/** What is wrong between the addresses and the logins. */
export function accessConflicts(git: AccessOptions): Explanation[] {
  const { cluster = {} } = git;
  const [url, clusterUrl] = [urlOf(git.url), urlOf(cluster.url ?? git.url)];
  const allowsHttp = cluster.http?.allowInsecureHttp ?? git.http?.allowInsecureHttp;
  return [
    ...urlConflicts('git.url', url, git.http?.allowInsecureHttp),
    ...(cluster.url ? urlConflicts('git.cluster.url', clusterUrl, allowsHttp) : []),
    ...loginConflicts('git', git, [url, clusterUrl]),
    ...loginConflicts('git.cluster', cluster, [clusterUrl]),
    ...recipeConflicts(cluster, clusterUrl),
    url.scheme !== 'ssh' &&
      git.ssh?.privateKey !== undefined &&
      (cluster.ssh?.privateKey !== undefined || cluster.generateKey !== undefined) &&
      problem('git.ssh.privateKey', 'would serve neither the push nor the cluster', 'Leave it out.'),
  ].filter((found) => typeof found === 'object');
}

type Finding = Explanation | false | undefined;

function urlConflicts(field: string, { scheme, username, password }: GitUrl, allowsHttp = false): Finding[] {
  const complaint = scheme === 'ssh' && username !== undefined ? sshUser(username) : undefined;
  return [
    scheme === 'http' &&
      !allowsHttp &&
      problem(field, 'is not encrypted', 'Use https, or set `git.http.allowInsecureHttp`.'),
    complaint !== undefined && problem(field, `has a user name that ${complaint}`),
    scheme === 'ssh' &&
      password !== undefined &&
      problem(field, 'holds a password, but SSH logins take a key', 'Remove it, and set `git.ssh.privateKey`.'),
  ];
}

function loginConflicts(group: string, { http, ssh }: Logins, urls: readonly GitUrl[]): Finding[] {
  const schemes = urls.map(({ scheme }) => scheme);
  return [
    http &&
      schemes.every((scheme) => scheme === 'ssh') &&
      problem(`${group}.http`, 'does not apply to an SSH URL', `Use \`${group}.ssh\`.`),
    ssh &&
      !schemes.includes('ssh') &&
      problem(`${group}.ssh`, `does not apply to an ${schemes[0]} URL`, `Use \`${group}.http\`.`),
    http?.password !== undefined &&
      http.bearerToken !== undefined &&
      problem(`${group}.http.bearerToken`, `cannot be used with \`${group}.http.password\``, 'Set one of them.'),
    ssh?.password !== undefined &&
      ssh.privateKey === undefined &&
      problem(`${group}.ssh.password`, `is the passphrase of \`${group}.ssh.privateKey\`, which is not set`),
  ];
}

function recipeConflicts({ generateKey, ssh }: ClusterOptions, { scheme }: GitUrl): Finding[] {
  if (!generateKey) return [];
  const field = 'git.cluster.generateKey';
  const { algorithm = 'ecdsa', curve, bits } = generateKey;
  return [
    scheme !== 'ssh' && problem(field, `does not apply to an ${scheme} URL`),
    ssh?.privateKey !== undefined && problem(field, 'cannot be used with `git.cluster.ssh.privateKey`'),
    curve && algorithm !== 'ecdsa' && problem(`${field}.curve`, `needs \`${field}.algorithm\` to be ecdsa`),
    bits !== undefined && algorithm !== 'rsa' && problem(`${field}.bits`, `needs \`${field}.algorithm\` to be rsa`),
  ];
}

function urlOf(text: string): GitUrl {
  const parsed = parseGitUrl(text);
  if (!parsed) throw new TypeError('The URL was not checked');
  return parsed;
}

function httpAccess(url: GitUrl, http: Http = {}): Access {
  return { url: formatGitUrl(url), login: httpLogin(url, http), certificateAuthority: http.certificateAuthority };
}

function httpLogin(url: GitUrl, http: Http): HttpLogin {
  if (http.bearerToken !== undefined) return { kind: 'bearer', token: http.bearerToken };
  const password = http.password ?? url.password;
  if (password === undefined) return { kind: 'none' };
  return { kind: 'basic', username: http.username ?? url.username ?? 'git', password };
}

/** `git` is what people set out of habit, so it yields to a user in the URL. */
function withUser(url: GitUrl, username = 'git'): string {
  return formatGitUrl({ ...url, username: username === 'git' ? (url.username ?? username) : username });
}

function sshLogin(ssh: Ssh | undefined, group: string): SshLogin {
  const { privateKey, password, knownHosts, hostkeyAlgos } = ssh ?? {};
  return {
    kind: 'ssh',
    key: privateKey === undefined ? undefined : { text: privateKey, passphrase: password, group },
    pin: knownHosts === undefined ? undefined : { knownHosts, group },
    hostKeyAlgorithms: hostkeyAlgos?.length ? hostkeyAlgos : undefined,
  };
}
