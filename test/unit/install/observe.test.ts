import { expect, test } from 'vitest';
import { ApiError } from '../../../src/cluster/api-error.js';
import { snapshotFor } from '../../../src/flux/source/fetch.js';
import { clusterIdOf } from '../../../src/install/observe/cluster.js';
import { findTenantLosses } from '../../../src/install/probe/tenants.js';
import { factsOf } from './facts.js';

const refuse = (status) => Promise.reject(new ApiError(status, '', { summary: `HTTP ${status}` }));

test('a user who may not read kube-system knows the cluster by its address', async () => {
  const server = 'https://cluster.invalid';
  expect(await clusterIdOf({ server, get: () => refuse(403) })).toBe(server);
  await expect(clusterIdOf({ server, get: () => refuse(401) })).rejects.toThrow('HTTP 401');
});

test('a user who may not list role bindings is still told what the lockdown stops', async () => {
  const apiVersion = 'kustomize.toolkit.fluxcd.io/v1';
  const apps = { apiVersion, kind: 'Kustomization', metadata: { name: 'apps', namespace: 'team' } };
  const cluster = {
    servedKind: async (_, kind) => (kind === apps.kind ? { apiVersion, kind } : undefined),
    list: async ({ kind }) => (kind === apps.kind ? [apps] : refuse(403)),
  };
  expect(await findTenantLosses(cluster, await factsOf({ options: { multitenant: true } }))).toEqual([
    { object: apps, loses: 'rights', account: 'default', hasRole: false },
  ]);
});

test.each([
  ['>=1.0.0, !=1.2.0', 'refs/tags/v1.1.0'],
  ['>=1.0.0-0', 'refs/tags/v1.3.0-rc.1'],
  ['>=2', undefined],
  ['no range', undefined],
])('a Git source with the range %s is read at the tag that Flux picks', async (semver, ref) => {
  const branch = { tags: async () => ['v1.1.0', 'v1.2.0', 'v1.3.0-rc.1'], snapshotOf: async (name) => name };
  expect(await snapshotFor({ branch }, { kind: 'GitRepository', spec: { ref: { semver } } })).toBe(ref);
});
