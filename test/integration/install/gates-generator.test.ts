import { beforeAll, expect } from 'vitest';
import { twoControllers } from '../../support/components.js';
import { paths, workload } from '../../support/flux.js';
import { asYaml, child } from '../../support/layout.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const base = { componentsExtra: ['source-watcher'], waitFor: ['Kustomization/flux-system/team'] };
const hours = async () => (await scene.cluster.get(paths.workload('team')))?.data.open;

/** Switches to a new branch, on which `files` differ. */
async function promote(branch: string, files: Record<string, string | null>, more = {}) {
  await scene.repository.git('branch', branch, 'main');
  await scene.repository.commit(files, { branch });
  return scene.bootstrap({ ...base, git: { branch }, ...more });
}

// Every interval is an hour, so whatever happens here is the run's doing.
beforeAll(() =>
  scene.repository.commit({
    'clusters/prod/cutter.yaml': asYaml({
      apiVersion: 'source.extensions.fluxcd.io/v1beta1',
      kind: 'ArtifactGenerator',
      metadata: { name: 'cutter', namespace: 'flux-system' },
      spec: {
        sources: [{ alias: 'repo', kind: 'GitRepository', name: 'flux-system' }],
        artifacts: [{ name: 'team', copy: [{ from: '@repo/team/**', to: '@artifact/' }] }],
      },
    }),
    'clusters/prod/team.yaml': asYaml(child('team', './', { sourceRef: { kind: 'ExternalArtifact', name: 'team' } })),
    'team/app.yaml': workload('team'),
  }),
);

const step = story('a gate follows a change through an ArtifactGenerator');

step('a first run ends once the generated artifact is applied', async () => {
  await scene.bootstrap(base);
  expect(await hours()).toBe('always');
});

step("a new branch's files are applied before the run ends", async () => {
  const { warnings } = await promote('weekdays', { 'team/app.yaml': workload('team').replace('always', 'weekdays') });
  expect(await hours()).toBe('weekdays');
  expect(warnings).toEqual([]);
});

step('a branch that breaks the build fails the run at once', async () => {
  const run = promote('broken', { 'team/kustomization.yaml': 'resources: [absent.yaml]\n' }, { allowPrune: ['*/*/*'] });
  await expect(run).rejects.toThrow(/cannot become ready.*Kustomization flux-system\/team: BuildFailed/s);
});

step("so does one that lacks the generator's folder, with the generator's own error", async () => {
  const run = promote('empty', { team: null }, { allowPrune: ['*/*/*'] });
  await expect(run).rejects.toThrow(/cannot become ready.*waits for ArtifactGenerator flux-system\/cutter.*team/s);
  expect(await hours()).toBe('weekdays');
});
