import { checking, configMap, kustomization, yaml } from './worlds.js';

/** The repository that most cases start from: the root applies `apps`, which applies two ConfigMaps. */

export const apps = (spec = {}) => ({ 'cluster/apps.yaml': yaml(kustomization('apps', './apps', spec)) });
export const files = { ...apps(), 'apps/db.yaml': yaml(configMap('db')), 'apps/web.yaml': yaml(configMap('web')) };
export const dropDb = { 'apps/db.yaml': null };
export const [db, web] = ['db', 'web'].map((name) => `ConfigMap ${name} < Kustomization apps`);
export const appsItself = 'Kustomization apps < Kustomization root';
export const check = checking(files);

/** An edit that gives the live `db` one of Flux's labels or annotations. */
export const marked = (place, key, value) => (live) => {
  const { metadata } = live['ConfigMap db'];
  metadata[place] = { ...metadata[place], [`kustomize.toolkit.fluxcd.io/${key}`]: value };
};

export const suspendedBy = (name, manager) => (live) => {
  const each = live[`Kustomization ${name}`];
  each.spec.suspend = true;
  each.metadata.managedFields = [{ manager, fieldsV1: { 'f:spec': { 'f:suspend': {} } } }];
};
