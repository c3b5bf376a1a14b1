import { dump, load } from 'js-yaml';
import type { KubeApi, Manifest } from '../kube-api.js';
import { isDefinition } from './inventory.js';

/** `postBuild` for text: `${name}` and `${name:=default}`, from ConfigMaps, Secrets and inline values. */
export async function substitute(api: KubeApi, owner: Manifest, objects: Manifest[]): Promise<Manifest[]> {
  const { postBuild } = owner.spec;
  if (!postBuild) return objects;
  const values: Record<string, string> = {};
  for (const { kind, name, optional } of postBuild.substituteFrom ?? []) {
    const plural = `${kind.toLowerCase()}s`;
    const source = await api.get(`/api/v1/namespaces/${owner.metadata.namespace}/${plural}/${name}`);
    if (!source && !optional) throw new Error(`post build failed: ${plural} "${name}" not found`);
    for (const [key, value] of Object.entries<string>(source?.data ?? {}))
      values[key] = kind === 'Secret' ? atob(value) : value;
  }
  Object.assign(values, postBuild.substitute);
  const fill = (text: string): string =>
    text.replace(/\$\{(\w+)(?::=([^}]*))?\}/g, (_all, name, fallback = '') => values[name] || fallback);
  // Flux fills in the YAML text, so a value can break its syntax.
  for (const object of objects.filter((each) => !isDefinition(each))) load(fill(dump(object, { lineWidth: -1 })));
  const inText = (_key: string, value: unknown): unknown => {
    if (typeof value !== 'string') return value;
    const filled = fill(value);
    return filled !== value && /^(true|false)$/.test(filled) ? JSON.parse(filled) : filled;
  };
  return objects.map((object) => (isDefinition(object) ? object : JSON.parse(JSON.stringify(object, inText))));
}
