import { describeObject } from '../support/kube-object.js';
import { isHealthy } from './changes.js';
import { rootsToHold } from './handover.js';
import { survey } from './observe.js';
import { plan, type Sources } from './plan.js';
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
    const { version, files, install, live, changes } = await plan(run, snapshot, known, sources);
    const secrets = (await staleSecrets(run, install, live)).map(({ ref }) => ref);
    const objects = [...changes.apply, ...secrets, ...rootsToHold(install, live)].map(describeObject);
    return { version, files: [...files.keys()], objects: [...new Set(objects)], healthy: isHealthy(install, live) };
  });
}
