import { conditionOf } from '../../cluster/readiness.js';
import { isFault } from '../../git/fault.js';
import { sameRepository } from '../../spec/git-url.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { untilAborted } from '../../support/operation.js';
import { sourceOf } from '../model/flux-objects.js';
import type { Install } from '../model/install.js';
import { urlOf } from '../model/origin.js';
import type { Live } from '../observe/cluster.js';
import type { Run } from '../run.js';

export interface Sides {
  readonly install: Install;
  readonly live: Live;
}

/** Refuses, before anything is written, a run that would leave the cluster without a working SSH login. */
export async function guardDeployKey(run: Run, sides: Sides): Promise<void> {
  const { clusterSsh, operation, spec } = run;
  if (!clusterSsh) return;
  const { url } = spec.git.clusterAccess;
  if (clusterSsh.keyOrigin === 'generated' && !operation.onDeployKey && !run.registeredKey) {
    throw new FluxstrapError('invalid-input', {
      summary: `The cluster has no key for ${url}, and there is nobody to show a new one to`,
      remedy:
        'Set `git.ssh.privateKey` or `git.cluster.deployKey`. To have a key generated, run the CLI in a terminal or with --silent, or give the library onDeployKey.',
    });
  }
  await clusterSsh.hostTrust();
  if (run.registeredKey) return;
  const former = liveSources(sides).find((source) => !sameRepository(urlOf(source), url));
  const denial = clusterSsh.keyOrigin === 'kept' && former && (await denialOf(run));
  if (!denial) return;
  throw new FluxstrapError('git-login', {
    summary: `The cluster's key, kept from ${urlOf(former)}, cannot read ${url}`,
    detail: denial.detail,
    remedy: [
      'Add it to the repository as a deploy key, and run again:',
      (await clusterSsh.key()).publicLine,
      'If the host allows a key on one repository only, remove identity from the Secret to get a new one.',
    ].join('\n'),
  });
}

/**
 * Shows a generated key once it is safe in the Secret. A kept key that the repository does not accept is shown
 * again, since the run that made it may have died first.
 */
export async function announceDeployKey(run: Run, sides: Sides): Promise<void> {
  const { clusterSsh, operation, spec } = run;
  if (!clusterSsh || clusterSsh.keyOrigin === 'configured') return;
  const { url } = spec.git.clusterAccess;
  if (clusterSsh.keyOrigin === 'kept') {
    if (Object.keys(spec.git.generatedKey).length > 0) {
      const message = 'The cluster keeps its key; to get a new one, remove identity from the Secret';
      operation.report({ type: 'done', message });
    }
    const syncs = (source: KubeObject): boolean =>
      urlOf(source) === url && conditionOf(source, 'Ready')?.status === 'True';
    if (liveSources(sides).some(syncs) || !(await denialOf(run))) return;
  }
  const key = { publicKey: (await clusterSsh.key()).publicLine, url };
  if (operation.onDeployKey) return untilAborted(Promise.resolve(operation.onDeployKey(key)), operation.signal);
  const remedy = `Add it as a deploy key:\n${key.publicKey}`;
  operation.report({ type: 'warning', summary: `The cluster's key cannot read ${url}`, remedy });
}

function liveSources({ install, live }: Sides): KubeObject[] {
  return [install.source, ...live.roots.map(sourceOf)].flatMap((ref) => live.find(ref) ?? []);
}

/** Reads as the cluster would. Any other failure proves nothing: the cluster's address may be one that this machine cannot reach. */
export async function denialOf({ operation, clusterSsh, connectAsCluster }: Run): Promise<FluxstrapError | undefined> {
  try {
    await (await connectAsCluster(await clusterSsh?.key())).tags(operation);
  } catch (error) {
    if (isFault(error, 'denied', 'no-repository')) return error;
    if (!isFault(error, 'unreachable')) throw error;
    operation.report({
      type: 'warning',
      summary: `The cluster's ${clusterSsh ? 'key' : 'access'} could not be tested`,
      detail: error.detail,
    });
  }
  return undefined;
}
