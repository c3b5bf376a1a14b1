import { presetsIn } from '../../manifests/presets/record.js';
import { shardLabel } from '../../manifests/presets/shards.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import { counted, firstLines, firstNames } from '../../support/wording.js';
import { togglesMultitenant } from '../model/controller-flags.js';
import type { Facts, TenantLoss } from '../model/facts.js';
import { type Finding, unlessForced, warning } from '../model/finding.js';

const maxListed = 30;

/** Refuses controllers under which Flux objects that work today would stop. */
export function* guardTenants({ spec, install, live }: Facts, losses: readonly TenantLoss[] = []): Iterable<Finding> {
  const prepared = losses.filter((loss) => loss.loses === 'rights' && loss.hasRole);
  const unserved = losses.filter(({ loses }) => loses === 'controller');
  const lockedOut = losses.filter((loss) => loss.loses !== 'controller' && !(loss.loses === 'rights' && loss.hasRole));

  if (lockedOut.length > 0) {
    yield unlessForced(spec.install, {
      summary: `The lockdown would take rights or a source from ${countOf(lockedOut)}`,
      detail: listed(lockedOut),
      remedy:
        'First give each a spec.serviceAccountName with the rights that it needs, and a source in its own namespace. With `force`, they fail until you have, and what they applied keeps running.',
      field: 'multitenant',
    });
  }
  if (prepared.length > 0) {
    yield warning({
      summary: `The lockdown leaves ${countOf(prepared)} only the roles of a default service account`,
      detail: listed(prepared),
      field: 'multitenant',
    });
  }
  if (unserved.length > 0) {
    yield unlessForced(spec.install, {
      summary: `No controller would serve ${countOf(unserved)}`,
      detail: listed(unserved),
      remedy: `First change or remove the label ${shardLabel}, or have its value in \`shards\`. With \`force\`, they are neither synced nor deleted until you have.`,
      field: 'shards',
    });
  }
  if (togglesMultitenant(install.controllers, live.controllers) && !presetsIn(install.controllers).multitenant) {
    yield warning({
      summary: 'This lifts the lockdown of tenants',
      detail: 'Kustomizations and HelmReleases that name no service account get the rights of a cluster administrator.',
      remedy: 'To keep it, set `multitenant`.',
      field: 'multitenant',
    });
  }
}

function countOf(losses: readonly TenantLoss[]): string {
  return counted(new Set(losses.map(({ object }) => objectId(object))).size, 'Flux object');
}

function listed(losses: readonly TenantLoss[]): string {
  const lines = losses.map((loss) => `${describeObject(loss.object)} ${describeLoss(loss)}`);
  return firstLines(lines.sort(), maxListed);
}

function describeLoss(loss: TenantLoss): string {
  const { namespace, labels } = loss.object.metadata;
  if (loss.loses === 'rights') return `would run as the service account ${namespace}/${loss.account}`;
  if (loss.loses === 'references') return `could no longer refer to ${firstNames(loss.references, 3)}`;
  return labels?.[shardLabel] === undefined ? 'is of no shard' : `is of the shard ${labels[shardLabel]}`;
}
