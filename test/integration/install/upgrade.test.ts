import { dump, load } from 'js-yaml';
import { afterAll, beforeAll, expect } from 'vitest';
import { embeddedRelease } from '../../../src/manifests/embedded.js';
import { twoControllers } from '../../support/components.js';
import { child, identities, paths, syncNow, workload } from '../../support/flux.js';
import { leanText } from '../../support/lean-release.js';
import { pack, type ReleaseServer, startReleaseServer } from '../../support/release-server.js';
import { story } from '../../support/story.js';
import { useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
let releases: ReleaseServer;
const at = (version: string, options = {}) => ({ version, releaseMirror: releases.url, ...options });

/** A kind of the test's own, as real controllers need theirs as they are. The last version is stored, and v1 has one more field. */
function gadgets(...names: string[]) {
  const text = { type: 'string' };
  const schema = (name: string) => ({
    type: 'object',
    properties: {
      spec: {
        type: 'object',
        properties: { url: text, ...(name === 'v1' && { newer: text, mode: { ...text, default: 'plain' } }) },
      },
    },
  });
  const versions = names.map((name) => ({
    name,
    served: true,
    storage: name === names.at(-1),
    schema: { openAPIV3Schema: schema(name) },
  }));
  const spec = {
    group: 'source.toolkit.fluxcd.io',
    names: { kind: 'Gadget', plural: 'gadgets' },
    scope: 'Namespaced',
    versions,
  };
  return dump({
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'gadgets.source.toolkit.fluxcd.io' },
    spec,
  });
}
const gadget = (version: string, more = '') =>
  `apiVersion: source.toolkit.fluxcd.io/${version}\nkind: Gadget\nmetadata: { name: one, namespace: default }\nspec: { url: here${more} }\n`;
const gadgetAt = (version: string) => `/apis/source.toolkit.fluxcd.io/${version}/namespaces/default/gadgets/one`;

beforeAll(async () => {
  releases = await startReleaseServer();
  const { files = new Map() } = (await embeddedRelease()) ?? {};
  const served = {
    'v2.6.4': ['v1beta2'],
    'v2.7.5': ['v1beta2', 'v1'],
    'v2.8.8': ['v1'],
    'v2.9.0': ['v1'],
    'v2.9.4': ['v1'],
    'v2.11.0': ['v1'],
  };
  for (const [version, names] of Object.entries(served)) {
    const entry = ([path, text]) => ({
      path,
      content: leanText(text) + (path === 'source-controller.yaml' ? `---\n${gadgets(...names)}` : ''),
    });
    releases.publish(version, pack([...files].map(entry)));
  }
  await scene.repository.commit({ 'clusters/prod/gadget.yaml': gadget('v1', ', newer: too') });
  await scene.bootstrap(at('>=2.8.8 <2.10'));
});
afterAll(() => releases.stop());

const step = story('an install goes down and up through releases');

step('a jump with no API version in common is refused, and names the release to go through', async () => {
  expect(await scene.refusal(at('v2.6.4'))).toContain('Go through v2.7.5');
});

step(
  'a rollback says which manifests and fields stand in the way, and then migrates the stored objects down',
  async () => {
    const { cluster, repository } = scene;
    await scene.bootstrap(at('v2.7.5'));
    const message = await scene.refusal(at('v2.6.4'));
    expect(message).toContain(
      'Gadget default/one is v1 in Kustomization flux-system/flux-system; use source.toolkit.fluxcd.io/v1beta2',
    );
    expect(message).toMatch(/Gadget default\/one: spec\.newer$/m);

    await repository.commit({ 'clusters/prod/gadget.yaml': gadget('v1beta2') });
    await syncNow(cluster);
    const before = await identities(cluster, [gadgetAt('v1beta2'), paths.workload()]);
    expect(await scene.bootstrap(at('v2.6.4'))).toMatchObject({ version: 'v2.6.4', deletions: [] });
    expect((await cluster.get(paths.crd('gadgets.source.toolkit.fluxcd.io')))?.status.storedVersions).toEqual([
      'v1beta2',
    ]);
    expect((await cluster.get(gadgetAt('v1beta2')))?.spec).toEqual({ url: 'here' });
    expect(await identities(cluster, [gadgetAt('v1beta2'), paths.workload()])).toEqual(before);
    await cluster.apply(load(gadget('v1beta2')));
  },
);

step('a range keeps the release in Git where that lies within it, and otherwise takes its lowest', async () => {
  expect(await scene.bootstrap(at('>=2.6.0 <2.8'))).toMatchObject({ version: 'v2.6.4', pushed: false });
  expect(await scene.bootstrap(at('^2.7.5'))).toMatchObject({ version: 'v2.7.5', pushed: true });
});

step('an upgrade to 2.9 names the variables that would fail, before the push', async () => {
  const { repository } = scene;
  const using = (references: string) => workload('web').replace('always', () => references);
  await repository.commit({
    'clusters/prod/gadget.yaml': gadget('v1'),
    'clusters/prod/apps.yaml': child('apps', './apps', 'postBuild: { substitute: { region: eu } }'),
    'apps/web.yaml': using(`\${region} \${tier} \${size:=small} $\${shell}`),
  });
  await scene.bootstrap(at('v2.8.8', { waitFor: ['Kustomization/flux-system/apps'] }));
  expect(await scene.refusal(at('v2.9.4'))).toMatch(/^Kustomization flux-system\/apps: tier$/m);
  await repository.commit({ 'apps/web.yaml': using(`\${region} \${tier:=}`) });
  expect(await scene.refusal(at('v2.9.0', { variables: { a: 'b' } }))).toContain(
    '`variables` cannot be used with Flux v2.9.0',
  );
  expect(await scene.refusal(at('v2.11.0'))).toContain('needs Kubernetes 1.35');
  const { warnings } = await scene.bootstrap(at('v2.11.0', { allowUnsupportedKubernetes: true }));
  expect(warnings).toContainEqual(expect.stringContaining('newer than any release that this fluxstrap knows'));
});
