import { expect, test } from 'vitest';
import { SharedDefinitions } from '../../lab/stand-in/shared-definitions.js';

const root = (uid: string) => ({ apiVersion: 'v1', kind: 'Kustomization', metadata: { name: uid, uid } });
const crd = (instance: string, { scope = 'Namespaced', resourceVersion = '' } = {}) => ({
  apiVersion: 'apiextensions.k8s.io/v1',
  kind: 'CustomResourceDefinition',
  metadata: {
    name: 'gears.example.com',
    labels: { 'app.kubernetes.io/instance': instance },
    ...(resourceVersion && { uid: 'gears', generation: resourceVersion }),
  },
  spec: { scope },
});
const live = crd('a', { resourceVersion: '1' });

function afterFirstWrite() {
  const shared = new SharedDefinitions();
  shared.noteWrite(crd('a'), live);
  return shared;
}

test('the last instance that left a CRD alone may prune it', () => {
  const shared = afterFirstWrite();
  expect(['b', 'c'].map((name) => shared.joins(root(name), crd(name), live))).toEqual([true, true]);
  expect(['b', 'c'].map((name) => shared.wouldOwn(root(name), live))).toEqual([false, true]);
});

test('a CRD is written for other content, after drift, and for a new root of the same instance', () => {
  const shared = afterFirstWrite();
  expect(shared.joins(root('b'), crd('b', { scope: 'Cluster' }), live)).toBe(false);
  expect(shared.joins(root('b'), crd('b'), crd('a', { resourceVersion: '2' }))).toBe(false);
  expect(shared.joins(root('renamed'), crd('a'), live)).toBe(false);
});
