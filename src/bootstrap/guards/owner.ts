import type { InstallSpec } from '../../spec/install.js';
import { howToMove } from '../../spec/repository-path.js';
import { valueAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import { describeObject, type KubeObject, objectId } from '../../support/kube-object.js';
import { isSuspendedByUser } from '../model/annotations.js';
import { crds, isKind, labelOf, labels, namespaceRef, pathOf } from '../model/flux-objects.js';
import type { Install } from '../model/install.js';
import type { Live } from '../observe/cluster.js';

/** Refuses a cluster that is not this configuration's to change. */
export function guardOwner(spec: InstallSpec, install: Install, live: Live, server: string): void {
  const [foreign] = foreignObjects(install, live);
  if (foreign && !spec.force) {
    throw new FluxstrapError('refused', {
      summary: `Flux on this cluster is managed by ${labelOf(foreign, 'managedBy')}`,
      detail: `${describeObject(foreign)} on ${server} says so. Two managers would undo each other's work.`,
      remedy: 'Check that this is the right cluster. To take the install over, stop the other manager and set `force`.',
    });
  }
  guardPath(live.roots, pathOf(install.root), server);

  const suspended = live.formerRoots.find(isSuspendedByUser);
  if (suspended && !live.find(install.root)) {
    throw new FluxstrapError('refused', {
      summary: `${describeObject(suspended)} is suspended, and under a new name it would sync again`,
      remedy: 'Resume it before you rename it.',
    });
  }

  const built = new Set(install.objects.map(objectId));
  for (const object of [install.root, install.source, ...install.controllers]) {
    const namespace = namespaceRef(object.metadata.namespace ?? '');
    if (built.has(objectId(namespace)) || live.find(namespace)) continue;
    throw new FluxstrapError('refused', {
      summary: `${describeObject(object)} has no namespace to go in`,
      detail: `Neither the cluster nor ${spec.fluxFolder} has it.`,
      remedy: 'Create the namespace, or add it to the kustomization.',
    });
  }
}

export function guardPath(roots: readonly KubeObject[], path: string, server: string): void {
  const other = roots.find((root) => pathOf(root) !== path);
  if (!other) return;
  throw new FluxstrapError('refused', {
    summary: `This cluster syncs ./${pathOf(other)}, not ./${path}`,
    detail: `${describeObject(other)} on ${server} says so. Pointed at another path, Flux prunes all that the new one lacks.`,
    remedy: `Check that this is the right cluster. ${howToMove}`,
    field: 'path',
  });
}

/** Helm and Flux Operator label what they manage. A label that the user's own kustomization sets is no sign. */
export function foreignObjects(install: Install, live: Live): KubeObject[] {
  const telling = [...install.objects.filter((object) => isKind(object, crds)), ...install.controllers];
  return telling.flatMap((wanted) => {
    const found = live.find(wanted);
    const manager = labelOf(found, 'managedBy');
    const isOurs = manager === undefined || manager === 'flux' || manager === labelOf(wanted, 'managedBy');
    return !found || isOurs || setByBootstrap(found) ? [] : [found];
  });
}

function setByBootstrap({ metadata }: KubeObject): boolean {
  const ours = metadata.managedFields?.filter(({ manager }) => manager === 'flux') ?? [];
  return ours.some(
    ({ fieldsV1 }) => valueAt(fieldsV1, 'f:metadata', 'f:labels', `f:${labels.managedBy}`) !== undefined,
  );
}

/** For what `force` cannot help: the other manager would bring the controllers back, to find their objects gone. */
export function refuseForeign(controllers: readonly KubeObject[]): void {
  const managers = controllers.filter((each) => !setByBootstrap(each)).map((each) => labelOf(each, 'managedBy'));
  const manager = managers.find((name) => name === 'Helm' || name === 'flux-operator');
  if (!manager) return;
  throw new FluxstrapError('refused', {
    summary: `Flux on this cluster is managed by ${manager}`,
    remedy: `Check that this is the right cluster. Use ${manager}, or first take the install over by bootstrapping with \`force\`.`,
  });
}
