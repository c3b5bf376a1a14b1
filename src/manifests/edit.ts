/** Changed copies of manifests. Parsed objects are shared, so none is changed in place. */

import { isRecord, listAt, valueAt } from '../support/data.js';
import type { Manifest } from './objects.js';
import { writeYaml } from './yaml-writer.js';

type Fields = Readonly<Record<string, unknown>>;

/** A JSON merge patch: mappings merge, undefined removes a field, and anything else replaces it. */
export function patched<T>(value: T, patch: Fields): T {
  const result = new Map(Object.entries(isRecord(value) ? value : {}));
  for (const [key, change] of Object.entries(patch)) {
    if (change === undefined) result.delete(key);
    else result.set(key, isRecord(change) ? patched(result.get(key), change) : change);
  }
  return Object.fromEntries(result) as T;
}

export function podSpecOf(deployment: unknown): unknown {
  return valueAt(deployment, 'spec', 'template', 'spec');
}

/** A Deployment's containers, with a merge patch applied to the controller, which comes first. */
function patchedContainers(deployment: unknown, change: (controller: unknown) => Fields): unknown[] {
  const [controller, ...others] = listAt(podSpecOf(deployment), 'containers');
  return [patched(controller, change(controller)), ...others];
}

/** A Deployment's containers, with the fields that `change` gives set on the controller. */
export function containersWith(deployment: unknown, change: (args: string[], image: string) => Fields): unknown[] {
  return patchedContainers(deployment, (controller) =>
    change(listAt(controller, 'args').map(String), String(valueAt(controller, 'image'))),
  );
}

/** A Deployment with a merge patch applied to its controller's container. */
export function withController<T>(deployment: T, change: (container: unknown) => Fields): T {
  return withPod(deployment, { containers: patchedContainers(deployment, change) });
}

/** A Deployment with a merge patch applied to its pod's `spec`. */
export function withPod<T>(deployment: T, spec: Fields): T {
  return patched(deployment, { spec: { template: { spec } } });
}

/** The same image and tag in another registry. */
export function imageIn(registry: string, image: string): string {
  return `${registry}/${image.slice(image.lastIndexOf('/') + 1)}`;
}

/** An RBAC binding's subjects, with those of one namespace moved to another. */
export function movedSubjects(binding: Fields, from: string, to: string): unknown[] {
  return listAt(binding, 'subjects').map((subject) =>
    valueAt(subject, 'namespace') === from ? patched(subject, { namespace: to }) : subject,
  );
}

export function writeManifests(manifests: readonly Manifest[]): string {
  return manifests.map(({ object, crdSpec }) => writeYaml(object) + (crdSpec?.text ?? '')).join('---\n');
}
