import { readiness } from '../../cluster/readiness.js';
import { newest } from '../../spec/flux.js';
import { textAt } from '../../support/data.js';
import { describeObject } from '../../support/kube-object.js';
import { labelOf } from '../model/flux-objects.js';
import { compare } from '../refresh.js';
import { likelyFiles } from '../render/draft.js';
import type { Run } from '../run.js';

export interface Status {
  /** The release that runs. */
  readonly version: string | undefined;
  readonly health: 'healthy' | 'unhealthy' | 'absent';
  /** What the root Kustomization last applied. */
  readonly revision: string | undefined;
  /** Drift, and whatever is not ready. */
  readonly problems: readonly string[];
}

export async function status(run: Run): Promise<Status> {
  const { drift, controllers, sync } = await compare(run, await likelyFiles(run.spec));
  const unready = [...controllers, ...sync].flatMap((object) => {
    const { state, message } = readiness(object);
    return state === 'ready' ? [] : `${describeObject(object)}: ${message}`;
  });
  const problems = [...drift, ...unready];
  const health = problems.length > 0 ? 'unhealthy' : 'healthy';
  return {
    version: newest(controllers.map((controller) => labelOf(controller, 'version'))),
    health: controllers.length === 0 ? 'absent' : health,
    revision: sync.map((object) => textAt(object, 'status', 'lastAppliedRevision')).find(Boolean),
    problems,
  };
}
