import { isDeepStrictEqual } from 'node:util';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { ApiError } from '../../../src/cluster/api-error.js';
import { applyInStages } from '../../../src/cluster/apply.js';
import type { Cluster } from '../../../src/cluster/client.js';
import { differences } from '../../../src/cluster/compare.js';
import type { KubeObject } from '../../../src/support/kube-object.js';
import type { Manifest } from '../../lab/kube-api.js';
import { parseManifests } from '../../lab/manifests.js';
import { outputOf } from '../../lab/processes.js';
import { program } from '../../lab/programs.js';
import { type Random, seeded } from '../../support/random.js';
import { edited } from './edits.js';
import { useCluster } from './fixtures.js';
import { using } from './harness.js';

const site = useCluster();
const asAdmin = <T>(work: (client: Cluster) => Promise<T>) => using({ ...site.admin(), qps: 10_000 }, work);
let install: Manifest[];
beforeAll(async () => {
  const args = ['install', '--export', '--toleration-keys=dedicated', '--image-pull-secret=registry'];
  install = parseManifests(await outputOf(await program('flux'), args, { env: { HOME: site.lab.dir } }));
  await asAdmin((client) => applyInStages(client, install));
});

const isEdited = ({ kind }: Manifest) => kind !== 'Namespace' && kind !== 'CustomResourceDefinition';
beforeEach(() =>
  asAdmin(async (client) => {
    const objects = install.filter(isEdited);
    await Promise.all(objects.map((object) => client.delete(object)));
    await applyInStages(client, objects);
  }),
);

const liveOf = async (client: Cluster, object: Manifest) => (await client.get(object)) as Manifest;

test('an unchanged install has none, before and after kustomize-controller adopts it', () =>
  asAdmin(async (client) => {
    for (const object of install) {
      expect(differences(object, await liveOf(client, object))).toEqual([]);
      const labels = { ...object.metadata.labels, 'kustomize.toolkit.fluxcd.io/name': 'flux-system' };
      const adopted = await client.apply(
        { ...object, metadata: { ...object.metadata, labels } },
        { fieldManager: 'kustomize-controller' },
      );
      expect(differences(object, adopted)).toEqual([]);
    }
  }));

test('a difference names the field and who changed it', () =>
  asAdmin(async (client) => {
    const wanted = install.find(({ kind }) => kind === 'Deployment') as Manifest;
    await site.cluster.kubectl(
      '-n',
      'flux-system',
      'set',
      'image',
      `deployment/${wanted.metadata.name}`,
      'manager=other',
    );
    expect(differences(wanted, await liveOf(client, wanted))).toEqual([
      { path: 'spec.template.spec.containers[name=manager].image', managers: ['kubectl-set'] },
    ]);
  }));

test('no change that a server-side dry run finds is missed', () =>
  asAdmin(async (client) => {
    const counts = { changed: 0, same: 0, needless: 0 };
    const missed: object[] = [];
    const candidates = install.filter(isEdited);
    const deployments = candidates.filter(({ kind }) => kind === 'Deployment');
    for (let seed = 0; seed < 100; seed++) {
      const random = seeded(seed);
      const original = random.pick(random.chance(0.3) ? deployments : candidates);
      const { applied, live } = await giveHistory(client, original, random);
      for (const wanted of [
        original,
        applied,
        edited(applied, random),
        edited(applied, random),
        edited(original, random),
      ]) {
        const result = await unlessInvalid(client.dryRun.apply(wanted));
        if (!result) continue;
        const changed = !isDeepStrictEqual(contentOf(result), contentOf(live));
        const reported = differences(wanted, live).length > 0;
        counts[changed ? 'changed' : reported ? 'needless' : 'same']++;
        if (changed && !reported) missed.push({ seed, wanted, live, result });
      }
    }
    expect(missed).toEqual([]);
    // Neither a run of refusals nor reporting everything may pass.
    expect(counts.changed).toBeGreaterThan(100);
    expect(counts.same).toBeGreaterThan(3 * counts.needless);
  }));

/** Creates the object anew, perhaps in an older form, and perhaps lets others apply or edit it. */
async function giveHistory(client: Cluster, original: Manifest, random: Random) {
  await client.delete(original);
  let applied = random.chance() ? edited(original, random) : original;
  if (!(await unlessInvalid(client.apply(applied)))) {
    applied = original;
    await client.apply(original);
  }
  if (random.chance(0.4)) {
    const theirs = random.chance() ? edited(applied, random) : applied;
    await unlessInvalid(client.apply(theirs, { fieldManager: 'kustomize-controller' }));
  }
  if (random.chance(0.4))
    await unlessInvalid(client.patch(original, contentOf(edited(await liveOf(client, original), random))));
  return { applied, live: await liveOf(client, original) };
}

function contentOf({
  metadata: { managedFields, resourceVersion, generation, ...metadata },
  status,
  ...rest
}: KubeObject) {
  return { ...rest, metadata };
}

function unlessInvalid<T>(work: Promise<T>) {
  return work.catch((error) => {
    if (error instanceof ApiError && [400, 422, 500].includes(error.status)) return undefined;
    throw error;
  });
}
