import type { Host } from '../../hosts/host.js';
import type { HostedRepository } from '../../hosts/repositories.js';
import { FluxstrapError } from '../../support/errors.js';
import type { Operation } from '../../support/operation.js';
import type { HostedRequest } from './request.js';

export interface Setting {
  readonly request: HostedRequest;
  readonly host: Host;
  /** `owner/name` */
  readonly name: string;
  readonly report: Operation['report'];
}

/** One write at the host. */
export interface HostChange {
  /** As objects are named in a list of changes. */
  readonly name: string;
  readonly make: () => Promise<unknown>;
  /** What to report afterwards. */
  readonly done: string;
}

/** Refuses what would fail halfway through setting the repository up. It writes nothing. */
export async function checkRepository(setting: Setting, found: HostedRepository | undefined): Promise<void> {
  const { request, host } = setting;
  if (!found) await checkOwner(setting);
  for (const team of request.teams.keys()) {
    if (await host.hasTeam(team)) continue;
    throw new FluxstrapError('invalid-input', {
      summary: `--team ${team} is not known to ${request.kind.name}`,
      remedy: `Give ${request.kind.team}, and check that \`git.host.token\` may see it.`,
    });
  }
}

/** Creates the repository, where it was not found. */
export async function createRepository({ request, host, name, report }: Setting): Promise<HostedRepository> {
  const { flags, visibility = 'private' } = request;
  const repository = await host.createRepository({ personal: flags.personal === true, visibility });
  report({ type: 'done', message: `Created the ${repository.visibility} repository ${name}` });
  return repository;
}

/** What its visibility and its teams need. It writes nothing. `repository` is undefined in a dry run that found none. */
export async function accessChanges(setting: Setting, repository: HostedRepository | undefined): Promise<HostChange[]> {
  const { request, host, name, report } = setting;
  const { flags, visibility, teams, kind } = request;
  const changes: HostChange[] = [];
  const leave = (summary: string): void =>
    report({ type: 'warning', summary, remedy: 'To change it, pass --reconcile.' });

  if (repository && visibility && visibility !== repository.visibility) {
    const make = (): Promise<void> => host.setVisibility(visibility);
    if (flags.reconcile) changes.push({ name: `Repository ${name}`, make, done: `Made ${name} ${visibility}` });
    else leave(`${name} stays ${repository.visibility}`);
  }
  for (const [team, given] of teams) {
    const [held, role] = [repository && (await host.teamRole(team)), given ?? 'maintain'];
    if (held === role || (held && kind.type === 'gitea')) continue;
    const make = (): Promise<void> => host.grantTeam(team, role);
    if (!held || flags.reconcile) changes.push({ name: `Team ${team}`, make, done: `Gave ${team} access to ${name}` });
    else if (given) leave(`${team} keeps the role ${held}`);
  }
  return changes;
}

async function checkOwner({ request: { flags, owner, kind }, host, name }: Setting): Promise<void> {
  const refuse = (detail: string, remedy: string): FluxstrapError =>
    new FluxstrapError('refused', {
      summary: `${name} was not found on ${kind.name}, and is not created`,
      detail,
      remedy,
    });
  if ((flags.push ?? 'direct') !== 'direct') {
    throw refuse(`With --push=${flags.push} its branch must exist.`, 'Check the name, or run once without --push.');
  }
  if (flags.personal) {
    // The host would create it for the token's user, whatever the owner.
    const user = await host.user();
    if (user.toLowerCase() === owner.toLowerCase()) return;
    throw refuse(`\`git.host.token\` belongs to ${user}.`, 'Correct --owner, or leave --personal out.');
  }
  if (await host.ownerIsGroup()) return;
  throw refuse(
    `${owner} is no organisation or group that \`git.host.token\` can see.`,
    'Correct --owner, or pass --personal if it is your own account.',
  );
}
