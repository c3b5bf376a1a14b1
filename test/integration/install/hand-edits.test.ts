import { beforeAll, expect } from 'vitest';
import { twoControllers } from '../../support/components.js';
import { containerOf, patched, paths, syncNow, workload } from '../../support/flux.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const [components, sync, kustomization] = ['gotk-components', 'gotk-sync', 'kustomization'].map(
  (name) => `${scene.folder}/${name}.yaml`,
);
const generated: Record<string, string> = {};
beforeAll(async () => {
  await scene.bootstrap();
  for (const path of [components, sync, kustomization]) generated[path] = (await scene.repository.read(path)) ?? '';
});
const edit = (edits: Record<string, (text: string) => string>) =>
  scene.repository.commit({
    ...generated,
    ...Object.fromEntries(Object.entries(edits).map(([path, change]) => [path, change(generated[path])])),
  });
const withArgument = (argument: string) => (text: string) =>
  text.replace(/( +)- --enable-leader-election\n(?![\s\S]*--enable-leader-election)/, `$&$1- ${argument}\n`);

const step = story('edits to the generated files are named, refused or kept');

step('of a file by an older flux, only the real edit is named, and a harmless one only warns', async () => {
  const podLabels = /^ {8}app\.kubernetes\.io\/(instance|part-of|version): .*\n/gm;
  expect(generated[components]).toMatch(podLabels);
  await edit({ [components]: (text) => text.replace(podLabels, '').replace('memory: 1Gi', 'memory: 2Gi') });
  const { warnings } = await scene.bootstrap();
  expect(warnings).toEqual([
    `Edits made by hand to ${components} will be overwritten\nDeployment flux-system/source-controller: spec.template.spec.containers[0].resources.limits.memory`,
  ]);
});

step.each([
  [
    'spec.provider',
    { disableSecretCreation: true },
    { [sync]: (text) => text.replace('  url:', '  provider: github\n  url:') },
  ],
  ['spec.serviceAccountName', {}, { [sync]: (text) => `${text}  serviceAccountName: kustomize-controller\n` }],
  ['containers[0].args', {}, { [components]: withArgument('--no-remote-bases=true') }],
  [
    'metadata.annotations',
    {},
    {
      [components]: (text) =>
        text.replace('kind: ServiceAccount\nmetadata:\n', '$&  annotations: { eks.amazonaws.com/role-arn: x }\n'),
    },
  ],
  ['ConfigMap default/extra, which was added', {}, { [sync]: (text) => `${text}---\n${workload('extra')}` }],
])('losing %s stops the run, and the message offers to keep it', async (field, options, edits) => {
  await edit(edits);
  const message = await scene.refusal(options);
  for (const part of [field, 'set `handEdits` to keep']) expect(message).toContain(part);
});

step('with an override, keep prints the text to add, and that text keeps the edit', async () => {
  await edit({ [sync]: (text) => `${text}  serviceAccountName: kustomize-controller\n` });
  const override = patched().replace('patches:\n', '');
  const message = await scene.refusal({ handEdits: 'keep', kustomizationOverride: override });
  const text = message.slice(message.indexOf('  patches:')).replace(/^ {2}/gm, '');
  expect(
    await scene.bootstrap({ handEdits: 'keep', kustomizationOverride: override + text, healthCheck: 'skip' }),
  ).toMatchObject({ warnings: [] });
  expect(await scene.repository.read(sync)).toBe(generated[sync]);
  expect((await scene.cluster.get(paths.root()))?.spec.serviceAccountName).toBe('kustomize-controller');
});

step(
  'keep makes patches and files of the edits in one commit, with the same build, and a plain run then changes nothing',
  async () => {
    const { cluster, repository } = scene;
    await edit({
      [components]: (text) =>
        withArgument('--concurrent=9')(text)
          .replace('memory: 1Gi', 'memory: 2Gi')
          .replace(/(?<=\n)---\napiVersion: networking[^-]*?[\s\S]*?name: allow-egress\n[\s\S]*?(?=---\n)/, '')
          .replace('      nodeSelector:', '      tolerations: [{ key: spot, operator: Equal, value: "on" }]\n$&'),
      [sync]: (text) => `${text}  decryption:\n    provider: sops\n---\n# Mine\n${workload('extra')}`,
      [kustomization]: (text) => `# Ours\n${text}`,
    });
    const [before, commits] = await Promise.all([scene.build(), repository.log()]);
    expect(before).not.toContain('allow-egress');
    expect(await scene.bootstrap({ handEdits: 'keep' })).toMatchObject({ pushed: true, warnings: [], deletions: [] });

    expect(await repository.log()).toHaveLength(commits.length + 1);
    expect(await scene.build()).toBe(before);
    for (const path of [components, sync]) expect(await repository.read(path)).toBe(generated[path]);
    expect(await repository.read(kustomization)).toMatch(/^# Ours\n/);
    expect(await repository.read(`${scene.folder}/configmap-extra.yaml`)).toBe(`# Mine\n${workload('extra')}`);
    await syncNow(cluster);
    expect((await containerOf(cluster, 'kustomize-controller')).args).toContain('--concurrent=9');
    expect(await cluster.get(paths.workload('extra'))).toBeDefined();
    expect(await scene.bootstrap()).toMatchObject({ pushed: false, applied: [], warnings: [] });

    // The patches leave the options in force.
    await scene.bootstrap({ logLevel: 'debug' });
    expect((await containerOf(cluster, 'kustomize-controller')).args).toEqual(
      expect.arrayContaining(['--log-level=debug', '--concurrent=9']),
    );
  },
);
