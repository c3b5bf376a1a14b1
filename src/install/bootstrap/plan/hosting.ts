import { secretRef } from '../../../flux/objects.js';
import type { Role } from '../../../spec/hosting.js';
import type { Spec } from '../../../spec/spec.js';
import { credentialTitle } from '../../../spec/spec.js';
import { sha256 } from '../../../support/digest.js';
import type { HostChange, Plan, Step } from '../../model/step.js';
import type { GitFacts, HostFacts } from '../model/facts.js';

/** What `bootstrap github`, `gitlab` and `gitea` add to a plan. */

export function planHosting(spec: Spec, atHost: HostFacts): Pick<Plan, 'setup' | 'before'> {
  const [wanted, found] = [spec.hosting, atHost.hosting];
  if (!wanted || !found) return { setup: [], before: [] };
  const { personal, visibility, reconcile } = wanted;
  const name = spec.git.host?.repository ?? '';
  const settings = { personal, visibility: visibility ?? 'private' };
  const changes: HostChange[] = [];
  if (found.repository && visibility && visibility !== found.repository.visibility && reconcile) {
    changes.push({ do: 'set-visibility', name, visibility });
  }
  for (const [team, role = 'maintain'] of wanted.teams) {
    const present = found.teams.get(team);
    if (!present || (reconcile && hasOtherRole(spec, present, role)))
      changes.push({ do: 'grant-team', name: team, role, repository: name });
  }
  const { givenKey: key, deployKeys } = atHost;
  // A key that the user made may serve others too, so it is added but never replaced or removed.
  if (key && !deployKeys.some((entry) => entry.key === key)) {
    // Gitea allows a title once.
    const title = `${credentialTitle(spec)}-${sha256(key).slice(0, 8)}`;
    changes.push({ do: 'add-deploy-key', name: title, key, readOnly: !wanted.readWriteKey });
  }
  return {
    setup: found.repository ? [] : [hostStep({ do: 'create-repository', name, settings })],
    before: changes.map(hostStep),
  };
}

/** A team on Gitea has one role for all its repositories. */
export function hasOtherRole({ git }: Spec, present: string, wanted: Role): boolean {
  return present !== wanted && git.host?.type !== 'gitea';
}

/** A GitLab deploy token is made only where a Secret is about to take it. */
export function planDeployToken(
  { spec, atHost: { hosting } }: GitFacts,
  writesSecret: boolean,
): Record<'add' | 'remove', Step[]> {
  if (!spec.hosting?.deployToken || !hosting || !(hosting.keptToken || writesSecret)) return { add: [], remove: [] };
  const name = credentialTitle(spec);
  const secret = secretRef(spec.install.secretName, spec.install.namespace);
  const stale = hosting.deployTokens.filter(
    (token) => token.name === name && token.username !== hosting.keptToken?.username,
  );
  return {
    add: hosting.keptToken ? [] : [hostStep({ do: 'add-deploy-token', name, secret })],
    // Clusters that only follow a path share the name.
    remove: (spec.delivery.writesFiles ? stale : []).map(({ id, username }) => ({
      ...hostStep({ do: 'remove-deploy-token', name, id }),
      done: `Removed the old deploy token ${username}`,
    })),
  };
}

function hostStep(change: HostChange): Step {
  return { do: 'host', change };
}
