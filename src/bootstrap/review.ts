import { describeObject } from '../support/kube-object.js';
import { isHealthy } from './changes.js';
import { deployKeyChanges } from './cluster-login.js';
import type { Sources } from './draft.js';
import { follow } from './follow.js';
import { rootsToHold } from './handover.js';
import { survey } from './observe.js';
import { plan } from './plan.js';
import type { Run } from './run.js';
import { staleSecrets } from './secrets.js';

export interface Review {
  readonly version: string;
  /** The paths that a commit would change. */
  readonly files: readonly string[];
  /** The objects that would be created, changed or handed over. */
  readonly objects: readonly string[];
  readonly healthy: boolean;
}

/** Plans and guards as converging does, and writes nothing. */
export async function review(run: Run, sources: Sources): Promise<Review> {
  const { spec, cluster, branch, operation } = run;
  operation.report({ type: 'step', message: 'Reading Git and the cluster' });
  const snapshot = await branch.snapshot(operation);
  return run.takeTurn(async () => {
    const known = await survey(cluster, spec.install.namespace);
    const direct = spec.git.push === 'direct' ? await plan(run, snapshot, known, sources) : undefined;
    const { draft, plan: planned } = direct
      ? { draft: direct, plan: direct }
      : await follow(run, snapshot, known, sources);
    const files = spec.git.push === 'never' ? [] : [...draft.files.keys()];
    if (!planned) return { version: draft.version, files, objects: [], healthy: false };
    const { version, install, live, changes } = planned;
    const secrets = (await staleSecrets(run, install, live)).map(({ ref }) => ref);
    const objects = [...changes.apply, ...secrets, ...rootsToHold(install, live)].map(describeObject);
    return {
      version,
      files,
      objects: [...new Set(objects), ...(await deployKeyChanges(run, planned))],
      healthy: isHealthy(install, live),
    };
  });
}
