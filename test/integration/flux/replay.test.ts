import { expect, test, vi } from 'vitest';
import { compare } from '../../../src/flux/compare.js';
import { programRenderer } from '../../../src/flux/live.js';
import { memoryCluster, memorySources } from '../../../src/flux/memory.js';
import { runOperation } from '../../../src/support/operation.js';
import { asTexts, drawModelCase, sharedRepository } from '../../faults/model-cases.js';
import { digestOfCase, expectWithinTargets, judge, readRecords, recordedPlaces } from '../../faults/model-record.js';
import { pathWith } from '../../lab/programs.js';
import { prefixed, publishedCharts } from '../../support/charts.js';

const { git, charts, registry } = recordedPlaces;
const published = [
  ...Object.entries({ 'tags/v1': 'v1', 'tags/v2': 'v2', 'heads/main': 'v2' }).map(([ref, tag]) => ({
    url: `${git}shared.git`,
    ref: `refs/${ref}`,
    files: asTexts(sharedRepository[tag]),
  })),
  ...publishedCharts.flatMap((chart) => {
    const { name, version } = JSON.parse(chart['Chart.yaml']);
    const tags = [`refs/tags/${version}`, ...(version === '1.1.0' ? ['semver:1.x'] : [])];
    return [
      ...[charts, `oci://${registry}/charts`].map((url) => ({ url, ref: `${name} ${version}` })),
      ...tags.map((ref) => ({ url: `oci://${registry}/charts/${name}`, ref })),
    ].map((place) => ({ ...place, files: prefixed(name, chart) }));
  }),
];
const capabilities = { version: 'v1.34.3', apiVersions: ['helm.toolkit.fluxcd.io/v2/HelmRelease'] };

test('the model, in memory, forecasts what the real controllers deleted in 500 cases', {
  timeout: 900_000,
}, async () => {
  vi.stubEnv('PATH', await pathWith(['kustomize', 'helm']));
  const records = readRecords();
  const outdated = records.filter(({ seed, digest }) => digest !== digestOfCase(seed)).map(({ seed }) => seed);
  expect(outdated, 'The cases have changed. Record them again with `npm run test:model`.').toEqual([]);
  expect(records).toHaveLength(500);

  const verdicts = [];
  for (const { seed, objects, gone } of records) {
    const { namespace, before, after } = drawModelCase(seed, recordedPlaces);
    const worldOf = (files) => ({
      sources: memorySources([...published, { url: `${git}${namespace}.git`, ref: 'refs/heads/main', files }]),
      cluster: memoryCluster(objects, capabilities),
      roots: [],
      hasStrictVariables: true,
    });
    const forecast = await runOperation({ timeout: 120_000 }, (operation) =>
      compare(worldOf(before), worldOf(after), programRenderer(operation)),
    );
    verdicts.push({ seed, ...judge(forecast, gone) });
  }
  expect(verdicts.filter(({ deleted }) => deleted > 0).length).toBeGreaterThan(250);
  expectWithinTargets(verdicts);
});
