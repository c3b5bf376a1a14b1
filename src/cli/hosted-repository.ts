import type { Host } from '../hosts/host.js';
import type { HostedRepository } from '../hosts/repositories.js';
import { FluxstrapError } from '../support/errors.js';
import type { Operation } from '../support/operation.js';
import type { HostedRequest } from './hosted-request.js';

export interface Setting {
  readonly request: HostedRequest;
  readonly host: Host;
  /** `owner/name` */
  readonly name: string;
  readonly report: Operation['report'];
}

/** Refuses what would fail halfway through `setUpRepository`. It writes nothing. */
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

/** Creates the repository unless it was found, and gives the teams their access. */
export async function setUpRepository(
  setting: Setting,
  found: HostedRepository | undefined,
): Promise<HostedRepository> {
  const { request, host, name, report } = setting;
  const { flags, visibility, teams, kind } = request;
  const repository =
    found ?? (await host.createRepository({ personal: flags.personal === true, visibility: visibility ?? 'private' }));
  if (!found) report({ type: 'done', message: `Created the ${repository.visibility} repository ${name}` });
  const leave = (summary: string): void =>
    report({ type: 'warning', summary, remedy: 'To change it, pass --reconcile.' });

  if (visibility && visibility !== repository.visibility) {
    if (flags.reconcile) {
      await host.setVisibility(visibility);
      report({ type: 'done', message: `Made ${name} ${visibility}` });
    } else leave(`${name} stays ${repository.visibility}`);
  }
  for (const [team, given] of teams) {
    const [held, role] = [await host.teamRole(team), given ?? 'maintain'];
    if (held === role || (held && kind.type === 'gitea')) continue;
    if (!held || flags.reconcile) {
      await host.grantTeam(team, role);
      report({ type: 'done', message: `Gave ${team} access to ${name}` });
    } else if (given) leave(`${team} keeps the role ${held}`);
  }
  return repository;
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
