import type { Filled } from './field.js';
import {
  type AppLogin,
  type AppOptions,
  appLogin,
  type HostLocation,
  type HostOptions,
  type HostSpec,
  hostTypeOf,
  locationOf,
} from './git-host.js';
import type { clusterAccessFields, httpFields, sshFields } from './git-login.js';
import { checkedUrl, formatGitUrl, type GitUrl } from './git-url.js';

export type HttpLogin =
  | { readonly kind: 'none' }
  | { readonly kind: 'basic'; readonly username: string; readonly password: string }
  | { readonly kind: 'bearer'; readonly token: string };

/** The SSH user is part of the URL. Each `group` names the option group that a value came from, for messages. */
export interface SshLogin {
  readonly kind: 'ssh';
  /** If unset, we use the user's own SSH set-up, and the cluster gets a generated key. */
  readonly key?:
    | { readonly text: string; readonly passphrase?: string | undefined; readonly group: string }
    | undefined;
  readonly pin?: { readonly knownHosts: string; readonly group: string } | undefined;
  readonly hostKeyAlgorithms?: readonly string[] | undefined;
}

export type Login = HttpLogin | SshLogin;

/** A URL and a login for the repository. */
export interface Access {
  readonly url: string;
  readonly login: Login | AppLogin;
  readonly certificateAuthority?: string | undefined;
}

export interface ClusterAccess extends Access {
  /** The source's `spec.provider`. */
  readonly provider?: ClusterOptions['provider'];
  /** The cluster is configured to have no login. A login that is merely unset may still be added by hand. */
  readonly withholdsLogin?: boolean;
  /** Whether the source has a `secretRef`. */
  readonly usesSecret: boolean;
}

type Http = Filled<typeof httpFields>;
type Ssh = Filled<typeof sshFields>;
export type ClusterOptions = Filled<typeof clusterAccessFields>;
export type KeyRecipe = NonNullable<ClusterOptions['generateKey']>;

export interface Logins {
  readonly http?: Http | undefined;
  readonly ssh?: Ssh | undefined;
  readonly githubApp?: AppOptions | undefined;
}

export interface AccessOptions extends Logins {
  readonly url: string;
  readonly host?: HostOptions | undefined;
  readonly cluster?: ClusterOptions | undefined;
}

export function pushAccess(git: AccessOptions): Access {
  const { http, ssh, githubApp, host } = git;
  const url = checkedUrl(git.url);
  if (url.scheme === 'ssh') return { url: withUser(url, ssh?.username), login: sshLogin(ssh, 'git.ssh') };
  const access = httpAccess(url, { ...http, password: http?.password ?? url.password ?? host?.token });
  return githubApp ? { ...access, login: appLogin(githubApp, url, host) } : access;
}

export function clusterAccess(git: AccessOptions): ClusterAccess {
  const url = clusterUrlOf(git);
  return url.scheme === 'ssh' ? clusterSshAccess(git, url) : clusterHttpAccess(git, url);
}

/** Undefined unless both the kind of host and a login for it are known. */
export function hostAccess(git: AccessOptions): HostSpec | undefined {
  const { http, host, githubApp } = git;
  const [url, location] = [checkedUrl(git.url), hostLocationOf(git)];
  const token = host?.token ?? (url.scheme === 'ssh' ? undefined : secretOf(http, url));
  const login = token === undefined ? githubApp && appLogin(githubApp, url, host) : { kind: 'token' as const, token };
  return location && login && { ...location, login, certificateAuthority: http?.certificateAuthority };
}

export function hostLocationOf({ url: text, host, githubApp, cluster }: AccessOptions): HostLocation | undefined {
  const url = checkedUrl(text);
  const type = host?.type ?? hostTypeOf(url) ?? ((githubApp ?? cluster?.githubApp) && 'github');
  return type && locationOf(url, type, host?.apiUrl);
}

export function clusterUrlOf(git: AccessOptions): GitUrl {
  const url = checkedUrl(git.cluster?.url ?? git.url);
  if (!git.cluster?.deployKey || git.cluster.url || url.scheme === 'ssh') return url;
  const repository = hostLocationOf(git)?.repository;
  const path = repository ? url.path.slice(url.path.lastIndexOf(`/${repository}`)) : url.path;
  return { scheme: 'ssh', host: url.host, path, port: undefined, username: undefined, password: undefined };
}

export function secretOf(http: Http | undefined, url: GitUrl | undefined): string | undefined {
  return http?.bearerToken ?? http?.password ?? url?.password;
}

function clusterHttpAccess({ cluster = {}, ...git }: AccessOptions, url: GitUrl): ClusterAccess {
  const pushUrl = checkedUrl(git.url);
  const hasOwnSecret = secretOf(cluster.http, cluster.url ? url : undefined) !== undefined;
  const { password, bearerToken, ...shared } = git.http ?? {};
  const login = pushUrl.scheme === 'ssh' ? {} : { username: pushUrl.username, password: pushUrl.password };
  const address = { ...url, username: url.username ?? login.username, password: url.password ?? login.password };
  const access = httpAccess(address, { ...(hasOwnSecret ? shared : git.http), ...cluster.http });

  const { provider } = cluster;
  if (hasOwnSecret) return { ...access, provider, usesSecret: true };
  const app = cluster.githubApp ?? ((provider ?? 'github') === 'github' ? git.githubApp : undefined);
  if (app) return { ...access, login: appLogin(app, url, git.host), provider: 'github', usesSecret: true };
  if (!provider) {
    const withholdsLogin = access.login.kind === 'none' && git.host?.token !== undefined;
    return { ...access, withholdsLogin, usesSecret: true };
  }
  // Flux reads a GitHub App or a CA only from a Secret.
  const usesSecret = provider === 'github' || access.certificateAuthority !== undefined;
  return { ...access, login: { kind: 'none' }, provider, withholdsLogin: true, usesSecret };
}

function clusterSshAccess({ cluster = {}, ...git }: AccessOptions, url: GitUrl): ClusterAccess {
  const pushUrl = checkedUrl(git.url);
  const [own, shared] = [sshLogin(cluster.ssh, 'git.cluster.ssh'), sshLogin(git.ssh, 'git.ssh')];
  const username = url.username ?? (pushUrl.scheme === 'ssh' ? pushUrl.username : undefined);
  const sharedUser = cluster.url && url.username ? undefined : git.ssh?.username;
  return {
    url: withUser({ ...url, username }, cluster.ssh?.username ?? sharedUser),
    login: {
      kind: 'ssh',
      key: own.key ?? (cluster.generateKey || cluster.deployKey ? undefined : shared.key),
      pin: own.pin ?? shared.pin,
      hostKeyAlgorithms: own.hostKeyAlgorithms ?? shared.hostKeyAlgorithms,
    },
    usesSecret: true,
  };
}

function httpAccess(url: GitUrl, http: Http): Access {
  return { url: formatGitUrl(url), login: httpLogin(url, http), certificateAuthority: http.certificateAuthority };
}

function httpLogin(url: GitUrl, http: Http): HttpLogin {
  if (http.bearerToken !== undefined) return { kind: 'bearer', token: http.bearerToken };
  const password = http.password ?? url.password;
  if (password === undefined) return { kind: 'none' };
  return { kind: 'basic', username: http.username ?? url.username ?? 'git', password };
}

/** Configurations often set the user to `git` out of habit, so a user in the URL takes precedence over `git`. */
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
