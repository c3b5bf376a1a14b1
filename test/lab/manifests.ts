import { CORE_SCHEMA, loadAll } from 'js-yaml';
import { eventually } from './eventually.js';
import type { KubeApi, Manifest } from './kube-api.js';

/** The objects in a YAML stream, without its empty documents. */
export function parseManifests(yaml: string): Manifest[] {
  return loadAll(yaml, null, { schema: CORE_SCHEMA }).filter(Boolean) as Manifest[];
}

/** Waits until the kinds that these objects define, if they are CRDs, can be used. */
export async function untilDefined(api: KubeApi, objects: readonly Manifest[]): Promise<void> {
  for (const { kind, spec } of objects) {
    if (kind !== 'CustomResourceDefinition') continue;
    const served = spec.versions.find((version: { served: boolean }) => version.served);
    const apiVersion = `${spec.group}/${served.name}`;
    await eventually(async () => {
      const resources: { kind: string }[] = (await api.get(`/apis/${apiVersion}`))?.resources ?? [];
      return resources.some((resource) => resource.kind === spec.names.kind);
    });
  }
}
