import { describeObject, type KubeObject, objectId } from '../../support/kube-object.js';
import { isTerminating } from '../model/flux-objects.js';
import { rootsToHold } from '../plan/hand-over.js';
import { staleSecrets, storedData } from '../plan/secrets.js';
import type { Plan } from '../planning.js';
import type { Run } from '../run.js';

export interface ObjectChange {
  readonly name: string;
  /** `write` sets some keys of a Secret or of the variables; `hold` suspends a root until its source has moved. */
  readonly action: 'create' | 'apply' | 'write' | 'hold' | 'delete';
  /** Both may hold secrets. For `write`, a key that must go is null. */
  readonly wanted?: KubeObject | undefined;
  readonly live?: KubeObject | undefined;
}

/** What carrying out a plan would do to the cluster, once for each object. */
export async function objectChanges(run: Run, { install, live, changes }: Plan): Promise<ObjectChange[]> {
  const applied = changes.apply.map((wanted): ObjectChange => {
    const found = live.find(wanted);
    const name = describeObject(wanted);
    return found && !isTerminating(found)
      ? { name, action: 'apply', wanted, live: found }
      : { name, action: 'create', wanted };
  });
  const written = (await staleSecrets(run, install, live)).map((secret): ObjectChange => {
    const wanted = { ...secret.ref, data: storedData(secret) };
    return { name: describeObject(wanted), action: 'write', wanted, live: live.find(wanted) };
  });
  const held = rootsToHold(install, live).map((root): ObjectChange => {
    const stays = objectId(root) === objectId(install.root);
    return { name: describeObject(root), action: stays ? 'hold' : 'delete', live: root };
  });
  const all = [...applied, ...written, ...held];
  return all.filter(({ name }, index) => all.findIndex((other) => other.name === name) === index);
}
