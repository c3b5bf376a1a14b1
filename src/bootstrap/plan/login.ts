import { textAt, valueAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import { announceDeployKey, denialOf, guardDeployKey, type Sides } from '../guards/login.js';
import { secretRef } from '../model/flux-objects.js';
import type { Run } from '../run.js';
import { gitSecrets } from './git-secret.js';
import { writeSecret } from './secrets.js';

/** Refuses, before anything is written, a run that would leave the cluster unable to read the repository. */
export async function guardClusterLogin(run: Run, sides: Sides): Promise<void> {
  await guardLoginByReading(run, sides);
  if ((await deployKeyDrift(run, sides)).length > 0) await run.registeredKey?.proveRights();
}

/** The part that a dry run can do: only a request to change a deploy key shows the right to do so. */
export async function guardLoginByReading(run: Run, sides: Sides): Promise<void> {
  await guardMissingLogin(run);
  await guardDeployKey(run, sides);
  run.registeredKey?.claim();
}

/** What converging would repair at the Git host. */
export async function deployKeyDrift(run: Run, { install, live }: Sides): Promise<string[]> {
  const { registeredKey, clusterSsh } = run;
  // A key that no Secret is going to hold would be registered for nobody.
  if (!registeredKey || !clusterSsh || (await gitSecrets(run, install, live)).length === 0) return [];
  const drift = registeredKey.driftOf((await clusterSsh.key()).publicLine);
  return drift ? [drift] : [];
}

/** Has the repository accept the key that is now in the Secret. Gives what changed at the host. */
export async function publishClusterKey(run: Run, sides: Sides): Promise<string[]> {
  const { registeredKey, clusterSsh, cluster } = run;
  if (!registeredKey || !clusterSsh) {
    await announceDeployKey(run, sides);
    return [];
  }
  const changes = await deployKeyChanges(run, sides);
  if (changes.length === 0) return [];
  try {
    await registeredKey.register((await clusterSsh.key()).publicLine);
  } catch (error) {
    if (clusterSsh.keyOrigin !== 'kept' || !refusesKey(error)) throw error;
    // The host knows the kept key as an account's, or another repository's. It may work, so it goes last.
    clusterSsh.replaceKey();
    await registeredKey.register((await clusterSsh.key()).publicLine);
    for (const secret of await gitSecrets(run, sides.install, sides.live)) await writeSecret(cluster, secret);
  }
  return changes;
}

/** Named as objects are in a list of changes. */
export async function deployKeyChanges(run: Run, sides: Sides): Promise<string[]> {
  return (await deployKeyDrift(run, sides)).map(() => `Deploy key ${run.registeredKey?.title}`);
}

/**
 * kustomize-controller co-owns the field, so leaving it out of our apply does not remove it, and with the former
 * provider Flux could not fetch the commit that does.
 */
export async function dropFormerProvider({ cluster }: Run, { install, live }: Sides): Promise<void> {
  const source = live.find(install.source);
  const provider = textAt(source, 'spec', 'provider');
  if (!source || !provider || textAt(install.source, 'spec', 'provider')) return;
  const wasOurs = source.metadata.managedFields?.some(
    ({ manager, fieldsV1 }) => manager === 'flux' && valueAt(fieldsV1, 'f:spec', 'f:provider') !== undefined,
  );
  const name = textAt(install.source, 'spec', 'secretRef', 'name');
  const secret = name && (await cluster.get(secretRef(name, source.metadata.namespace)));
  const lacksApp = provider === 'github' && !textAt(secret, 'data', 'githubAppID');
  if (wasOurs || lacksApp) await cluster.patch(install.source, { spec: { provider: null } });
}

function refusesKey(error: unknown): boolean {
  return error instanceof FluxstrapError && error.code === 'host' && /\(HTTP (400|409|422)\)$/.test(error.detail ?? '');
}

async function guardMissingLogin(run: Run): Promise<void> {
  const { git, install } = run.spec;
  const { url, withholdsLogin, provider = 'generic' } = git.clusterAccess;
  if (!withholdsLogin || provider !== 'generic' || install.disableSecretCreation) return;
  const denial = await denialOf(run);
  if (!denial) return;
  throw new FluxstrapError('git-login', {
    summary: `The cluster would have no login, and ${url} needs one`,
    detail: git.clusterAccess.provider
      ? 'With `git.cluster.provider`, the cluster gets no login but its own.'
      : '`git.host.token` never reaches the cluster.',
    remedy: 'Set `git.cluster.deployKey`, or `git.cluster.http.password`.',
  });
}
