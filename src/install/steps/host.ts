import { HostError } from '../../hosts/failures.js';
import type { Host } from '../../hosts/host.js';
import { FluxstrapError } from '../../support/errors.js';
import type { GeneratedKey, Operation } from '../../support/operation.js';
import { untilAborted } from '../../support/operation.js';
import type { HostChange, StepOf } from '../model/step.js';
import type { StepContext, StepResult, Write } from './context.js';

type ChangeOf<Name extends HostChange['do']> = HostChange & { readonly do: Name };

interface HostChangeKind<Change> {
  readonly noun: string;
  run(host: Host, change: Change): Promise<StepResult> | Promise<void>;
  done?(change: Change): string;
}

const hostChanges: { readonly [Name in HostChange['do']]: HostChangeKind<ChangeOf<Name>> } = {
  'create-repository': {
    noun: 'Repository',
    run: async (host, { settings }) => void (await host.createRepository(settings)),
    done: ({ name, settings }) => `Created the ${settings.visibility} repository ${name}`,
  },
  'set-visibility': {
    noun: 'Repository',
    run: (host, { visibility }) => host.setVisibility(visibility),
    done: ({ name, visibility }) => `Made ${name} ${visibility}`,
  },
  'grant-team': {
    noun: 'Team',
    run: (host, { name, role }) => host.grantTeam(name, role),
    done: ({ name, repository }) => `Gave ${name} access to ${repository}`,
  },
  'add-deploy-key': { noun: 'Deploy key', run: addDeployKey, done: ({ name }) => `Registered the deploy key ${name}` },
  'remove-deploy-key': {
    noun: 'Deploy key',
    run: (host, { id }) => host.removeDeployKey(id),
    done: ({ name }) => `Removed the old deploy key ${name}`,
  },
  'add-deploy-token': {
    noun: 'Deploy token',
    run: async (host, { name }) => ({ deployToken: await host.addDeployToken(name) }),
    done: ({ name }) => `Created the deploy token ${name}`,
  },
  'remove-deploy-token': {
    noun: 'Deploy token',
    run: (host, { id }) => host.removeDeployToken(id),
    done: ({ name }) => `Removed an old deploy token ${name}`,
  },
  'open-pull-request': {
    noun: 'Pull request',
    run: async (host, { name, base, title, body }) => ({
      pullRequest: await host.openPullRequest({ head: name, base, title, body }),
    }),
  },
  'close-pull-request': {
    noun: 'Pull request',
    run: async (host, { name, base }) => void (await host.closePullRequest({ head: name, base })),
    done: ({ name }) => `Withdrew the request to merge ${name}`,
  },
};

export function writeAtHost(change: HostChange): Write {
  return { action: change.do, object: `${hostChanges[change.do].noun} ${change.name}` };
}

export async function changeHost({ host, operation, perform }: StepContext, step: StepOf<'host'>): Promise<StepResult> {
  const kind: HostChangeKind<HostChange> = hostChanges[step.change.do];
  try {
    const result = await kind.run(host, step.change);
    if (!step.done && kind.done) operation.report({ type: 'done', message: kind.done(step.change) });
    return result ?? {};
  } catch (error) {
    const isRejected = error instanceof HostError && [400, 409, 422].includes(error.status);
    if (!step.otherwise || !isRejected) throw error;
    await perform(step.otherwise);
    return { performed: [] };
  }
}

async function addDeployKey(
  host: Host,
  { name, key, readOnly, displaces = [] }: ChangeOf<'add-deploy-key'>,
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
