import type { RemoteBranch, Snapshot } from '../../git/types.js';
import type { Spec } from '../../spec/spec.js';
import { ClusterSsh } from '../observe/login.js';
import { readStoredSsh } from '../observe/stored-ssh.js';
import type { Run } from '../run.js';

/** A dry run of a bootstrap that would first create its repository. */

const nothing: Snapshot = {
  commit: undefined,
  entry: async () => undefined,
  list: async () => [],
  read: async () => new Map(),
};

/** The host has no deploy keys to list for it. */
export function withoutHost(spec: Spec): Spec {
  return { ...spec, git: { ...spec.git, host: undefined } };
}

/** The same run, with the repository as it would be just after its creation. */
export async function withNewRepository(run: Run): Promise<Run> {
  const branch: RemoteBranch = {
    ...run.branch,
    snapshot: async () => nothing,
    snapshotOf: async () => undefined,
    tags: async () => [],
  };
  const clusterSsh =
    run.clusterSsh &&
    new ClusterSsh(run.spec, {
      configuredKey: run.clusterSsh.keyOrigin === 'configured' ? await run.clusterSsh.key() : undefined,
      held: await readStoredSsh(run.cluster, run.spec.install),
      replacesKey: false,
      // The host tells its SSH address only for a repository that exists, so there is no server to ask yet.
      trust: async () => ({ keys: [], origin: 'scan' }),
    });
  // The key would be registered at the host, so nobody need be there to see it.
  const operation = { ...run.operation, onDeployKey: () => {} };
  return { ...run, operation, branch, clusterSsh, connectAsCluster: async () => branch };
}
