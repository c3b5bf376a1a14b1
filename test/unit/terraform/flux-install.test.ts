import { describe, expect, test } from 'vitest';
// The provider loads it on first use, which would count towards a test's timeout.
import '../../../src/install/engine.js';
import { FluxstrapError } from '../../../src/support/errors.js';
import { Connection } from '../../../src/terraform/connection.js';
import { deferRendering } from '../../../src/terraform/deferred-errors.js';
import { directInstall } from '../../../src/terraform/direct-install.js';
import type { PreviewRequest } from '../../../src/terraform/kind.js';
import { conform } from '../../../src/terraform/plugin/conform.js';
import type { Call, Resource, Stored } from '../../../src/terraform/plugin/types.js';
import { unknown } from '../../../src/terraform/plugin/value.js';
import { createProvider } from '../../../src/terraform/provider.js';

const { flux_install: install, flux_bootstrap_git: bootstrap } = createProvider().resources as Record<
  'flux_install' | 'flux_bootstrap_git',
  Resource
>;
const call: Call = { signal: new AbortController().signal, diagnose() {}, log() {} };
const connection = new Connection({ kubernetes: { config_path: 'absent' } }, { usesGit: false });
const stored = (values: object, memory = {}): Stored => ({ state: conform(values, install.attributes), memory });

function move(to: Resource, typeName: string, state: object, memory = {}, schemaVersion = 0) {
  const read = (attributes: Resource['attributes']) => ({ state: conform(state, attributes), memory });
  const moved = to.move({ providerAddress: 'flux', typeName, schemaVersion, read });
  return moved && { ...moved, state: conform(moved.state, to.attributes) };
}

describe('a moved block', () => {
  test('keeps the owner and the shared attributes, and drops the texts of the files', () => {
    const state = { log_level: 'debug', repository_files: { a: 'MANIFEST' }, kustomization_override: 'MANIFEST' };
    const moved = move(install, 'flux_bootstrap_git', state, { owner: 'mark', files: 'MANIFEST', imported: 'true' });
    expect(moved?.memory).toEqual({ owner: 'mark', changesOver: 'true' });
    expect(moved?.state).toMatchObject({ log_level: 'debug', sync: null });
    expect(JSON.stringify(moved)).not.toContain('MANIFEST');
  });

  test('takes the path and the names from sync, and a refresh leaves the result alone', async () => {
    const moved = move(bootstrap, 'flux_install', { sync: { path: 'a', source_name: 'b' } }, { login: 'c' }) as Stored;
    expect(moved.state).toMatchObject({ path: 'a', git_repository_name: 'b', kustomization_name: 'flux-system' });
    expect(await bootstrap.read(moved, call)).toEqual(moved);
    await expect(bootstrap.destroy(moved, call)).rejects.toThrow('before its change-over');
  });

  test('is no change-over within one type, and takes no other type or schema', () => {
    expect(move(bootstrap, 'flux_bootstrap_git', {}, { files: 'x' })?.memory).toEqual({ files: 'x' });
    expect([move(install, 'helm_release', {}), move(install, 'flux_bootstrap_git', {}, {}, 1)]).toEqual([
      undefined,
      undefined,
    ]);
  });
});

test.each([
  ['comes', 'token', {}, true],
  ['stays', 'token', { login: 'flux-system' }, false],
  ['goes', null, { login: 'flux-system' }, true],
  ['never was', null, {}, false],
])('a write-only login that %s', async (_, password_wo, memory, forcesUpdate) => {
  const prior = stored({ sync: { url: 'https://git.invalid/fleet', password_wo } }, memory);
  const spec = directInstall.specOfConfig(connection, prior.state);
  expect(await directInstall.preview({ spec, prior } as PreviewRequest<typeof spec>)).toMatchObject({ forcesUpdate });
});

test.each([
  ['unset', '>=v2.8.3'],
  ['set', 'v2.8.3'],
])('a refresh of a version that was %s compares with %s', (versionWas, version) => {
  const spec = directInstall.specOfState(connection, stored({ version: 'v2.8.3' }, { versionWas }));
  expect(spec.install.version).toBe(version);
});

test('a release that can no longer be had is drift, so that a plan can name another, but a failing cluster is not', () => {
  const failing = (code: 'manifests' | 'cluster') =>
    deferRendering(stored({}), new FluxstrapError(code, { summary: 'No' }), call);
  expect(failing('manifests')?.state.drift).toHaveLength(1);
  expect(failing('cluster')).toBeUndefined();
});

test('an identity holds no credential, and flux_bootstrap_git has one only after an import by it', () => {
  const { state } = stored({ namespace: 'a', kubernetes: { config_context: 'b', token: 'SECRET', host: 'SECRET' } });
  expect(install.identity.of({ state, memory: {} })).toMatchObject({ namespace: 'a', config_context: 'b' });
  expect(JSON.stringify(install.identity.of({ state, memory: {} }))).not.toContain('SECRET');
  expect(bootstrap.identity.of({ state, memory: { imported: 'true' } })).toBeUndefined();
  expect(bootstrap.identity.of({ state, memory: { imported: 'identity' } })).toBeDefined();
});

test('it does not wait for a `git` that is not known', () => {
  expect(new Connection({ git: unknown, kubernetes: {} }).forResource({}, directInstall).isKnown).toBe(true);
});

test('a replacement lists no workloads, since it removes none', async () => {
  const values = (name: string) => ({
    namespace: name,
    kubernetes: { config_path: `absent-${name}` },
    on_destroy: 'remove-workloads',
    sync: { url: 'https://git.invalid/fleet' },
  });
  const shown: string[] = [];
  const { replace } = await install.plan(
    { config: stored(values('new')).state, prior: stored(values('old')) },
    { ...call, diagnose: ({ summary, detail }) => void shown.push(`${summary}\n${detail}`) },
  );
  expect(replace).toEqual(['namespace']);
  expect(shown).toEqual([]);
});
