import type { Explanation } from '../support/errors.js';
import {
  type AccessOptions,
  type ClusterOptions,
  clusterUrlOf,
  hostAccess,
  hostLocationOf,
  type Logins,
  secretOf,
} from './git-access.js';
import { sshUser } from './git-login.js';
import { checkedUrl, type GitUrl } from './git-url.js';
import { type MaybeProblem, problem, problemsAmong } from './problems.js';

/** Conflicts between the URL options and the login options. */
export function accessConflicts(git: AccessOptions): Explanation[] {
  const { cluster = {} } = git;
  const [url, clusterUrl] = [checkedUrl(git.url), clusterUrlOf(git)];
  const allowsHttp = cluster.http?.allowInsecureHttp ?? git.http?.allowInsecureHttp;
  // The CA and the permission to use plain HTTP also apply to the host's API.
  const servesApi = usesHost(git) && secretOf(git.http, undefined) === undefined;
  return problemsAmong([
    ...urlConflicts('git.url', url, git.http?.allowInsecureHttp),
    ...(cluster.url ? urlConflicts('git.cluster.url', clusterUrl, allowsHttp) : []),
    ...loginConflicts('git', servesApi ? { ...git, http: undefined } : git, [url, clusterUrl]),
    ...loginConflicts('git.cluster', cluster, [clusterUrl]),
    ...appConflicts('git', git, url),
    ...appConflicts('git.cluster', cluster, cluster.url ? clusterUrl : undefined),
    ...keyConflicts(cluster, clusterUrl),
    ...providerConflicts(cluster, clusterUrl),
    ...(usesHost(git) ? hostConflicts(git) : []),
    url.scheme !== 'ssh' &&
      git.ssh?.privateKey !== undefined &&
      (cluster.ssh?.privateKey ?? cluster.generateKey ?? cluster.deployKey) !== undefined &&
      problem('git.ssh.privateKey', 'would serve neither the push nor the cluster', 'Leave it out.'),
  ]);
}

/** Conflicts between the cluster's login and `disableSecretCreation`. */
export function secretConflicts({ cluster, githubApp }: AccessOptions, disableSecretCreation = false): Explanation[] {
  return problemsAmong([
    cluster?.deployKey &&
      disableSecretCreation &&
      problem('git.cluster.deployKey', 'cannot be used with `disableSecretCreation`', 'Set one of them.'),
    cluster?.provider === 'github' &&
      !(cluster.githubApp ?? githubApp ?? disableSecretCreation) &&
      problem(
        'git.cluster.provider',
        'is github, which needs a GitHub App',
        'Set `git.cluster.githubApp`, or `disableSecretCreation` if you write the Secret.',
      ),
  ]);
}

function urlConflicts(field: string, { scheme, username, password }: GitUrl, allowsHttp = false): MaybeProblem[] {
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

function loginConflicts(group: string, { http, ssh }: Logins, urls: readonly GitUrl[]): MaybeProblem[] {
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

function appConflicts(group: string, { githubApp, http }: Logins, url: GitUrl | undefined): MaybeProblem[] {
  return [
    githubApp &&
      secretOf(http, url) !== undefined &&
      problem(`${group}.githubApp`, 'cannot be used with a password or bearer token', 'Set one of them.'),
  ];
}

function keyConflicts({ generateKey, deployKey, ssh }: ClusterOptions, { scheme }: GitUrl): MaybeProblem[] {
  if (!generateKey && !deployKey) return [];
  const recipe = 'git.cluster.generateKey';
  const field = deployKey ? 'git.cluster.deployKey' : recipe;
  const { algorithm = 'ecdsa', curve, bits } = generateKey ?? {};
  return [
    scheme !== 'ssh' && problem(field, `does not apply to an ${scheme} URL`),
    ssh?.privateKey !== undefined && problem(field, 'cannot be used with `git.cluster.ssh.privateKey`'),
    curve && algorithm !== 'ecdsa' && problem(`${recipe}.curve`, `needs \`${recipe}.algorithm\` to be ecdsa`),
    bits !== undefined && algorithm !== 'rsa' && problem(`${recipe}.bits`, `needs \`${recipe}.algorithm\` to be rsa`),
  ];
}

function providerConflicts({ provider, githubApp, deployKey, ...own }: ClusterOptions, url: GitUrl): MaybeProblem[] {
  const field = githubApp ? 'git.cluster.githubApp' : 'git.cluster.provider';
  if (!provider && !githubApp) return [];
  if (deployKey) return [problem(field, 'cannot be used with `git.cluster.deployKey`', 'Set one of them.')];
  return [
    url.scheme === 'ssh' && problem(field, 'does not apply to an SSH URL', 'Set `git.cluster.url` to an https URL.'),
    githubApp && provider && provider !== 'github' && problem(field, 'needs `git.cluster.provider` to be github'),
    !githubApp &&
      provider !== 'generic' &&
      secretOf(own.http, own.url ? url : undefined) !== undefined &&
      problem(field, `is ${provider}, with which Flux ignores the cluster's password or token`, 'Set one of them.'),
  ];
}

function usesHost({ host, githubApp, cluster }: AccessOptions): boolean {
  return (host ?? githubApp ?? cluster?.githubApp ?? cluster?.deployKey) !== undefined;
}

function hostConflicts(git: AccessOptions): MaybeProblem[] {
  const { http, githubApp, cluster } = git;
  const location = hostLocationOf(git);
  if (!location)
    return [problem('git.host.type', 'is required for this `git.url`', 'Set it to github, gitlab or gitea.')];
  // An API URL that is derived from an http Git URL needs no error of its own: the Git URL already has one.
  const allowsHttp = http?.allowInsecureHttp || git.host?.apiUrl === undefined;
  return [
    !/^[^/]+(\/[^/]+)+$/.test(location.repository) &&
      problem('git.url', `must end in owner/name on a ${location.type} host`),
    /^http:/i.test(location.apiUrl) &&
      !allowsHttp &&
      problem('git.host.apiUrl', 'is not encrypted', 'Use https, or set `git.http.allowInsecureHttp`.'),
    (githubApp ?? cluster?.githubApp) &&
      location.type !== 'github' &&
      problem(githubApp ? 'git.githubApp' : 'git.cluster.githubApp', `does not apply to a ${location.type} host`),
    cluster?.deployKey &&
      !hostAccess(git) &&
      problem('git.cluster.deployKey', 'needs a token that may manage deploy keys', 'Set `git.host.token`.'),
  ];
}
