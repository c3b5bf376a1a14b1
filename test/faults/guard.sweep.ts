import { expect, test, vi } from 'vitest';
import { approve } from '../../src/index.js';
import { describeObject } from '../../src/support/kube-object.js';
import { pathWith } from '../lab/programs.js';
import { drawModelCase } from './model-cases.js';
import { readRecords, recordedPlaces } from './model-record.js';
import { listObjects, releasingClaims, settleAll } from './model-settle.js';
import { startModelCases } from './model-trial.js';

// `npm run test:guard`. docs/lab.md describes the variables.
if (!process.env.FLUXSTRAP_LAB_CONTROLLERS || !process.env.FLUXSTRAP_LAB_RELEASES)
  throw new Error('Set FLUXSTRAP_LAB_CONTROLLERS and FLUXSTRAP_LAB_RELEASES.');

const { FLUXSTRAP_FORECAST_SEEDS: seeds = '1-500', FLUXSTRAP_LAB_VERSION: version = 'v2.9.4' } = process.env;
const [first = 1, last = first] = seeds.split('-').map(Number);
const isData = (name: string) => /^(PersistentVolumeClaim|StatefulSet|Namespace) /.test(name);
const needsFlux29 = (seed: number) =>
  /pathPattern|substituteStrategy|chartNameChangeStrategy/.test(JSON.stringify(drawModelCase(seed, recordedPlaces)));
const harmful = readRecords()
  .filter(({ seed, gone }) => seed >= first && seed <= last && gone.some(isData))
  .filter(({ seed }) => !version.startsWith('v2.8') || !needsFlux29(seed));
const casesInCluster = 40;
const batches = Array.from({ length: Math.ceil(harmful.length / casesInCluster) }, (_, index) =>
  harmful.slice(index * casesInCluster, (index + 1) * casesInCluster),
);
const kinds = ['PersistentVolumeClaim', 'StatefulSet', 'Kustomization', 'HelmRelease', 'HelmChart', 'OCIRepository'];

test.each(batches.map((batch) => [batch]))(
  'no data is lost, a revert heals, an approval completes: %#',
  async (batch) => {
    vi.stubEnv('PATH', await pathWith(['kustomize', 'helm']));
    const { lab, cluster, cases } = await startModelCases(
      batch.map(({ seed }) => seed),
      { deletionGuard: true, version },
    );
    const faults = cases.map(({ seed, edits }) => ({ seed, edits }));
    const check = async (name: string, faultsOf) => {
      const objects = await listObjects(cluster);
      for (const [index, { own }] of cases.entries()) {
        const found = faultsOf(own(start), own(objects), batch[index]);
        if (found.length > 0) faults[index][name] = found;
      }
    };
    const commit = async (from: 'before' | 'after', to: 'before' | 'after') => {
      for (const each of cases) {
        const dropped = Object.keys(each[from]).map((path) => [path, null]);
        await each.repository.commit({ ...Object.fromEntries(dropped), ...each[to] });
      }
      await settleAll(cluster);
    };
    const lost = (before, now) =>
      before
        .filter(({ metadata }) => !now.some((each) => each.metadata.uid === metadata.uid))
        .map(describeObject)
        .filter(isData);
    const failures = (objects) =>
      objects.flatMap(({ metadata, status }) =>
        (status?.conditions ?? []).flatMap(({ type, status, message }) =>
          type === 'Ready' && status !== 'True' ? `${metadata.name}: ${message}` : [],
        ),
      );
    const start = await listObjects(cluster);
    try {
      await commit('before', 'after');
      await check('lost', lost);
      await commit('after', 'before');
      await check('unhealed', (before, now) => [
        ...lost(before, now),
        ...failures(now),
        ...before
          .map(describeObject)
          .filter((name) => !name.includes('/sh.helm.') && !now.map(describeObject).includes(name)),
      ]);
      await commit('before', 'after');

      for (let isHolding = true, round = 0; isHolding && round < 3; round++) {
        const options = { kubernetes: { configPath: cluster.kubeconfig } };
        const objects = [];
        for (const pattern of [...kinds.map((kind) => `${kind}/*/*`), 'Namespace/*'])
          await approve({ ...options, objects: [pattern], dryRun: true }).then(
            () => objects.push(pattern),
            () => {},
          );
        isHolding = objects.length > 0;
        if (isHolding) await releasingClaims(cluster, approve({ ...options, objects }));
        await settleAll(cluster);
      }
      await check('uncompleted', (before, now, { gone }) => [
        ...gone.filter((name) => isData(name) && !lost(before, now).includes(name)),
        ...lost(before, now).filter((name) => !gone.includes(name)),
        ...failures(now).filter((message) => /guard|ninstall/.test(message)),
      ]);
    } finally {
      process.stdout.write(
        `${cases.length} cases: ${JSON.stringify(faults.filter((each) => Object.keys(each).length > 2))}\n`,
      );
      await lab.stop();
    }
    expect(faults.filter((each) => Object.keys(each).length > 2)).toEqual([]);
  },
);
