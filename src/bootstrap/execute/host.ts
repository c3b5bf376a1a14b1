import { HostError } from '../../hosts/failures.js';
import type { Host } from '../../hosts/host.js';
import { FluxstrapError } from '../../support/errors.js';
import type { GeneratedKey, Operation } from '../../support/operation.js';
import { untilAborted } from '../../support/operation.js';
import type { HostChange } from '../model/step.js';

export type NewDeployToken = Awaited<ReturnType<Host['addDeployToken']>>;

/** Gives the token, if it made one. */
export async function changeHost(host: Host, change: HostChange): Promise<NewDeployToken | undefined> {
  if (change.do === 'add-deploy-token') return host.addDeployToken(change.name);
  if (change.do === 'create-repository') await host.createRepository(change.settings);
  else if (change.do === 'set-visibility') await host.setVisibility(change.visibility);
  else if (change.do === 'grant-team') await host.grantTeam(change.name, change.role);
  else if (change.do === 'add-deploy-key') await addDeployKey(host, change);
  else if (change.do === 'close-pull-request') await host.closePullRequest({ head: change.name, base: change.base });
  else if (change.do === 'remove-deploy-key') await host.removeDeployKey(change.id);
  else await host.removeDeployToken(change.id);
  return undefined;
}

export function doneAtHost(change: HostChange, repository: string): string {
  const { name } = change;
  if (change.do === 'create-repository') return `Created the ${change.settings.visibility} repository ${name}`;
  if (change.do === 'set-visibility') return `Made ${name} ${change.visibility}`;
  return {
    'grant-team': `Gave ${name} access to ${repository}`,
    'add-deploy-key': `Registered the deploy key ${name}`,
    'remove-deploy-key': `Removed the old deploy key ${name}`,
    'add-deploy-token': `Created the deploy token ${name}`,
    'remove-deploy-token': `Removed an old deploy token ${name}`,
    'close-pull-request': `Withdrew the request to merge ${name}`,
  }[change.do];
}

/** Whether the host understood a request, and does not accept what it holds. */
export function isRefusedByHost(error: unknown): boolean {
  return error instanceof HostError && [400, 409, 422].includes(error.status);
}

async function addDeployKey(
  host: Host,
  { name, key, readOnly, displaces = [] }: HostChange & { do: 'add-deploy-key' },
): Promise<void> {
  for (const { id } of displaces) await host.removeDeployKey(id);
  try {
    await host.addDeployKey({ title: name, key, readOnly });
  } catch (error) {
    await Promise.allSettled(displaces.map((former) => host.addDeployKey(former)));
    throw error;
  }
}

/** A token that lists keys may yet be unable to change them. No key has the ID 0, so this only asks for the right. */
export async function checkKeyRights(host: Host, repository: string): Promise<void> {
  await host.removeDeployKey('0').catch((cause: unknown) => {
    if (!(cause instanceof FluxstrapError) || cause.code !== 'host-login') throw cause;
    const { detail, remedy, field } = cause;
    const summary = `The login for the Git host cannot manage the deploy keys of ${repository}`;
    throw new FluxstrapError('host-login', { summary, detail, remedy, field }, { cause });
  });
}

export async function showKey({ onDeployKey, signal, report }: Operation, key: GeneratedKey): Promise<void> {
  if (onDeployKey) return untilAborted(Promise.resolve(onDeployKey(key)), signal);
  const remedy = `Add it as a deploy key:\n${key.publicKey}`;
  report({ type: 'warning', summary: `The cluster's key cannot read ${key.url}`, remedy });
}
