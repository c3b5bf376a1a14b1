import { expect } from 'vitest';
import { destroy, findDrift } from '../../../src/index.js';
import { eventually } from '../../lab/lab.js';
import { containerOf, patched, paths, secretData, setting, syncNow, workload } from '../../support/flux.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene();
const variable = (name: string) => `$\{${name}}`;
const filesInFolder = async () =>
  (await scene.repository.files()).flatMap((path) => path.split(`${scene.folder}/`)[1] ?? []);
const generated = ['gotk-components.yaml', 'gotk-sync.yaml', 'kustomization.yaml'];

const step = story('a bootstrap takes variables, Secrets, extra files and hand edits');

step('variables and Secrets are there before the first sync, and stay out of Git', async () => {
  const { cluster, repository } = scene;
  await repository.commit({
    'clusters/prod/place.yaml': workload('place').replace('always', `in ${variable('region')}`),
  });
  const env = { name: 'HTTPS_PROXY', value: `http://proxy.${variable('region')}.invalid` };
  const kustomizationOverride = patched(
    setting('Deployment', '/spec/template/spec/containers/0/env/-', env, 'helm-controller'),
  );
  const options = {
    kustomizationOverride,
    variables: { region: 'north' },
    secrets: { 'sops-age': { 'age.agekey': 'KEY-ONE\n' } },
  };
  await scene.bootstrap(options);

  const created = (await cluster.writes()).filter(({ status }) => status === 201).map(({ path }) => path);
  expect(created.findLastIndex((path) => /secrets$|configmaps$/.test(path))).toBeLessThan(
    created.indexOf(paths.root()),
  );
  expect(await secretData(cluster, paths.secret('sops-age'))).toEqual({ 'age.agekey': 'KEY-ONE\n' });
  expect((await cluster.get(paths.workload('place')))?.data.open).toBe('in north');
  expect((await containerOf(cluster, 'helm-controller')).env).toContainEqual({
    ...env,
    value: 'http://proxy.north.invalid',
  });
  expect(await repository.git('log', '-p')).not.toMatch(/KEY-ONE|north/);
  expect((await scene.bootstrap(options)).applied).toEqual([]);

  const changed = { ...options, variables: { region: 'south' }, secrets: { 'sops-age': { 'new.agekey': 'KEY-TWO' } } };
  expect(await findDrift(scene.options(changed))).toHaveLength(2);
  expect(await scene.bootstrap(changed)).toMatchObject({ pushed: false });
  expect((await cluster.get(paths.workload('place')))?.data.open).toBe('in south');
  expect(await secretData(cluster, paths.secret('sops-age'))).toEqual({ 'new.agekey': 'KEY-TWO' });

  await repository.commit({ [`${scene.folder}/kustomization.yaml`]: null, 'clusters/prod/place.yaml': null });
  await scene.bootstrap();
});

step("variables from the user's own ConfigMap are filled into what we apply", async () => {
  const metadata = { name: 'mine', namespace: 'flux-system' };
  await scene.cluster.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: { proxy: 'http://proxy.invalid' } });
  const kustomizationOverride = patched(
    setting('Kustomization', '/spec/postBuild', { substituteFrom: [{ kind: 'ConfigMap', name: 'mine' }] }),
    setting(
      'Deployment',
      '/spec/template/spec/containers/0/env/-',
      { name: 'PROXY', value: variable('proxy') },
      'helm-controller',
    ),
  );
  await scene.cluster.stopControllers();
  await scene.bootstrap({ kustomizationOverride, healthCheck: 'skip' });
  expect((await containerOf(scene.cluster, 'helm-controller')).env).toContainEqual({
    name: 'PROXY',
    value: 'http://proxy.invalid',
  });
  await scene.cluster.startControllers();
  await scene.repository.commit({ [`${scene.folder}/kustomization.yaml`]: null });
  await scene.bootstrap();
});

step("extra files come in the same commit and go when dropped, while the user's stay", async () => {
  const { cluster, repository, folder } = scene;
  await repository.commit({ [`${folder}/notes.txt`]: 'mine' });
  const commits = await repository.log();
  const git = { commitMessageTemplate: 'OPS-7 {subject} for {path}' };
  await scene.bootstrap({
    git,
    logLevel: 'debug',
    extraFiles: { './more/one.yaml': workload('one'), 'README.md': '# Flux' },
  });
  expect((await repository.log()).slice(1)).toEqual(commits);
  expect((await repository.log())[0]?.message).toBe('OPS-7 Update Flux manifests for clusters/prod');
  expect(await cluster.get(paths.workload('one'))).toBeDefined();

  await scene.bootstrap({ extraFiles: { 'two.yaml': workload('two') } });
  expect(await filesInFolder()).toEqual(['.fluxstrap-files', ...generated, 'notes.txt', 'two.yaml']);
  await eventually(async () => (await cluster.get(paths.workload('one'))) === undefined);

  const listing = patched().replace('patches:', '  - two.yaml\npatches:');
  expect(await scene.refusal({ kustomizationOverride: listing })).toContain('two.yaml');
  await scene.bootstrap();
  expect(await filesInFolder()).toEqual([...generated, 'notes.txt']);
});

async function editByHand(file: string, edit: (text: string) => string) {
  const path = `${scene.folder}/${file}`;
  const text = (await scene.repository.read(path)) ?? '';
  expect(edit(text)).not.toBe(text);
  await scene.repository.commit({ [path]: edit(text) });
}

step('hand edits that are overwritten are named, and changes of options are not', async () => {
  expect((await scene.bootstrap({ logLevel: 'error', interval: '3m', tolerationKeys: ['a/b'] })).warnings).toEqual([]);
  await editByHand('gotk-components.yaml', (text) => text.replace('memory: 1Gi', 'memory: 4Gi'));
  await editByHand('gotk-sync.yaml', (text) => text.replace('  prune: true', '  prune: true\n  retryInterval: 1m'));
  const [components, sync, ...others] = (await scene.bootstrap()).warnings;
  expect(components?.split('\n').slice(1)).toEqual([
    'Deployment flux-system/source-controller: spec.template.spec.containers[0].resources.limits.memory',
  ]);
  expect(sync?.split('\n').slice(1)).toEqual(['Kustomization flux-system/flux-system: spec.retryInterval']);
  expect(others).toEqual([]);
});

step('losing verify or decryption stops the run, until a patch keeps it', async () => {
  await editByHand('gotk-sync.yaml', (text) =>
    text.replace('  url:', '  verify: { secretRef: { name: keys } }\n  url:'),
  );
  expect(await scene.refusal()).toContain('would lose spec.verify');
  await editByHand(
    'gotk-sync.yaml',
    (text) => `${text.replace(/ {2}verify.*\n/, '')}  decryption: { provider: sops }\n`,
  );
  expect(await scene.refusal()).toContain('would lose spec.decryption');

  const decrypting = patched(setting('Kustomization', '/spec/decryption', { provider: 'sops' }));
  await scene.repository.commit({ [`${scene.folder}/kustomization.yaml`]: decrypting });
  await scene.bootstrap();
  await syncNow(scene.cluster);
  expect((await scene.cluster.get(paths.root()))?.spec.decryption).toEqual({ provider: 'sops' });
  expect(await scene.refusal({ kustomizationOverride: patched() })).toContain('would lose spec.decryption');
});

step('destroy removes the extra files, and an edited record cannot reach outside the folder', async () => {
  await scene.repository.commit({ [`${scene.folder}/kustomization.yaml`]: null });
  const options = { extraFiles: { 'two.yaml': workload('two') }, keepNamespace: true };
  await scene.bootstrap(options);
  await editByHand('.fluxstrap-files', (text) => `${text}./../shop.yaml\n`);
  await destroy(scene.options(options));
  expect(await scene.repository.files()).toEqual([`${scene.folder}/notes.txt`, 'clusters/prod/shop.yaml']);
});
