export interface ManagedFields {
  readonly manager?: string;
  readonly operation?: string;
  readonly subresource?: string;
  readonly apiVersion?: string;
  readonly fieldsV1?: unknown;
}

export interface Metadata {
  readonly name: string;
  readonly namespace?: string;
  readonly labels?: Readonly<Record<string, string>>;
  readonly annotations?: Readonly<Record<string, string>>;
  readonly uid?: string;
  readonly resourceVersion?: string;
  readonly generation?: number;
  readonly creationTimestamp?: string;
  readonly deletionTimestamp?: string;
  readonly finalizers?: readonly string[];
  readonly managedFields?: readonly ManagedFields[];
}

/** A Kubernetes object, from a manifest or from the API. Parsed objects are shared, so never change one. */
export interface KubeObject {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: Metadata;
  readonly [field: string]: unknown;
}

/** Enough of an object to find it. Every KubeObject is one. */
export interface ObjectRef {
  readonly apiVersion: string;
  readonly kind: string;
  readonly metadata: { readonly name: string; readonly namespace?: string | undefined };
}

export function groupOf({ apiVersion }: { readonly apiVersion: string }): string {
  return apiVersion.slice(0, Math.max(0, apiVersion.indexOf('/')));
}

/** The version alone, such as `v1`. */
export function versionOf({ apiVersion }: { readonly apiVersion: string }): string {
  return apiVersion.replace(/.*\//, '');
}

/** Other projects have groups that end in fluxcd.io too. */
export const fluxGroups: readonly string[] = [
  ...['source', 'kustomize', 'helm', 'notification', 'image'].map((name) => `${name}.toolkit.fluxcd.io`),
  'source.extensions.fluxcd.io',
];

/** Whether one of Flux's CRDs defines the object's kind. */
export function isFluxKind(object: { readonly apiVersion: string }): boolean {
  return fluxGroups.includes(groupOf(object));
}

/** Identifies an object whatever its API version, in the form that Flux's inventories use. */
export function objectId(ref: ObjectRef): string {
  const { name, namespace = '' } = ref.metadata;
  return `${namespace}_${name.replaceAll(':', '__')}_${groupOf(ref)}_${ref.kind}`;
}

/** Names an object for people: `Deployment flux-system/source-controller`. */
export function describeObject({ kind, metadata }: ObjectRef): string {
  return `${kind} ${metadata.namespace ? `${metadata.namespace}/` : ''}${metadata.name}`;
}

/** The same, from an `objectId`. */
export function describeId(id: string): string {
  const parts = id.split('_');
  const metadata = { name: parts.slice(1, -2).join('_'), namespace: parts[0] };
  return describeObject({ apiVersion: '', kind: parts.at(-1) ?? '', metadata });
}
