import { differences } from '../../cluster/compare.js';
import { readiness } from '../../cluster/readiness.js';
import type { KubeObject } from '../../support/kube-object.js';
import { crds, isEncrypted, isKind, isTerminating, labels } from '../model/flux-objects.js';
import type { Install } from '../model/install.js';
import type { Live } from '../observe/cluster.js';

export interface ClusterChanges {
  readonly apply: readonly KubeObject[];
  /** Whether some differences were left to the running Flux. */
  readonly deferred: boolean;
}

/**
 * While Git is unchanged, a healthy Flux has the last word on fields that it alone owns: they may come from
 * patches and variables above the Flux folder, and setting them back would only start a fight.
 */
export function clusterChanges(install: Install, live: Live, gitChanges: boolean): ClusterChanges {
  const trustsFlux = !gitChanges && isHealthy(install, live);
  const apply: KubeObject[] = [];
  let deferred = false;
  for (const wanted of install.objects.filter((object) => !isEncrypted(object))) {
    const found = live.find(wanted);
    const differing = found && !isTerminating(found) ? relevantDifferences(wanted, found) : undefined;
    if (differing?.length === 0) continue;
    const isSyncObject = wanted === install.root || wanted === install.source;
    const ownedByFlux = differing?.every(({ managers }) => managers.join() === 'kustomize-controller');
    if (trustsFlux && ownedByFlux && !isSyncObject) deferred = true;
    else apply.push(wanted);
  }
  return { apply, deferred };
}

export function isHealthy({ controllers, source, root }: Install, live: Live): boolean {
  return [...controllers, source, root].every((wanted) => {
    const found = live.find(wanted);
    return found !== undefined && readiness(found).state === 'ready';
  });
}

function relevantDifferences(wanted: KubeObject, found: KubeObject): ReturnType<typeof differences> {
  // All the instances on a cluster share its CRDs, and each would label them as its own.
  return differences(wanted, found).filter(({ path }) => !(isKind(wanted, crds) && path.includes(labels.instance)));
}
