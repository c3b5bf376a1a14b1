import type { ClusterReader } from '../../cluster/client.js';
import { differences } from '../../cluster/compare.js';
import { DeclaredCluster } from '../../flux/declared.js';
import type { Payload } from '../../flux/first-sync.js';
import { FirstSync } from '../../flux/first-sync.js';
import { dependenciesOf, inLevels } from '../../flux/graph.js';
import { liveCluster, programRenderer } from '../../flux/live.js';
import { distinctObjects, helmReleases, inventoryEntries, kustomizations } from '../../flux/objects.js';
import { isApplied } from '../../flux/replace.js';
import { attempt, Unrendered } from '../../flux/unrendered.js';
import type { ClusterState } from '../../flux/world.js';
import { matchesAny, patternOf } from '../../spec/object-patterns.js';
import { problem } from '../../spec/problems.js';
import { explain } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import { firstNames } from '../../support/wording.js';
import type { ClusterRead } from '../model/connections.js';
import type { Facts } from '../model/facts.js';
import { refusal } from '../model/finding.js';
import { isInstalled, recordsOf } from '../model/first-release.js';
import { isSynced } from '../model/install.js';
import { fluxManager } from '../model/managers.js';
import type { Step } from '../model/step.js';
import { withProgress } from '../model/step.js';
import type { UserManifests } from './forecast.js';
import { worldAfter } from './forecast.js';

/** The steps that install what `installFirst` names. Once Flux has synced, there are none: it is all Flux's from then on. */
export async function probeInstallFirst(
  { cluster, operation }: ClusterRead,
  facts: Facts,
  steps: readonly Step[],
  manifests: UserManifests,
): Promise<Step[]> {
  const { spec, install, live } = facts;
  const patterns = spec.install.installFirst ?? [];
  if (patterns.length === 0 || !isSynced(install)) return [];
  const state = liveCluster(cluster, live.find);
  const known = (await Promise.all([kustomizations, helmReleases].map((kind) => state.list(kind)))).flat();
  const hasSynced = known.some((each) => inventoryEntries(each).length > 0);
  if (hasSynced && patterns.every((pattern) => known.some((each) => matchesAny([pattern], each)))) return [];

  const written = worldAfter(state, facts, steps, manifests).applied ?? [];
  const start = [...written, install.source, install.root];
  const declaration = { sources: manifests.after, renderer: programRenderer(operation), start, outside: state.get };
  const declared = await DeclaredCluster.settle(declaration);
  const named = await namedIn(declared, patterns, install.root);
  if (hasSynced) return [];

  const sync = new FirstSync(declared, declaration, state);
  const seen = new Set<string>();
  const planned: Step[] = [];
  const made = new Set(install.objects.map(objectId));
  for (const applier of named) {
    const payloads = await attempt(() => sync.payloadsOf(applier, seen));
    if (payloads instanceof Unrendered) {
      const { summary, detail, remedy } = payloads;
      const complaint = `names ${describeObject(applier)}, which cannot be installed from here`;
      throw refusal({
        ...problem('installFirst', complaint, remedy),
        detail: sync.mask([summary, detail].filter(Boolean).join('\n')),
      });
    }
    for (const payload of payloads)
      planned.push(...(await stepsFor(payload, { cluster, state, sync, made, depth: planned.length + 1 })));
  }
  return planned;
}

async function namedIn(
  declared: DeclaredCluster,
  patterns: readonly string[],
  root: KubeObject,
): Promise<KubeObject[]> {
  const all = [...(await declared.list(kustomizations)), ...(await declared.list(helmReleases))].filter(
    (each) => objectId(each) !== objectId(root),
  );
  // This notes the builds that fail, which may be why a pattern matches nothing.
  await Promise.all((await declared.list(kustomizations)).map((each) => declared.inventoryOf(each)));
  return patterns.flatMap((pattern) => {
    const matching = all.filter((each) => matchesAny([pattern], each));
    if (matching.length > 0) return inLevels(matching, dependenciesOf).flat();
    const unread = [...declared.unrendered.values()].map(
      ({ applier, reason }) => `${describeObject(applier)}: ${explain(reason)}`,
    );
    const found =
      all.length > 0 ? `It has ${firstNames(all.map(patternOf), 20)}.` : 'It has no Kustomization or HelmRelease.';
    const complaint = `has ${pattern}, which matches nothing under the root`;
    throw refusal({
      ...problem('installFirst', complaint, 'Correct it, or commit that object first.'),
      detail: [found, ...unread].join('\n'),
    });
  });
}

interface Context {
  readonly cluster: ClusterReader;
  readonly state: ClusterState;
  readonly sync: FirstSync;
  /** The ids of the objects that other steps of the run create. */
  readonly made: Set<string>;
  readonly depth: number;
}

async function stepsFor(payload: Payload, { cluster, state, sync, made, depth }: Context): Promise<Step[]> {
  const { applier, release, objects = [] } = payload;
  const mask = (text: string): string => sync.mask(text);
  const first = payload.release && { release: payload.release, digest: payload.digest, mask };
  const records = first ? await recordsOf(cluster, first.release) : [];
  if (first && isInstalled(first, records)) return [];
  const why =
    records.length > 0 ? "is installed with helm again, in place of Helm's unfinished or outdated record" : undefined;
  const homes = [release?.namespace, release?.storageNamespace, ...objects.map(({ metadata }) => metadata.namespace)];
  const namespaces = await Promise.all([...new Set(homes)].flatMap((name) => (name ? sync.namespace(name) : [])));
  const wanted = distinctObjects([...namespaces, ...objects]).filter((each) => !made.has(objectId(each)));
  for (const each of wanted) made.add(objectId(each));
  const applies = wanted.map(async (ref): Promise<Step[]> => {
    const live = await state.get(ref);
    if (!isApplied(ref, live) || (live && differences(ref, live).length === 0)) return [];
    const text = JSON.stringify(ref);
    // Apply it in kustomize-controller's name, so that the controller alone owns the fields once it applies them too.
    return [{ do: 'apply', ref, live, manager: fluxManager, depth, mask: mask(text) === text ? undefined : mask }];
  });
  const steps = [
    ...(await Promise.all(applies)).flat(),
    ...(first ? [{ do: 'install-release', ref: applier, why, ...first } as const] : []),
  ];
  return withProgress(steps, {
    starting: `Installing ${describeObject(applier)}`,
    done: `Installed ${describeObject(applier)}`,
  });
}
