import { Chains } from '../../flux/chain.js';
import { describeHeld } from '../../flux/guard/held.js';
import type { FluxObjects } from '../../flux/live-graph.js';
import { isApplier, treeUnder } from '../../flux/objects.js';
import type { State } from '../../flux/standing.js';
import type { Branch } from '../../flux/tree.js';
import { flatten, treesOf } from '../../flux/tree.js';
import type { StatusSpec } from '../../spec/diagnosis.js';
import { patternOf } from '../../spec/object-patterns.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { objectId } from '../../support/kube-object.js';
import { withoutLogins } from '../../support/logins.js';
import type { ClusterRead } from '../model/connections.js';
import { unreadyAmong } from '../model/workloads.js';
import { readHoldings } from '../observe/guard.js';

export interface Part {
  readonly ref: ObjectRef;
  readonly ready: boolean;
  readonly message: string;
}

export interface TreePart extends Part {
  readonly state: State;
  readonly children: readonly TreePart[];
}

/** The user's Flux objects. They count for `health` only where `waitFor` names them. */
export interface WorkloadStatus {
  /** Every Kustomization, HelmRelease and source, under the object that applied it. */
  readonly tree: readonly TreePart[];
  /** Those of them that fail, are suspended or are behind their source. */
  readonly attention: readonly TreePart[];
  /** The Kustomizations and HelmReleases under the root that fail. */
  readonly failing: readonly Part[];
  /** The changes that the deletion guard holds. */
  readonly held: readonly string[];
  /** The objects that carry an approval, and so are not guarded. */
  readonly approved: readonly string[];
}

export const noWorkloads: WorkloadStatus = { tree: [], attention: [], failing: [], held: [], approved: [] };

/** `unready` has a sentence for each object that `waitFor` names and that is not ready. */
export async function workloadStatus(
  { cluster, operation }: ClusterRead,
  { namespace, waitFor = [] }: Pick<StatusSpec, 'namespace' | 'waitFor'>,
  found: FluxObjects,
  root: KubeObject | undefined,
): Promise<WorkloadStatus & { readonly unready: readonly string[] }> {
  if (found.unlisted?.size) {
    const summary = 'Some kinds are not shown, since the Kubernetes user may not list them in all namespaces';
    operation.report({ type: 'warning', summary, detail: [...found.unlisted].sort().join(', ') });
  }
  const chains = new Chains(found, { isSingleLook: true });
  const tree = treesOf(chains, root).map(partOf);
  const attention = flatten(tree).filter(({ state }) => state !== 'ready' && state !== 'progressing');
  const underRoot = treeUnder(root ? [root] : [], found.objects);
  if (root) underRoot.delete(objectId(root));
  const { held, approved } = await readHoldings(cluster, namespace, found.objects);
  return {
    held: held.map(describeHeld),
    approved: approved.map(patternOf),
    tree,
    attention,
    failing: attention.filter(({ ref, state }) => state === 'failed' && isApplier(ref) && underRoot.has(objectId(ref))),
    unready: unreadyAmong(waitFor, root, chains).map(({ name, reason }) => `${name}: ${reason}`),
  };
}

function partOf({ object, state, message, children }: Branch): TreePart {
  return {
    ref: object,
    state,
    ready: state === 'ready',
    message: withoutLogins(message),
    children: children.map(partOf),
  };
}
