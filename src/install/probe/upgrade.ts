import { listServed } from '../../cluster/served.js';
import { buildIn } from '../../flux/kustomize/build.js';
import { hasStrictVariables, unsetIn, variablesOf } from '../../flux/kustomize/variables.js';
import { liveCluster, programRenderer } from '../../flux/live.js';
import { crds, distinctObjects, inventoryEntries, isKind, kindOfCrd, kustomizations } from '../../flux/objects.js';
import { Simulation } from '../../flux/simulate.js';
import { attempt, Unrendered } from '../../flux/unrendered.js';
import { isAtLeast, isNewer } from '../../spec/flux.js';
import { describeObject, objectId, versionOf } from '../../support/kube-object.js';
import type { ClusterRead } from '../model/connections.js';
import { dropsStorage, migrationVersion, undeclaredFields } from '../model/definitions.js';
import type { ApiUse, Facts, Probe } from '../model/facts.js';
import { runningVersion } from '../model/parts.js';
import type { Step } from '../model/step.js';
import { only } from '../model/step.js';
import type { UserManifests } from './forecast.js';
import { worldAfter } from './forecast.js';

type Upgrade = Pick<Probe, 'kubernetesVersion' | 'apiUses' | 'unknownFields' | 'unsetVariables'>;

/** Reads what the guards need to check an upgrade or a downgrade. */
export async function probeUpgrade(
  reader: ClusterRead,
  facts: Facts,
  steps: readonly Step[],
  manifests: UserManifests,
): Promise<Upgrade> {
  const [kubernetesVersion, apiUses, unknownFields, unsetVariables] = await Promise.all([
    facts.version === runningVersion(facts.live.controllers) ? undefined : reader.cluster.version(),
    only('migrate', steps).length > 0 ? findApiUses(reader, facts, manifests) : [],
    findUnknownFields(reader, facts),
    enablesStrictVariables(facts) ? findUnsetVariables(reader, facts, steps, manifests) : [],
  ]);
  return { kubernetesVersion, apiUses, unknownFields, unsetVariables };
}

/** Inventories cover every repository that the cluster syncs. For the root, the build of our commit is more recent. */
async function findApiUses(
  { cluster }: ClusterRead,
  { install, live }: Facts,
  { buildRoot }: UserManifests,
): Promise<ApiUse[]> {
  const [appliers, built] = await Promise.all([listServed(cluster, kustomizations), buildRoot?.()]);
  const roots = new Set(live.roots.map(objectId));
  const coming = (built ?? install.objects).map((object) => ({
    id: objectId(object),
    version: versionOf(object),
    applier: install.root ? describeObject(install.root) : 'the install',
  }));
  const known = new Set(coming.map(({ id }) => id));
  const applied = appliers
    .filter((applier) => !(built && roots.has(objectId(applier))))
    .flatMap((applier) => inventoryEntries(applier).map((entry) => ({ ...entry, applier: describeObject(applier) })));
  return [...coming, ...applied.filter(({ id }) => !known.has(id))];
}

async function findUnknownFields(
  { cluster }: ClusterRead,
  { install, live, version: wantedVersion }: Facts,
): Promise<Probe['unknownFields']> {
  const isDowngrade = isNewer(runningVersion(live.controllers) ?? '', wantedVersion);
  const own = new Set(install.objects.map(objectId));
  const lists = install.objects.map(async (wanted) => {
    const found = isKind(wanted, crds) ? live.find(wanted) : undefined;
    const version = found && (isDowngrade || dropsStorage(wanted, found)) && migrationVersion(wanted, found);
    if (!found || !version) return [];
    // Skip objects that Git declares at that version: Flux cannot see a newer version's fields, so no commit removes them.
    const declared = dropsStorage(wanted, found)
      ? (await listServed(cluster, kustomizations))
          .flatMap(inventoryEntries)
          .filter((entry) => entry.version === version)
      : [];
    const settled = new Set([...own, ...declared.map(({ id }) => id)]);
    const objects = (await cluster.list(kindOfCrd(found))).filter((object) => !settled.has(objectId(object)));
    return objects.map((object) => ({
      object,
      fields: undeclaredFields(object, wanted, { version, formerly: found }),
    }));
  });
  return (await Promise.all(lists)).flat().filter(({ fields }) => fields.length > 0);
}

async function findUnsetVariables(
  { cluster, operation }: ClusterRead,
  facts: Facts,
  steps: readonly Step[],
  manifests: UserManifests,
): Promise<Probe['unsetVariables']> {
  const world = worldAfter(liveCluster(cluster), facts, steps, manifests);
  const after = new Simulation(world);
  const findings = distinctObjects([...(await listServed(cluster, kustomizations)), ...world.roots]).map(
    async (kustomization) => {
      const variables = await variablesOf(kustomization, after.find);
      if (!variables) return [];
      const built = await buildIn(after, kustomization, programRenderer(operation));
      const names = built instanceof Unrendered ? built : await attempt(async () => unsetIn(built, variables));
      if (names instanceof Unrendered) return ['waiting', 'invalid'].includes(names.verdict) ? [] : { kustomization };
      if (variables.unread.length > 0) return { kustomization };
      return names.length > 0 ? { kustomization, names } : [];
    },
  );
  return (await Promise.all(findings)).flat();
}

/** Whether this run brings the release from which a variable with no value and no default fails a Kustomization. */
function enablesStrictVariables({ version, install, live }: Facts): boolean {
  const running = runningVersion(live.controllers);
  return running !== undefined && !isAtLeast(running, 'v2.9') && hasStrictVariables(version, install.controllers);
}
