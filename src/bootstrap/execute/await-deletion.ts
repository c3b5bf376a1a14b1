import { describeObject, type KubeObject, objectId } from '../../support/kube-object.js';
import { pause } from '../../support/operation.js';
import { isTerminating, labelOf } from '../model/flux-objects.js';
import type { ClusterRun } from '../run.js';
import { dropFluxFinalizer, listFluxCrds, listObjectsOf, runningComponents } from './finalizers.js';

const recheckAfter = 1000;

/**
 * Waits until objects that are being deleted are gone. A deleted namespace takes the controllers with it, and
 * then nobody is left to lift Flux's finalizers, so we do.
 */
export async function awaitDeletion(
  run: ClusterRun,
  objects: readonly KubeObject[],
  namespace: string,
  givesUpOn: (object: KubeObject) => boolean = () => false,
): Promise<void> {
  const { cluster, operation } = run;
  operation.report({ type: 'step', message: `Waiting for ${objects.map(describeObject).join(', ')} to be deleted` });
  const gone = Promise.all(
    objects.map((object) =>
      cluster.watchObject(object, (found) =>
        found && found.metadata.uid === object.metadata.uid && !givesUpOn(found) ? undefined : true,
      ),
    ),
  );
  // The controllers may go at any moment of the wait, which no one watch would show.
  while (!(await Promise.race([gone, pause(recheckAfter, operation.signal)])))
    await freeOrphans(run, objects, namespace);
}

async function freeOrphans({ cluster }: ClusterRun, blocked: readonly KubeObject[], namespace: string): Promise<void> {
  const ids = new Set(blocked.map(objectId));
  const namespaces = blocked.filter(({ kind }) => kind === 'Namespace').map(({ metadata }) => metadata.name);
  const [definitions, running] = await Promise.all([listFluxCrds(cluster), runningComponents(cluster, namespace)]);
  for (const crd of definitions.filter((each) => !running.has(labelOf(each, 'component') ?? ''))) {
    const blocks = (object: KubeObject): boolean =>
      ids.has(objectId(crd)) || ids.has(objectId(object)) || namespaces.includes(object.metadata.namespace ?? '');
    const orphans = (await listObjectsOf(cluster, crd)).filter((object) => isTerminating(object) && blocks(object));
    await Promise.all(orphans.map((object) => dropFluxFinalizer(cluster, object)));
  }
}
