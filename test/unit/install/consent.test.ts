import { expect, test } from 'vitest';
import { noDifference } from '../../../src/flux/compare.js';
import { syncSecrets } from '../../../src/install/direct/observe.js';
import { guardDeletions } from '../../../src/install/guards/deletions.js';
import { isFluxComponent } from '../../../src/install/model/parts.js';
import { lockDown } from '../../../src/manifests/presets/lockdown.js';
import { resolveManifests } from '../../../src/spec/direct.js';
import { allComponents } from '../../../src/spec/flux.js';
import { rendered } from './facts.js';

const named = (kind, name, more = {}) => ({ apiVersion: 'v1', kind, metadata: { name, namespace: 'shop', ...more } });
const root = { ...named('Kustomization', 'root'), apiVersion: 'kustomize.toolkit.fluxcd.io/v1' };
const claim = named('PersistentVolumeClaim', 'db', { labels: { 'app.kubernetes.io/part-of': 'flux' } });
const settings = named('ConfigMap', 'settings');
const losing = (object) => [{ object, cause: root, via: 'prune', holdsData: object === claim }];
const risking = (object) => ({ unknown: [{ applier: root, reason: { summary: 'Unread' }, atStake: [object] }] });
const isExtra = () => true;

test.each([
  ["data with Flux's label", { deletions: losing(claim) }, {}, true],
  ['anything, with force', { deletions: losing(settings) }, { force: true }, true],
  ['an unknown effect, with force', risking(settings), { force: true }, true],
  ['data, under any kind', { deletions: losing(claim) }, { allowPrune: ['*/shop/*', 'Persistent*/shop/db'] }, true],
  ['data, under its kind', { deletions: losing(claim) }, { allowPrune: ['PersistentVolumeClaim/*/*'] }, false],
  ['something else, under any kind', { deletions: losing(settings) }, { allowPrune: ['*/shop/*'] }, false],
  ['an unknown effect on data, under any kind', risking(claim), { allowPrune: ['*/*/*'] }, true],
  ['an unknown effect on something else', risking(settings), { allowPrune: ['*/*/*'] }, false],
  ["an extra file's data", { deletions: losing(claim) }, { isExtra }, true],
  ["an extra file's other object", { deletions: losing(settings) }, { isExtra }, false],
  ['what goes once it is resumed', { postponed: losing(settings) }, {}, true],
])('deleting %s', (_, found, consent, isRefused) => {
  const findings = guardDeletions({ ...noDifference, ...found }, { root, isGenerated: isFluxComponent, ...consent });
  expect([...findings].some((each) => each instanceof Error)).toBe(isRefused);
});

test('every object that we generate is known as one', async () => {
  const { install } = await rendered({ components: allComponents, openshift: true, shards: ['a'] });
  const others = install.objects.filter((each) => !isFluxComponent(each)).map(({ kind }) => kind);
  expect(others).toEqual(['Namespace', 'GitRepository', 'Kustomization']);
});

test('a login for Docker Hub has the host under which Flux looks for it', () => {
  const spec = resolveManifests({ sync: { url: 'oci://docker.io/team/fleet', username: 'me', password: 'secret' } });
  const [{ data }] = syncSecrets(spec, 'flux-system');
  expect(Object.keys(JSON.parse(data['.dockerconfigjson']).auths)).toEqual(['index.docker.io']);
});

test.each([
  ['v2.9.4', false],
  ['v2.10.0', true],
])('in the lockdown of Flux %s, source-watcher has a default account: %s', async (version, has) => {
  const { install } = await rendered({ components: allComponents });
  const watcher = lockDown(
    install.controllers.find(({ metadata }) => metadata.name === 'source-watcher'),
    version,
  );
  expect(watcher.spec.template.spec.containers[0].args.includes('--default-service-account=default')).toBe(has);
});
