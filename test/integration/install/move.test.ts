import { beforeAll, expect, test } from 'vitest';
import { eventually } from '../../lab/lab.js';
import { twoControllers } from '../../support/components.js';
import { child, expectReady, identities, paths, syncNow, workload } from '../../support/flux.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const watched = [
  paths.workload(),
  paths.workload('db'),
  paths.root(),
  paths.root('apps'),
  paths.deployment('kustomize-controller'),
];
const automation = (path: string) =>
  `apiVersion: image.toolkit.fluxcd.io/v1\nkind: ImageUpdateAutomation\nspec:\n  sourceRef: { name: flux-system }\n  update: { path: ./${path} }\n`;
let before: unknown;
const pods = async () => (await scene.cluster.list(`${paths.namespace()}/pods`)).map(({ metadata }) => metadata.uid);
const state = async () => [await identities(scene.cluster, watched), await pods()];

beforeAll(async () => {
  await scene.repository.commit({
    'clusters/prod/kustomization.yaml': 'resources: [flux-system, shop.yaml, apps.yaml]\n',
    'clusters/prod/apps.yaml': `# Keep me\n${child('apps', './clusters/prod/apps')}`,
    'clusters/prod/apps/db.yaml': workload('db'),
    'clusters/prod/logo.png': Uint8Array.of(0, 255, 128),
    'clusters/prod/link': { symlinkTo: 'shop.yaml' },
    'clusters/prod/images.yaml': automation('clusters/prod'),
    'clusters/taken/README.md': 'Taken',
  });
  await scene.bootstrap({ waitFor: ['Kustomization/flux-system/apps'] });
  before = await state();
});

async function expectAt(path: string) {
  await syncNow(scene.cluster);
  await eventually(async () => expect((await scene.cluster.get(paths.root('apps')))?.spec.path).toBe(`./${path}/apps`));
  await syncNow(scene.cluster, paths.source(), paths.root('apps'));
  await Promise.all([paths.root(), paths.root('apps')].map((each) => expectReady(scene.cluster, each)));
  expect((await scene.cluster.get(paths.root()))?.spec.path).toBe(`./${path}`);
  expect(await state()).toEqual(before);
}

test.each([
  [{ path: 'eu/prod' }, 'set `moveFrom`'],
  [{ path: 'eu/prod', moveFrom: 'clusters/typo' }, 'This cluster syncs ./clusters/prod'],
  [{ path: 'clusters/taken', moveFrom: 'clusters/prod' }, 'which exists'],
  [{ path: 'clusters/prod/eu', moveFrom: 'clusters/prod' }, 'one holds the other'],
])('%j is refused', async (options, words) => {
  expect(await scene.refusal(options)).toContain(words);
});

test('a push that is refused leaves the cluster syncing its old path', async () => {
  await scene.repository.setHook('pre-receive', 'echo frozen; exit 1');
  await expect(scene.bootstrap({ path: 'eu/prod', moveFrom: 'clusters/prod' })).rejects.toThrow('frozen');
  await scene.repository.setHook('pre-receive', null);
  await expectAt('clusters/prod');
});

const step = story('a folder moves at once, and then under review');

step("one commit moves the folder with the user's files, and nothing restarts or goes", async () => {
  const { repository } = scene;
  const listing = async (path: string) =>
    (await repository.git('ls-tree', '-r', `main:${path}`))
      .split('\n')
      .filter((line) => !/gotk-sync|(apps|images)\.yaml/.test(line));
  const [files, commits] = await Promise.all([listing('clusters/prod'), repository.log()]);
  const options = { path: 'eu/prod', moveFrom: './clusters/prod/' };
  expect(await scene.bootstrap(options)).toMatchObject({ pushed: true, warnings: [], deletions: [] });

  expect(await repository.log()).toHaveLength(commits.length + 1);
  expect(await listing('eu/prod')).toEqual(files);
  expect((await repository.files()).filter((path) => path.startsWith('clusters/'))).toEqual([
    'clusters/taken/README.md',
  ]);
  expect(await repository.read('eu/prod/apps.yaml')).toBe(`# Keep me\n${child('apps', './eu/prod/apps')}`);
  expect(await repository.read('eu/prod/images.yaml')).toBe(automation('eu/prod'));
  await repository.git('fsck', '--strict');
  await expectAt('eu/prod');
  expect(await scene.bootstrap(options)).toMatchObject({ pushed: false, applied: [] });
});

step('a move that awaits review is followed once it is merged, even with no option', async () => {
  const { repository } = scene;
  const { review = '' } = await scene.bootstrap({ path: 'us/prod', moveFrom: 'eu/prod', git: { push: 'review' } });
  await expectAt('eu/prod');
  await repository.git('update-ref', 'refs/heads/main', review);
  expect((await repository.files()).filter((path) => path.startsWith('eu/'))).toEqual([]);
  await syncNow(scene.cluster);
  expect(await scene.bootstrap({ path: 'us/prod' })).toMatchObject({ pushed: false, deletions: [] });
  await expectAt('us/prod');
});

step('it moves back to where the other tests expect it', async () => {
  await scene.bootstrap({ path: 'clusters/prod', moveFrom: 'us/prod' });
  await expectAt('clusters/prod');
});
