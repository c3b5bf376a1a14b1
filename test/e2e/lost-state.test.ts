import { beforeAll, expect } from 'vitest';
import {
  containerOf,
  expectReady,
  identities,
  patched,
  paths,
  proxyVariable,
  removing,
  setting,
  syncNow,
  withProxy,
} from '../support/flux.js';
import { fluxModule } from '../support/hcl.js';
import { story } from '../support/story.js';
import { type Site, useScene } from './scene.js';

const scene = useScene();
const override = patched(withProxy);
const watched = [
  paths.workload(),
  paths.namespace(),
  paths.deployment('helm-controller'),
  paths.root(),
  paths.source(),
];
let site: Site;
beforeAll(async () => {
  site = await scene.site();
  await site.configure({ kustomization_override: override });
});

const step = story('Terraform recovers from a dead run, lost state and failed applies');

step('a run that died just after its push is finished by the next, with no second commit', async () => {
  const run = site.start(['apply', '-auto-approve']);
  let pushed = false;
  const stop = scene.server.intercept(async ({ isPush }) => {
    if (!pushed) {
      pushed = isPush;
      return isPush ? 'drop-reply' : undefined;
    }
    await run.kill();
    return 'reset';
  });
  await run.finished.finally(stop);
  const commits = await site.repository.log();
  expect(commits).toHaveLength(2);
  expect(await site.cluster.get(paths.namespace())).toBeUndefined();

  await site.apply();
  expect(await site.repository.log()).toEqual(commits);
  await expectReady(site.cluster, paths.root());
  expect((await containerOf(site.cluster, 'kustomize-controller')).env).toContainEqual(proxyVariable);
});

step('after lost state the install is adopted with no write but its mark', async () => {
  const { cluster, repository } = site;
  await site.apply();
  await expectReady(cluster, paths.root());
  const [head, before, writes] = await Promise.all([repository.head(), identities(cluster, watched), cluster.writes()]);

  await site.forgetState();
  await site.apply();
  expect(await repository.head()).toBe(head);
  const added = (await cluster.writes()).slice(writes.length).filter(({ object }) => !object.startsWith('leases '));
  expect(added).toMatchObject([{ verb: 'patch', path: paths.namespace() }]);
  await syncNow(cluster);
  expect(await identities(cluster, watched)).toEqual(before);
  await site.expectEmptyPlan();
});

step('after lost state a changed configuration is one whole commit', async () => {
  const { cluster, repository, folder } = site;
  const [commits, before] = await Promise.all([repository.log(), identities(cluster, watched)]);

  await site.forgetState();
  await site.configure({ kustomization_override: override, log_level: 'error', interval: '2m' });
  await site.apply();
  expect((await repository.log()).slice(1)).toEqual(commits);
  expect(await repository.read(`${folder}/gotk-components.yaml`)).toContain('--log-level=error');
  expect(await repository.read(`${folder}/gotk-sync.yaml`)).toContain('interval: 2m0s');
  await syncNow(cluster);
  expect(await identities(cluster, watched)).toEqual(before);
  await site.expectEmptyPlan();
});

step('an override that would make the live Flux prune itself is refused before the push', async () => {
  const { cluster, repository } = site;
  const [head, writes] = await Promise.all([repository.head(), cluster.writes()]);

  await site.configure({ kustomization_override: patched(removing('v1', 'Namespace', 'flux-system')) });
  expect(await site.failure()).toMatch(/would make the running Flux prune itself.*Namespace flux-system/);
  expect(await repository.head()).toBe(head);
  expect(await cluster.writes()).toEqual(writes);
  expect((await site.attributes()).kustomization_override).toBe(override);
});

step('dropping the override brings the default kustomization back', async () => {
  await site.configure();
  await site.apply();
  expect(await site.repository.read(`${site.folder}/kustomization.yaml`)).not.toContain('patches');
  expect((await containerOf(site.cluster, 'kustomize-controller')).env).not.toContainEqual(proxyVariable);
  await site.expectEmptyPlan();
});

step('an override whose apply failed after the push is taken back by removing it', async () => {
  const broken = patched(
    setting('Deployment', '/spec/template/spec/containers/0/image', 'unpullable', 'helm-controller'),
  );
  await site.configure({ kustomization_override: broken, timeouts: { update: '30s' } });
  expect(await site.failure()).toContain('Timed out');
  expect(await site.repository.read(`${site.folder}/kustomization.yaml`)).toBe(broken);

  await site.configure();
  await site.apply();
  expect((await containerOf(site.cluster, 'helm-controller')).image).toContain('helm-controller');
});

step("a destroy that reaches another, empty cluster leaves the right one's files in Git", async () => {
  const other = await scene.lab.cluster({ controllers: false });
  const head = await site.repository.head();
  await site.write(
    fluxModule({ ...site.provider(), kubernetes: { config_path: other.kubeconfig } }, { path: 'clusters/prod' }),
  );
  expect(await site.destroy()).toContain('stays in Git');
  expect(await site.repository.head()).toBe(head);
});
