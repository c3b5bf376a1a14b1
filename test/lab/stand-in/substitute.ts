import type { KubeApi, Manifest } from '../kube-api.js';
import { isDefinition } from './inventory.js';

/** `postBuild` for text: `${name}` and `${name:=default}`, from ConfigMaps and inline values. */
export async function substitute(api: KubeApi, owner: Manifest, objects: Manifest[]): Promise<Manifest[]> {
  const { postBuild } = owner.spec;
  if (!postBuild) return objects;
  const values: Record<string, string> = {};
  for (const { name, optional } of postBuild.substituteFrom ?? []) {
    const source = await api.get(`/api/v1/namespaces/${owner.metadata.namespace}/configmaps/${name}`);
    if (!source && !optional) throw new Error(`post build failed: configmaps "${name}" not found`);
    Object.assign(values, source?.data);
  }
  Object.assign(values, postBuild.substitute);
  const inText = (_key: string, value: unknown): unknown =>
    typeof value === 'string'
      ? value.replace(/\$\{(\w+)(?::=([^}]*))?\}/g, (_all, name, fallback = '') => values[name] || fallback)
      : value;
  return objects.map((object) => (isDefinition(object) ? object : JSON.parse(JSON.stringify(object, inText))));
}
