// `npm run test:sources`. docs/lab.md describes the variables.
import { resolve } from 'node:path';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { findInstallDrift, install } from '../../src/index.js';
import { pullArtifact } from '../../src/oci/pull.js';
import type { DirectInstallOptions } from '../../src/spec/direct.js';
import { sha256 } from '../../src/support/digest.js';
import { runOperation } from '../../src/support/operation.js';
import { readTarball } from '../../src/support/tarball.js';
import { createSigner } from '../lab/cosign.js';
import { type Cluster, eventually, type Lab, type Registry, startLab } from '../lab/lab.js';
import { identities, login, paths, syncNow, workload } from '../support/flux.js';
import { pack } from '../support/release-server.js';

const { FLUXSTRAP_LAB_CONTROLLERS: controllers, FLUXSTRAP_LAB_RELEASES: mirror } = process.env;
if (!controllers || !mirror) throw new Error('Set FLUXSTRAP_LAB_CONTROLLERS and FLUXSTRAP_LAB_RELEASES.');

let lab: Lab;
let cluster: Cluster;
let registry: Registry;

const sourcePath = (plural: string, version = 'v1') =>
  `/apis/source.toolkit.fluxcd.io/${version}/namespaces/flux-system/${plural}/flux-system`;
const ociPath = sourcePath('ocirepositories');

const options = (sync: DirectInstallOptions['sync'], more: DirectInstallOptions = {}): DirectInstallOptions => ({
  kubernetes: { configPath: cluster.kubeconfig },
  components: ['source-controller', 'kustomize-controller'],
  sync,
  allowPrune: ['ConfigMap/default/*'],
  ...more,
});
const fromRegistry = (sync: Partial<DirectInstallOptions['sync']>, more?: DirectInstallOptions) =>
  options({ url: registry.url('fleet'), path: 'prod', certificateAuthority: registry.ca, ...login, ...sync }, more);
const publish = (tag: string, ...names: string[]) =>
  registry.push('fleet', tag, Object.fromEntries(names.map((name) => [`prod/${name}.yaml`, workload(name)])));
const workloads = async () =>
  (await cluster.list('/api/v1/namespaces/default/configmaps?labelSelector=kustomize.toolkit.fluxcd.io/name')).map(
    ({ metadata }) => metadata.name,
  );
const appliedRevision = async () => (await cluster.get(paths.root()))?.status.lastAppliedRevision;

/** When the run returns, Flux holds exactly these workloads, and another run has nothing to do. */
async function expectSync(wanted: DirectInstallOptions, revision: unknown, names: string[]) {
  await install(wanted, { timeout: 120_000 });
  expect(await appliedRevision()).toEqual(revision);
  expect(await workloads()).toEqual(names);
  expect((await install(wanted, { timeout: 120_000 })).steps).toEqual([]);
  expect(await findInstallDrift(wanted)).toEqual([]);
}

async function expectFailure(wanted: DirectInstallOptions, cause: RegExp, code = 'unhealthy') {
  const error = await install(wanted, { timeout: 20_000 }).then(
    () => expect.fail('The run succeeded.'),
    (thrown) => thrown,
  );
  expect(error.message).toMatch(cause);
  expect(error.message).not.toContain(wanted.sync?.password);
  expect(error.code).toBe(code);
  return error;
}

/** No retry can mend it, so the run does not wait for its deadline. */
async function expectFailureAtOnce(wanted: DirectInstallOptions, cause: RegExp) {
  expect((await expectFailure(wanted, cause)).summary).toMatch(/cannot recover/);
}

beforeEach(async () => {
  lab = await startLab();
  [cluster, registry] = await Promise.all([lab.cluster(), lab.registry({ tls: true, login })]);
});
afterEach(async () => {
  vi.unstubAllEnvs();
  await lab.stop();
});

test('a registry with a login and a private CA, by tag, range and digest', async () => {
  const first = await publish('1.0.0', 'shop');
  const second = await publish('1.1.0', 'bank', 'shop');
  await publish('2.0.0', 'never');

  await expectSync(fromRegistry({ tag: '1.0.0' }), `1.0.0@${first}`, ['shop']);
  const before = await identities(cluster, [paths.workload()]);
  await expectFailure(fromRegistry({ tag: '1.0.0', password: 'wrong-password' }), /UNAUTHORIZED/, 'registry-login');
  await expectSync(fromRegistry({ semver: '>=1.0.0, <2' }), `1.1.0@${second}`, ['bank', 'shop']);
  const third = await publish('1.2.0', 'cafe', 'shop');
  await syncNow(cluster, ociPath);
  await eventually(async () => expect(await appliedRevision()).toBe(`1.2.0@${third}`));
  await expectSync(fromRegistry({ digest: first }), first, ['shop']);

  const blindly = { allowPrune: ['*/*/*'] };
  await expectFailure(fromRegistry({ tag: 'absent' }, { allowPrune: [] }), /cannot be read/, 'refused');
  await expectFailureAtOnce(fromRegistry({ tag: 'absent' }, blindly), /MANIFEST_UNKNOWN/);
  await expectFailure(fromRegistry({ tag: '1.1.0', certificateAuthority: undefined }, blindly), /certificate/);
  await expectSync(fromRegistry({ tag: '1.1.0' }), `1.1.0@${second}`, ['bank', 'shop']);
  expect(await identities(cluster, [paths.workload()])).toEqual(before);
});

test('a registry with tokens, over plain HTTP', async () => {
  registry = await lab.registry({ login, tokens: true });
  const digest = await publish('latest', 'shop');
  await expectSync(fromRegistry({ insecure: true, certificateAuthority: undefined }), `latest@${digest}`, ['shop']);
});

test('only what the cosign key has signed is applied', async () => {
  const [ours, other] = [await createSigner(lab.dir), await createSigner(lab.dir)];
  const verified = (tag: string, publicKey = ours.publicKey) => fromRegistry({ tag, verify: { publicKey } });
  await publish('unsigned', 'intruder');
  const foreign = await publish('foreign', 'guest');
  await other.sign(registry, 'fleet', foreign, 'bundle');

  await install(options(undefined));
  await expectFailureAtOnce(verified('unsigned'), /signature/);
  await expectFailureAtOnce(verified('foreign'), /signature/);
  expect(await workloads()).toEqual([]);

  for (const format of ['tag', 'bundle'] as const) {
    const digest = await publish(format, 'shop', `signed-${format}`);
    await ours.sign(registry, 'fleet', digest, format);
    await expectSync(verified(format), `${format}@${digest}`, ['shop', `signed-${format}`]);
    expect((await cluster.get(ociPath))?.status.conditions).toContainEqual(
      expect.objectContaining({ type: 'SourceVerified', status: 'True' }),
    );
  }

  for (const tag of ['unsigned', 'foreign']) {
    await expectFailureAtOnce(verified(tag), /signature/);
    await syncNow(cluster, ociPath);
    expect(await workloads()).toEqual(['shop', 'signed-bundle']);
  }
  await expectSync(verified('foreign', ours.publicKey + other.publicKey), `foreign@${foreign}`, ['guest']);
  // A key that is withdrawn no longer vouches for the revision that it has let in.
  await expectFailureAtOnce(verified('foreign'), /signature/);
});

test('an S3 bucket with access keys and a private CA', async () => {
  const store = await lab.objectStore();
  await store.put('fleet', { 'prod/shop.yaml': workload(), 'test/never.yaml': workload('never') });
  const { url, accessKey: username, secretKey, ca: certificateAuthority } = store;
  const fromBucket = (password = secretKey) =>
    options({ url, bucket: 'fleet', prefix: 'prod', username, password, certificateAuthority });
  const revision = expect.stringMatching(/^sha256:/);

  await install(options(undefined));
  await expectFailure(fromBucket('wrong-secret-key'), /bucket/);
  expect(await workloads()).toEqual([]);
  await expectSync(fromBucket(), revision, ['shop']);
  await store.put('fleet', { 'prod/shop.yaml': null, 'prod/bank.yaml': workload('bank') });
  await syncNow(cluster, sourcePath('buckets'));
  await eventually(async () => expect(await workloads()).toEqual(['bank']));
});

test("from Flux 2.5 to 2.8, where the OCIRepository's API version changes", async () => {
  const startControllers = (folder: string) => {
    vi.stubEnv('FLUXSTRAP_LAB_CONTROLLERS', folder);
    return cluster.startControllers();
  };
  const at = (version: string, ref: object = { tag: '1' }) =>
    fromRegistry(ref, { version, releaseMirror: resolve(mirror), allowUnsupportedKubernetes: true });
  const [first, second] = [await publish('1', 'shop'), await publish('2', 'bank', 'shop')];

  // The real controllers are too new for the CRDs of 2.5.
  await cluster.stopControllers();
  await startControllers('');
  await expectSync(at('v2.5.1'), `1@${first}`, ['shop']);
  expect(await cluster.get(ociPath)).toBeUndefined();
  const before = await identities(cluster, [sourcePath('ocirepositories', 'v1beta2'), paths.root(), paths.workload()]);

  await expect(install(at('v2.8.8'))).rejects.toThrow('Go through v2.7');
  for (const version of ['v2.7.5', 'v2.8.8']) await expectSync(at(version), `1@${first}`, ['shop']);
  const definition = await cluster.get(paths.crd('ocirepositories.source.toolkit.fluxcd.io'));
  expect(definition?.status.storedVersions).toEqual(['v1']);

  await cluster.stopControllers();
  // The stand-in's artifact has no address that a real controller could fetch.
  await cluster.patch(`${ociPath}/status`, { status: { artifact: null } });
  await startControllers(controllers);
  await eventually(async () => expect((await cluster.get(ociPath))?.status.artifact.revision).toBe(`1@${first}`));
  // A field that was applied at the old version must still go when it is dropped.
  await expectSync(at('v2.8.8', { digest: second }), second, ['bank', 'shop']);
  expect((await cluster.get(ociPath))?.spec.ref).toEqual({ digest: second });
  expect(await identities(cluster, [ociPath, paths.root(), paths.workload()])).toEqual(before);
});

test('we pull the files that source-controller extracts from an odd archive', async () => {
  const layer = pack([
    { path: './a//b', content: 'old' },
    { path: 'a/./b', content: 'new' },
    { path: 'soft', type: 'SymbolicLink', linkpath: 'a/b' },
    { path: 'soft/below', content: 'ü' },
    { path: 'hard', type: 'Link', linkpath: 'a/b' },
    { path: 'empty/', type: 'Directory' },
  ]);
  const descriptor = { mediaType: 'application/x-odd', digest: `sha256:${sha256(layer)}`, size: layer.length };
  const manifest = JSON.stringify({ schemaVersion: 2, config: descriptor, layers: [descriptor] });
  const headers = { 'content-type': 'application/vnd.oci.image.manifest.v1+json' };
  registry.intercept(({ path }) => {
    if (path.includes('/manifests/')) return { status: 200, headers, body: manifest };
    return path.includes('/blobs/') ? { status: 200, body: layer } : undefined;
  });
  await install(fromRegistry({ path: 'a' }), { timeout: 120_000 });

  const { url, revision } = (await cluster.get(ociPath))?.status.artifact ?? {};
  const served = Buffer.from(await (await fetch(url)).arrayBuffer());
  const entries = await readTarball(served, { maxBytes: 1 << 20, maxEntries: 100 });
  const { dockerConfig, ca: certificateAuthority } = registry;
  const source = { url: registry.url('fleet'), ref: {}, dockerConfig, certificateAuthority };
  expect(await runOperation({ timeout: 60_000 }, (operation) => pullArtifact(source, operation))).toEqual({
    digest: revision.replace('latest@', ''),
    folders: ['a', 'soft', 'empty'],
    files: new Map(entries.filter(({ type }) => type === 'File').map(({ path, content }) => [path, content])),
  });
});
