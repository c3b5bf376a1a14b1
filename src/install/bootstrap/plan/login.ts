import { managersOf } from '../../../cluster/ownership.js';
import { conditionOf } from '../../../cluster/readiness.js';
import { secretText, sourceOf } from '../../../flux/objects.js';
import { isSshSource, secretRefOf, urlOf } from '../../../flux/source/origin.js';
import type { PrivateKey } from '../../../git/ssh/keys.js';
import { sameRepository } from '../../../spec/git-url.js';
import { textAt } from '../../../support/data.js';
import type { KubeObject } from '../../../support/kube-object.js';
import { objectId } from '../../../support/kube-object.js';
import type { Probe } from '../../model/facts.js';
import { isReady } from '../../model/health.js';
import { liveSources } from '../../model/inputs.js';
import type { WantedSecret } from '../../model/secret.js';
import { storedSshIn } from '../../model/secret.js';
import type { Plan, Step } from '../../model/step.js';
import { only } from '../../model/step.js';
import { strayFieldPatch } from '../../model/stray-fields.js';
import { writeSecrets } from '../../plan/secrets.js';
import type { GitFacts } from '../model/facts.js';
import { lacksRepository } from '../model/facts.js';
import { keyRightsCheck, removeKey, withDeployKey } from './deploy-key.js';
import { appKeys, gitSecrets, httpKeys, sshKeys } from './git-secret.js';
import { planDeployToken } from './hosting.js';

export type LoginPlan = Pick<Plan, 'before' | 'after' | 'cleanup'>;

type Entry = readonly [key: string, value: WantedSecret['data'][string]];

/**
 * Gives the cluster its Git login. A Secret can hold one for SSH beside one for HTTP, so a cluster that changes
 * between them gets the new one before the push, and keeps the old one until the new one works.
 */
export function planLogin(facts: GitFacts, probe: Probe): LoginPlan {
  const { spec, install, live } = facts;
  const secrets = gitSecrets(facts);
  const overSsh = isSshSource(install.source);
  const isStaged = liveSources(live).some((source) => isReady(source) && isSshSource(source) !== overSsh);
  const isUnproven = liveSources(live).length > 0 && !syncsWantedUrl(facts) && spec.install.healthCheck !== 'skip';
  const unused = overSsh ? [...httpKeys, 'password'] : sshKeys.filter((key) => key !== 'password');

  const phaseOf = ([key, value]: Entry, found: KubeObject | undefined): keyof LoginPlan => {
    if (value === null) return found && unused.includes(key) && (isStaged || isUnproven) ? 'cleanup' : 'after';
    // These would break the login that is still in use.
    const isShared = appKeys.includes(key) || (key === 'password' && secretText(found, key) !== '') || key === 'ca.crt';
    return isStaged && !(found && isShared) ? 'before' : 'after';
  };
  const writesOf = (phase: keyof LoginPlan, wanted: readonly WantedSecret[] = secrets): Step[] => {
    const parts = wanted.flatMap((secret) => {
      const found = live.find(secret.ref);
      if (!found) return phase === (isStaged ? 'before' : 'after') ? secret : [];
      const data = Object.fromEntries(Object.entries(secret.data).filter((entry) => phaseOf(entry, found) === phase));
      const replaces = data.identity ? secret.replaces : undefined;
      return { ref: secret.ref, type: 'Opaque', data, ...(replaces && { replaces }) };
    });
    return writeSecrets(parts, live);
  };

  const first = isStaged ? 'before' : 'after';
  const spareWrites = (key: PrivateKey): Step[] => {
    const ssh: GitFacts['ssh'] = facts.ssh && { ...facts.ssh, origin: 'generated', key, replacesKey: true };
    return writesOf(first, gitSecrets({ ...facts, ssh }));
  };
  const token = planDeployToken(facts, writesOf(first).length > 0);
  // A key that no Secret is going to hold would be registered for nobody.
  const stored = secrets.length > 0 ? withDeployKey(facts, writesOf(first), spareWrites) : [];
  const entering = [...token.add, ...stored, ...showKey(facts, probe)];
  const dropped = facts.droppedKeys.map(removeKey);
  const managesKeys = [...only('host', stored), ...dropped].length > 0 && !lacksRepository(facts.atHost);
  const before: Step[] = managesKeys ? [keyRightsCheck(spec)] : [];
  const after = [...(isStaged ? writesOf('after') : entering), ...token.remove];
  // Remove the deploy key first, because a later run can identify it only through the Secret.
  const retiring = [...dropped, ...writesOf('cleanup')];
  const awaitsProof = isStaged || isUnproven || (dropped.length > 0 && liveSources(live).some(isReady));
  return {
    before: [...before, ...(isStaged ? entering : [])],
    after: awaitsProof ? after : [...retiring, ...after],
    cleanup: awaitsProof ? retiring : [],
  };
}

/** Whether we must try the cluster's login to know that it can read the repository. */
export function needsLoginTest(facts: GitFacts): boolean {
  const { spec, ssh } = facts;
  if (ssh)
    return ssh.origin === 'kept' && !spec.git.deployKey && (!syncsWantedUrl(facts) || formerUrl(facts) !== undefined);
  const { withholdsLogin = false, provider = 'generic' } = spec.git.clusterAccess;
  return withholdsLogin && provider === 'generic' && !spec.install.disableSecretCreation;
}

/** The address of another repository that the cluster reads now. */
export function formerUrl(facts: GitFacts): string | undefined {
  return presentSources(facts)
    .map(urlOf)
    .find((url) => !sameRepository(url, facts.spec.git.clusterAccess.url));
}

/** The public keys whose private halves are about to leave the cluster. */
export function leavingKeys(facts: GitFacts): string[] {
  return gitSecrets(facts).flatMap(({ ref, data }) => {
    const { identity, publicKey } = storedSshIn(facts.live.find(ref));
    return publicKey && 'identity' in data && data.identity !== identity ? publicKey : [];
  });
}

/** With the former provider, Flux could not fetch the commit that removes it. */
export function dropFormerProvider(facts: GitFacts): Step[] {
  const { install, live } = facts;
  const source = live.find(install.source);
  const provider = textAt(source, 'spec', 'provider');
  const patch = source && strayFieldPatch(install.source, source, 'provider');
  if (!source || !patch) return [];
  const wasOurs = managersOf(source, 'spec', 'provider').includes('flux');
  const ref = secretRefOf(install.source);
  const wanted = ref && gitSecrets(facts).find((secret) => objectId(secret.ref) === objectId(ref))?.data.githubAppID;
  const hasApp = wanted === undefined ? secretText(ref && live.find(ref), 'githubAppID') : wanted;
  if (!wasOurs && (provider !== 'github' || hasApp)) return [];
  return [{ do: 'patch', ref: install.source, patch, why: `loses the provider ${provider}` }];
}

function presentSources({ install, live }: GitFacts): KubeObject[] {
  return [install.source, ...live.roots.map(sourceOf)].flatMap((ref) => live.find(ref) ?? []);
}

function syncsWantedUrl(facts: GitFacts): boolean {
  const urls = [facts.spec.git.clusterAccess.url, urlOf(facts.install.source)];
  return presentSources(facts).some(
    (source) => urls.includes(urlOf(source)) && conditionOf(source, 'Ready')?.status === 'True',
  );
}

/**
 * Shows a generated key once it is safe in the Secret. A kept key that the repository does not accept is shown
 * again, since the run that made it may have died first.
 */
function showKey({ ssh, spec }: GitFacts, { loginError }: Probe): Step[] {
  if (!ssh || ssh.key instanceof Error || spec.git.deployKey || (ssh.origin !== 'generated' && !loginError)) return [];
  return [{ do: 'show-key', key: { publicKey: ssh.key.publicLine, url: spec.git.clusterAccess.url } }];
}
