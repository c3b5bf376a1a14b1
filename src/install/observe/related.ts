import type { ClusterReader } from '../../cluster/client.js';
import { listServed } from '../../cluster/served.js';
import { readerKinds } from '../../flux/graph.js';
import { crds, isKind, isSource, sourceOf } from '../../flux/objects.js';
import { objectId } from '../../support/kube-object.js';
import { isMidChange } from '../model/annotations.js';
import type { Facts } from '../model/facts.js';
import { changingInputs } from '../model/inputs.js';
import { anyFlux, deployments, labelOf } from '../model/parts.js';
import { droppedObjects } from '../model/record.js';

const imageAutomations = { apiVersion: 'image.toolkit.fluxcd.io/v1', kind: 'ImageUpdateAutomation' };

/** Lists other objects that may depend on the install. Only a run that may hold, resume or delete something needs them. */
export async function observeRelated(
  cluster: ClusterReader,
  facts: Pick<Facts, 'spec' | 'install' | 'live' | 'orphans'>,
): Promise<Pick<Facts, 'related' | 'neighbours'>> {
  const { spec, live } = facts;
  const { source } = facts.install;
  const dropped = droppedObjects(facts);
  const leavesSource =
    live.formerRoots.length > 0 ||
    live.roots.some((root) => !source || objectId(sourceOf(root)) !== objectId(source)) ||
    dropped.some(isSource);
  const holds = live.roots.some(isMidChange) || (live.roots.length > 0 && changingInputs(facts).length > 0);
  const kinds = leavesSource || holds ? [...readerKinds, imageAutomations] : [];
  const [lists, everyController] = await Promise.all([
    Promise.all(kinds.map((kind) => listServed(cluster, kind))),
    dropped.some((each) => isKind(each, crds))
      ? cluster.list(deployments, { labelSelector: anyFlux, metadataOnly: true })
      : [],
  ]);
  const roots = new Set(live.roots.map(objectId));
  return {
    related: lists.flat().filter((each) => !roots.has(objectId(each))),
    neighbours: everyController.filter((each) => labelOf(each, 'instance') !== spec.install.namespace),
  };
}
