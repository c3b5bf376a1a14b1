import type { Hosting } from '../../../spec/hosting.js';
import type { Spec } from '../../../spec/spec.js';
import type { Explanation } from '../../../support/errors.js';
import { FluxstrapError } from '../../../support/errors.js';
import type { Finding } from '../../model/finding.js';
import { refusal, warning } from '../../model/finding.js';
import type { HostFacts, HostingFacts } from '../model/facts.js';
import { hasOtherRole } from '../plan/hosting.js';

/** Refuses what would fail halfway through setting a repository up. */
export function* guardHosting(spec: Spec, { hosting: found, givenKey, deployKeys }: HostFacts): Iterable<Finding> {
  const wanted = spec.hosting;
  if (!wanted || !found) return;
  const { hostName, visibility, reconcile, readWriteKey } = wanted;
  const name = spec.git.host?.repository;
  const stays = (summary: string): Finding => warning({ summary, remedy: 'To change it, pass --reconcile.' });

  const obstacle = found.owner && obstacleToCreating(spec, wanted, found.owner);
  if (obstacle) {
    yield refusal({ summary: `${name} was not found on ${hostName}, and is not created`, ...obstacle });
    return;
  }
  if (found.repository && visibility && visibility !== found.repository.visibility && !reconcile) {
    yield stays(`${name} stays ${found.repository.visibility}`);
  }
  for (const [team, role] of wanted.teams) {
    const present = found.teams.get(team);
    if (present && role && hasOtherRole(spec, present, role) && !reconcile)
      yield stays(`${team} keeps the role ${present}`);
    if (found.teams.has(team)) continue;
    yield new FluxstrapError('invalid-input', {
      summary: `--team ${team} is not known to ${hostName}`,
      remedy: `Give ${wanted.teamNaming}, and check that \`git.host.token\` may see it.`,
    });
  }
  const listed = deployKeys.find(({ key }) => key === givenKey);
  if (listed?.readOnly !== readWriteKey) return;
  yield refusal({
    summary: `--private-key-file is the deploy key ${listed.title}, which may ${listed.readOnly ? 'only read' : 'also push'}`,
    remedy: `${listed.readOnly ? 'Leave out' : 'Pass'} --read-write-key, or remove that deploy key at the host.`,
  });
}

function obstacleToCreating(
  { delivery }: Spec,
  { owner }: Hosting,
  found: NonNullable<HostingFacts['owner']>,
): Omit<Explanation, 'summary'> | undefined {
  if (!delivery.isImmediate) {
    return {
      detail: 'Unless --push is direct, its branch must exist.',
      remedy: 'Check the name, or run once without --push.',
    };
  }
  if ('tokenUser' in found) {
    // The host would create it for the token's user, whatever the owner.
    if (found.tokenUser.toLowerCase() === owner.toLowerCase()) return undefined;
    return {
      detail: `\`git.host.token\` belongs to ${found.tokenUser}.`,
      remedy: 'Correct --owner, or leave --personal out.',
    };
  }
  if (found.isGroup) return undefined;
  return {
    detail: `${owner} is no organisation or group that \`git.host.token\` can see.`,
    remedy: 'Correct --owner, or pass --personal if it is your own account.',
  };
}
