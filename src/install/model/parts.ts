import type { Kind } from '../../cluster/client.js';
import { crds, isKind } from '../../flux/objects.js';
import { podSpecOf } from '../../manifests/edit.js';
import { componentLabel, instanceLabel, partOfLabel, versionLabel } from '../../manifests/generated.js';
import { allComponents, newest } from '../../spec/flux.js';
import { isRecord, listAt, valueAt } from '../../support/data.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { fluxGroups } from '../../support/kube-object.js';

/** The objects that make up a Flux install, and their labels. */

export const labels = {
  partOf: partOfLabel,
  instance: instanceLabel,
  component: componentLabel,
  version: versionLabel,
  managedBy: 'app.kubernetes.io/managed-by',
} as const;

export const deployments: Kind = { apiVersion: 'apps/v1', kind: 'Deployment' };

export const podKind: Kind = { apiVersion: 'v1', kind: 'Pod' };

export const anyFlux = `${labels.partOf}=flux`;

export function instanceSelector(namespace: string): string {
  return `${anyFlux},${labels.instance}=${namespace}`;
}

export function isFluxCrd(object: ObjectRef): boolean {
  return isKind(object, crds) && fluxGroups.includes(object.metadata.name.replace(/^[^.]*\./, ''));
}

/** The kinds of Flux's objects, apart from its namespace, CRDs and Deployments. */
export const partKinds: readonly Kind[] = [
  { apiVersion: 'v1', kind: 'Service' },
  { apiVersion: 'v1', kind: 'ServiceAccount' },
  { apiVersion: 'v1', kind: 'ResourceQuota' },
  { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy' },
  { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRoleBinding' },
  { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole' },
  { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingAdmissionPolicyBinding' },
  { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingAdmissionPolicy' },
];

/** The name of each object that we generate contains one of these. */
const generatedNames = [
  ...allComponents,
  ...['webhook-receiver', 'allow-egress', 'allow-scraping', 'allow-webhooks', 'critical-pods'],
  ...['crd-controller', 'cluster-reconciler', 'flux-edit', 'flux-view', 'flux-scc', 'fluxstrap-'],
];

/** Whether an object has a kind and a name that we generate. Flux's label alone may be on a user's object too. */
export function isFluxComponent(object: KubeObject): boolean {
  const hasKind = [deployments, ...partKinds].some((kind) => isKind(object, kind));
  const hasName = generatedNames.some((name) => object.metadata.name.includes(name));
  return isFluxCrd(object) || (isFluxPart(object) && hasKind && hasName);
}

/** Whether an object is a pod of one of Flux's controllers. It may have outlived its Deployment, or lost its owner. */
export function isControllerPod(object: KubeObject): boolean {
  const hasName = allComponents.some((name) => object.metadata.name.includes(`${name}-`));
  return isKind(object, podKind) && isFluxPart(object) && hasName;
}

export function labelOf(object: KubeObject | undefined, label: keyof typeof labels): string | undefined {
  return object?.metadata.labels?.[labels[label]];
}

/** Older releases label their pods with `app` alone. */
export function componentLabelOf(object: KubeObject): string | undefined {
  return labelOf(object, 'component') ?? object.metadata.labels?.app;
}

export function isFluxPart(object: KubeObject): boolean {
  return labelOf(object, 'partOf') === 'flux';
}

export function selects(deployment: KubeObject, pod: KubeObject): boolean {
  const selector = valueAt(deployment, 'spec', 'selector', 'matchLabels');
  const wanted = Object.entries(isRecord(selector) ? selector : {});
  return wanted.length > 0 && wanted.every(([key, value]) => pod.metadata.labels?.[key] === value);
}

/** A controller is its Deployment's first container. */
export function containerOf(deployment: KubeObject): unknown {
  return listAt(podSpecOf(deployment), 'containers')[0];
}

/** The newest Flux release among some controllers. */
export function runningVersion(controllers: readonly KubeObject[]): string | undefined {
  return newest(controllers.map((controller) => labelOf(controller, 'version')));
}
