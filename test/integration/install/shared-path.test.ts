// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect } from 'vitest';
import { bootstrap, destroy } from '../../../src/index.js';
import { settle } from '../../faults/crash-settle.js';
import { type Cluster, eventually } from '../../lab/lab.js';
import { twoControllers } from '../../support/components.js';
import { identities, login, paths, workload } from '../../support/flux.js';
import { child } from '../../support/layout.js';
import { claim, claimPath, filesOf, fromVariables, withHelm } from '../../support/objects.js';
import { runCli } from '../../support/product.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: withHelm });
const controls = { timeout: 120_000 };
const extraFiles = { 'alerts.yaml': workload('alerts') };
const first = { extraFiles, variables: { site: 'one' } };
let other: Cluster;
const second = (more = {}) => ({
  extraFiles,
  variables: { site: 'two' },
  kubernetes: { configPath: other.kubeconfig },
  git: { push: 'never' },
  ...more,
});

beforeAll(async () => {
  other = await scene.lab.cluster();
  await scene.repository.commit(
    filesOf({
      'clusters/prod/apps.yaml': child('apps', './sites/${site}'),
      'sites/one/web.yaml': workload('web'),
      'sites/two/web.yaml': workload('web'),
      'sites/two/db/db.yaml': claim('db'),
    }),
  );
  await scene.bootstrap(first);
  await scene.bootstrap(second());
  await Promise.all([scene.cluster, other].map(settle));
});

const step = story('two clusters sync one path');

step('a commit that is harmless where it is made is checked on the other cluster of the fleet', async () => {
  const file = join(scene.lab.dir, 'fleet.yaml');
  const apply = async (two = {}) => {
    const fleet = {
      git: {
        url: scene.repository.url,
        http: { username: login.username, password: { env: 'PASSWORD' }, allow_insecure_http: true },
      },
      defaults: {
        path: 'clusters/prod',
        components: withHelm,
        extra_files: extraFiles,
        sparse_checkout: ['clusters', 'sites/one', 'sites/two/web.yaml'],
      },
      clusters: [
        { name: 'one', variables: { site: 'one' }, kubernetes: { config_path: scene.cluster.kubeconfig } },
        {
          name: 'two',
          variables: { site: 'two' },
          kubernetes: { config_path: other.kubeconfig },
          git: { push: 'never' },
          ...two,
        },
      ],
    };
    await writeFile(file, JSON.stringify(fleet));
    const { stdout } = await runCli(scene.lab, ['fleet', 'apply', file, '--only=one', '--json'], {
      env: { PASSWORD: login.password },
    });
    return JSON.parse(stdout).clusters[0].error;
  };
  const head = await scene.repository.head();
  expect(await apply()).toMatchObject({
    summary: expect.stringMatching(/^On two, which syncs the same path/),
    detail: expect.stringContaining('PersistentVolumeClaim default/db'),
  });
  expect((await apply({ kubernetes: { host: 'https://127.0.0.1:1' } })).summary).toMatch(/^On two.*Cannot forecast/);
  expect(await scene.repository.head()).toBe(head);
});

const helm = [paths.deployment('helm-controller'), paths.crd('helmreleases.helm.toolkit.fluxcd.io')];

step("a controller that one drops stays on the other, until that one's own options drop it", async () => {
  const before = await identities(other, helm);
  await scene.bootstrap({ ...first, components: twoControllers });
  await Promise.all([scene.cluster, other].map(settle));
  await eventually(async () => !(await scene.cluster.get(helm[0])));
  await scene.bootstrap(second());
  expect(await identities(other, helm)).toEqual(before);
  await scene.bootstrap(second({ components: twoControllers }));
  expect(await Promise.all(helm.map(other.get))).toEqual([undefined, undefined]);
});

step('a root that is renamed in Git by hand, and then renamed back, prunes nothing', async () => {
  const { repository, cluster } = scene;
  const watched = [paths.workload('web'), paths.workload('shop'), paths.root('apps')];
  const before = await identities(cluster, watched);
  const path = `${scene.folder}/gotk-sync.yaml`;
  const text = await repository.read(path);
  for (const each of [text.replace(/(kind: Kustomization\nmetadata:\n {2}name:) flux-system/, '$1 renamed'), text]) {
    await repository.commit({ [path]: each });
    await settle(cluster);
  }
  expect(await identities(cluster, watched)).toEqual(before);
  await scene.bootstrap({ ...first, components: twoControllers });
  await scene.bootstrap(second({ components: twoControllers }));
  expect(await cluster.get(paths.root('renamed'))).toBeUndefined();
});

step("the user's own Kustomization for the same folder is no root", async () => {
  const { repository, cluster } = scene;
  const source = {
    ...(await cluster.get(paths.source())),
    metadata: { name: 'mirror', namespace: 'flux-system' },
    status: undefined,
  };
  const mine = child('mine', './clusters/prod', {
    prune: false,
    sourceRef: { kind: 'GitRepository', name: 'mirror' },
    ...fromVariables,
  });
  await repository.commit(filesOf({ 'clusters/prod/mine.yaml': [source, mine] }));
  await settle(cluster);
  const before = await identities(cluster, [paths.root('mine'), paths.source('mirror')]);
  await bootstrap(scene.options({ ...first, components: twoControllers }), controls);
  expect(await identities(cluster, [paths.root('mine'), paths.source('mirror')])).toEqual(before);
  await repository.commit({ 'clusters/prod/mine.yaml': null });
  await cluster.delete(paths.root('mine'));
});

step('destroying one takes nothing from the other', async () => {
  const watched = [
    paths.workload('alerts'),
    claimPath('db'),
    '/apis/networking.k8s.io/v1/namespaces/flux-system/networkpolicies/allow-egress',
  ];
  const before = await identities(other, watched);
  await destroy(scene.options({ ...first, components: twoControllers }), controls);
  await settle(other);
  expect(await scene.repository.read(`${scene.folder}/alerts.yaml`)).toBeUndefined();
  expect(await identities(other, watched)).toEqual(before);
});
