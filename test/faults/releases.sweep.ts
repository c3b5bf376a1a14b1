// `npm run test:releases`. docs/lab.md describes the variable.
import { readdir } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import compare from 'semver/functions/compare.js';
import { expect, onTestFinished, test } from 'vitest';
import { bootstrap } from '../../src/index.js';
import { startLab } from '../lab/lab.js';
import { identities, login, paths, workload } from '../support/flux.js';

const specs = {
  'source.toolkit.fluxcd.io/OCIRepository/ocirepositories': { url: 'oci://registry.invalid/shop', interval: '1h' },
  'source.toolkit.fluxcd.io/HelmRepository/helmrepositories': { url: 'https://charts.invalid', interval: '1h' },
  'source.toolkit.fluxcd.io/Bucket/buckets': { bucketName: 'shop', endpoint: 'store.invalid', interval: '1h' },
  'helm.toolkit.fluxcd.io/HelmRelease/helmreleases': {
    interval: '1h',
    chart: { spec: { chart: 'shop', sourceRef: { kind: 'HelmRepository', name: 'old' } } },
  },
  'image.toolkit.fluxcd.io/ImageRepository/imagerepositories': { image: 'registry.invalid/shop', interval: '1h' },
  'notification.toolkit.fluxcd.io/Provider/providers': { type: 'generic', address: 'https://hooks.invalid' },
};
const kinds = Object.entries(specs).map(([name, spec]) => {
  const [group, kind, plural] = name.split('/');
  return { group, kind, plural, spec: { ...spec, suspend: true } };
});

test('every minor release of a mirror, up and back down, with objects stored at old API versions', async () => {
  const mirror = process.env.FLUXSTRAP_LAB_RELEASES;
  if (!mirror) throw new Error('Set FLUXSTRAP_LAB_RELEASES to a folder that is laid out like a release mirror.');
  const all = (await readdir(join(mirror, 'download'))).sort(compare);
  const minorOf = (version = '') => version.replace(/\.\d+$/, '');
  const minors = all.filter((version, index) => minorOf(version) !== minorOf(all[index + 1]));
  expect(minors.length).toBeGreaterThan(1);

  const lab = await startLab();
  onTestFinished(lab.stop);
  const [cluster, server] = await Promise.all([lab.cluster(), lab.gitServer({ login })]);
  const repository = await server.createRepository('fleet', { files: { 'clusters/prod/shop.yaml': workload() } });
  const run = (version: string) =>
    bootstrap({
      kubernetes: { configPath: cluster.kubeconfig },
      git: { url: repository.url, http: { ...login, allowInsecureHttp: true } },
      ...{ path: 'clusters/prod', version, releaseMirror: resolve(mirror), allowUnsupportedKubernetes: true },
      componentsExtra: ['image-reflector-controller', 'image-automation-controller'],
    });
  const stored = () =>
    Promise.all(
      kinds.map(async (kind) => {
        const { spec, status } = await cluster.get(paths.crd(`${kind.plural}.${kind.group}`));
        const apiVersion = `${kind.group}/${spec.versions.find(({ storage }) => storage).name}`;
        expect(spec.versions.map(({ name }) => name)).toEqual(expect.arrayContaining(status.storedVersions));
        const object = {
          apiVersion,
          kind: kind.kind,
          metadata: { name: 'old', namespace: 'default' },
          spec: kind.spec,
        };
        return { object, path: `/apis/${apiVersion}/namespaces/default/${kind.plural}/old` };
      }),
    );
  const state = async () => identities(cluster, [paths.workload(), ...(await stored()).map(({ path }) => path)]);

  await run(minors[0]);
  await cluster.apply((await stored()).map(({ object }) => object));
  const before = await state();
  for (const [index, version] of [...minors.slice(1), ...minors.toReversed().slice(1)].entries()) {
    const { deletions, steps } = await run(version);
    expect(
      deletions.filter((name) => !/^(CustomResourceDefinition|ResourceQuota|ClusterRole)/.test(name)),
      version,
    ).toEqual([]);
    expect(await state(), version).toEqual(before);
    for (const { object, path } of await stored())
      expect((await cluster.get(path))?.spec, version).toMatchObject(object.spec);
    // At the top, the objects are stored anew, so that the way down has the newest versions to undo.
    if (index >= minors.length - 2) await cluster.apply((await stored()).map(({ object }) => object));
    expect(await run(version), version).toMatchObject({ pushed: false, applied: [] });
    process.stdout.write(
      `ok      ${version}, with ${steps.filter(({ action }) => action === 'migrate').length} kinds migrated\n`,
    );
  }
});
