import { secretRef, secretText } from '../../../flux/objects.js';
import { urlOf } from '../../../flux/source/origin.js';
import { formatKnownHosts, hostNameOf, keysFor, trustsAny } from '../../../git/ssh/known-hosts.js';
import type { Access } from '../../../spec/git-access.js';
import { githubApi } from '../../../spec/git-host.js';
import type { InstallSpec } from '../../../spec/install.js';
import type { Spec } from '../../../spec/spec.js';
import { textAt } from '../../../support/data.js';
import type { KubeObject, ObjectRef } from '../../../support/kube-object.js';
import type { SyncedInstall } from '../../model/install.js';
import type { WantedSecret } from '../../model/secret.js';
import { isManagedInGit, storedSshIn, wroteKey } from '../../model/secret.js';
import type { GitFacts, SshFacts } from '../model/facts.js';

type Data = WantedSecret['data'];

export const httpKeys: readonly string[] = ['username', 'bearerToken'];
/** `password` is also the passphrase of `identity`. */
export const sshKeys: readonly string[] = ['password', 'identity', 'identity.pub', 'known_hosts'];
export const appKeys: readonly string[] = [
  'githubAppID',
  'githubAppInstallationID',
  'githubAppInstallationOwner',
  'githubAppPrivateKey',
  'githubAppBaseURL',
];

export function gitSecretRefs(spec: InstallSpec, { source }: SyncedInstall): ObjectRef[] {
  const names = new Set([spec.secretName, textAt(source, 'spec', 'secretRef', 'name') ?? spec.secretName]);
  return [...names].map((name) => secretRef(name, source.metadata.namespace));
}

/** The Secrets with the cluster's Git login. One that is no longer needed is emptied of its login, but not created. */
export function gitSecrets(facts: GitFacts): WantedSecret[] {
  const { install, live, ssh } = facts;
  const { install: spec, git } = facts.spec;
  if (spec.disableSecretCreation || awaitsMerge(facts)) return [];
  const isOurs = (ref: ObjectRef, found = live.find(ref)): boolean => {
    if (!found) return git.clusterAccess.usesSecret;
    // A Secret that only a patch names is the user's, unless it is we who made it.
    return ref.metadata.name === spec.secretName || wroteKey(found);
  };
  const refs = gitSecretRefs(spec, install).filter((ref) => isOurs(ref) && !isManagedInGit(ref, install, live));
  return refs.map((ref) => {
    const data = secretData(facts, live.find(ref));
    // Of two runs that each generate a key, only the first to store it may go on to show or register it.
    const isNewKey = ssh?.origin === 'generated' && data.identity;
    const replaces = { identity: storedSshIn(live.find(ref)).identity };
    return { ref, type: 'Opaque', data, ...(isNewKey && { replaces }) };
  });
}

/** Until a new address or provider is merged, the login for it would lock the cluster out of the old one. */
function awaitsMerge({ spec, committed: install, live }: GitFacts): boolean {
  const { url, provider } = spec.git.clusterAccess;
  const holdsOurApp = gitSecretRefs(spec.install, install).some((ref) => wroteKey(live.find(ref), 'githubAppID'));
  const changesProvider =
    (provider !== undefined || holdsOurApp) && textAt(install.source, 'spec', 'provider') !== provider;
  return !spec.delivery.isImmediate && live.roots.length > 0 && (urlOf(install.source) !== url || changesProvider);
}

function secretData(facts: GitFacts, live: KubeObject | undefined): Data {
  const { spec, ssh } = facts;
  const { login, certificateAuthority } = spec.git.clusterAccess;
  // A CA that somebody else added may be all that lets the cluster trust a server which this machine trusts anyway.
  const setsAuthority = certificateAuthority !== undefined || wroteKey(live, 'ca.crt');
  return {
    ...Object.fromEntries(keysToClear(facts, live).map((key) => [key, null])),
    ...(ssh ? sshData(spec, ssh, live) : loginData(login)),
    ...(setsAuthority && { 'ca.crt': certificateAuthority ?? null }),
  };
}

function keysToClear({ spec, ssh }: GitFacts, live: KubeObject | undefined): readonly string[] {
  const { deployKey, clusterAccess } = spec.git;
  const { login, withholdsLogin, provider } = clusterAccess;
  // Where the configuration names no provider, a patch may, for an App that the user added by hand.
  const staleApp = provider || deployKey ? appKeys : appKeys.filter((key) => wroteKey(live, key));
  if (login.kind === 'none' && !withholdsLogin) return staleApp;
  if (!keepsKeyOf(ssh, live)) return [...staleApp, ...httpKeys, ...sshKeys];
  // A run that stored the key beside a token may have ended before it could remove that.
  const needsPassword = !ssh || ssh.key instanceof Error || ssh.key.forFlux.passphrase !== undefined;
  const leftover = !needsPassword && secretText(live, 'username') ? ['password'] : [];
  return deployKey || httpKeys.some((key) => wroteKey(live, key)) ? [...staleApp, ...httpKeys, ...leftover] : staleApp;
}

function loginData(login: Access['login']): Data {
  if (login.kind === 'basic') return { username: login.username, password: login.password };
  if (login.kind === 'bearer') return { bearerToken: login.token };
  if (login.kind !== 'github-app') return {};
  const { appId, installationId, privateKey, apiUrl, repository } = login;
  return {
    githubAppID: String(appId),
    // Flux wants exactly one of these two.
    ...(installationId === undefined
      ? { githubAppInstallationOwner: repository.split('/')[0] ?? '' }
      : { githubAppInstallationID: String(installationId) }),
    githubAppPrivateKey: privateKey,
    githubAppBaseURL: apiUrl === githubApi ? null : apiUrl,
  };
}

export function keepsKeyOf(ssh: SshFacts | undefined, secret: KubeObject | undefined): boolean {
  return ssh !== undefined && !ssh.replacesKey && storedSshIn(secret).identity !== undefined;
}

/** Values that are equivalent to ours keep their bytes, so that a Secret written by another tool is no drift. */
function sshData(spec: Spec, ssh: SshFacts, secret: KubeObject | undefined): Record<string, string | null> {
  const live = storedSshIn(secret);
  const knownHosts = wantedKnownHosts(spec, ssh, live.knownHosts ?? '');
  if (keepsKeyOf(ssh, secret) || ssh.key instanceof Error) return { known_hosts: knownHosts };
  const { publicLine, forFlux } = ssh.key;
  const isSame = live.identity?.replaceAll('\r\n', '\n').trimEnd() === forFlux.identity.trimEnd();
  return {
    identity: (isSame && live.identity) || forFlux.identity,
    'identity.pub': live.publicKey?.startsWith(publicLine) ? live.publicKey : `${publicLine}\n`,
    password: forFlux.passphrase ?? null,
    known_hosts: knownHosts,
  };
}

function wantedKnownHosts({ git, install }: Spec, { hostKeys }: SshFacts, live: string): string {
  const { url, login } = git.clusterAccess;
  const name = hostNameOf(url);
  // Flux offers the key types of every line to any host, so the lines of other hosts stay only for submodules.
  const isNeeded = (line: string): unknown =>
    line.trim() && (install.recurseSubmodules || keysFor(line, name).length > 0);
  const neededOf = (text: string): string =>
    text
      .split('\n')
      .filter(isNeeded)
      .map((line) => `${line.trim()}\n`)
      .join('');
  if (login.kind === 'ssh' && login.pin) {
    const pinned = neededOf(login.pin.knownHosts);
    return neededOf(live) === pinned ? live : pinned;
  }
  return trustsAny(keysFor(live, name)) ? live : neededOf(live) + formatKnownHosts(name, hostKeys);
}
