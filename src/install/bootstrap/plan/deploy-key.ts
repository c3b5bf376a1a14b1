import { pathOf } from '../../../flux/objects.js';
import { isSshSource } from '../../../flux/source/origin.js';
import type { PrivateKey } from '../../../git/ssh/keys.js';
import type { DeployKey } from '../../../hosts/deploy-keys.js';
import type { Spec } from '../../../spec/spec.js';
import { credentialTitle } from '../../../spec/spec.js';
import { isReady } from '../../model/health.js';
import { liveSources } from '../../model/inputs.js';
import type { Step, StepOf } from '../../model/step.js';
import type { GitFacts, HostFacts } from '../model/facts.js';

/** The title that the flux CLI uses. With `git.push` never, many clusters may share a path, so each adds its own ID. */
export function keyTitle(spec: Spec, clusterId: string | undefined): string | undefined {
  const title = credentialTitle(spec);
  return spec.delivery.writesFiles ? title : clusterId && `${title}-${clusterId}`;
}

/** The host's deploy key that matches the key in the cluster's Secret. */
export function storedDeployKey({ deployKeys, storedKey }: HostFacts): DeployKey | undefined {
  return deployKeys.find(({ key }) => key === storedKey);
}

export function hasWrongKeyAccess({ git }: Spec, atHost: HostFacts): boolean {
  const entry = git.deployKey && storedDeployKey(atHost);
  return entry !== undefined && entry.readOnly !== (git.deployKey === 'read-only');
}

/** Adds the steps that register the cluster's key at the host to the `writes` that store it. */
export function withDeployKey(
  facts: GitFacts,
  writes: readonly Step[],
  writeSpare: (key: PrivateKey) => Step[],
): Step[] {
  const { spec, ssh, atHost, live } = facts;
  const { deployKey, host } = spec.git;
  if (!deployKey || !ssh || ssh.key instanceof Error) return [...writes];
  const isWrong = hasWrongKeyAccess(spec, atHost);
  const name = keyTitle(spec, atHost.clusterId) ?? '';
  // A title contains a path. After a move, a new cluster at the old path would remove the key as stale.
  const isMoving = live.roots.some((root) => pathOf(root) !== pathOf(facts.install.root));
  const isMistitled = isMoving && ownStoredDeployKey(spec, atHost).some(({ title }) => title !== name);
  if (!isWrong && !isMistitled && storedDeployKey(atHost)?.key === ssh.key.publicLine) return [...writes];

  const drift = [
    isWrong
      ? `The deploy key ${storedDeployKey(atHost)?.title} is not ${deployKey}`
      : `The deploy key ${name} is missing at the host`,
  ];
  const add = ({ publicLine: key }: PrivateKey, displaces: readonly DeployKey[] = []): StepOf<'host'> => ({
    do: 'host',
    change: { do: 'add-deploy-key', name, key, readOnly: deployKey === 'read-only', displaces },
    drift,
  });
  const stale = [
    ...new Set([...atHost.deployKeys.filter(({ title }) => title === name), ...ownStoredDeployKey(spec, atHost)]),
  ];
  if (ssh.replacesKey && liveSources(live).some((source) => isReady(source) && isSshSource(source))) {
    // The key that works stays until the host has taken its successor. Gitea allows a title once.
    const displaced = stale.filter(({ title }) => host?.type === 'gitea' && title === name);
    return [add(ssh.key, displaced), ...writes, ...stale.filter((entry) => !displaced.includes(entry)).map(removeKey)];
  }
  // The host may reject a kept key that an account or another repository has. Only then is the spare key used.
  const otherwise = ssh.spareKey && [add(ssh.spareKey), ...writeSpare(ssh.spareKey)];
  // Of two runs, only the one that stored its key registers it. A run that dies here leaves no stale key behind.
  return [...writes, ...stale.map(removeKey), { ...add(ssh.key), ...(otherwise && { otherwise }) }];
}

/** If the cluster has a key, only that key is removed, since a newer cluster may have taken the title. */
export function unregisterKey(spec: Spec, atHost: HostFacts): Step[] {
  if (!spec.git.deployKey) return [];
  const title = keyTitle(spec, atHost.clusterId);
  const entries = atHost.storedKey
    ? ownStoredDeployKey(spec, atHost)
    : atHost.deployKeys.filter((entry) => entry.title === title);
  return entries.map(removeKey);
}

export function removeKey({ id, title }: DeployKey): Step {
  return { do: 'host', change: { do: 'remove-deploy-key', name: title, id } };
}

/** A key with a custom title may be used by others. Our titles start with the namespace, whatever the branch or Secret. */
function ownStoredDeployKey({ install }: Spec, atHost: HostFacts): DeployKey[] {
  const entry = storedDeployKey(atHost);
  return entry?.title.startsWith(`${install.namespace}-`) ? [entry] : [];
}

export function keyRightsCheck({ git }: Spec): Step {
  return { do: 'check-key-rights', repository: git.host?.repository ?? '' };
}
