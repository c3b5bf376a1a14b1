import { isRecord, valueAt } from '../support/data.js';
import type { KubeObject } from '../support/kube-object.js';
import { describeObject } from '../support/kube-object.js';
import { hasPlaceholder } from './placeholders.js';
import { Unrendered } from './unrendered.js';

/**
 * Every field of `spec` in the kinds that decide what Flux applies. A field that is not here makes a change unknown, so
 * that a new Flux release cannot delete anything unseen. A path covers all that lies below it, and looks through lists.
 */

type Role =
  /** Modelled. It selects files or objects, so we must know its value. */
  | 'selector'
  /** Modelled. It is passed on to the objects, and may hold values that we cannot read. */
  | 'content'
  /** It cannot affect which objects are applied or deleted. At most it decides whether and when Flux succeeds. */
  | 'inert';

const paths = (parent: string, names: string): string => names.replace(/\S+/g, `${parent}.$&`);
const access = 'interval timeout suspend accessFrom provider secretRef certSecretRef proxySecretRef serviceAccountName';
const reference = 'apiVersion kind name namespace';
const checks = 'disableHooks disableOpenAPIValidation disableTakeOwnership disableWait disableWaitForJobs';
const action = `${checks} crds serverSideApply strategy timeout`;
const chart = `chart version reconcileStrategy valuesFile valuesFiles ignoreMissingValuesFiles`;

const table: Readonly<Record<string, Partial<Record<Role, string>>>> = {
  Kustomization: {
    selector: `path prune force suspend deletionPolicy targetNamespace namePrefix nameSuffix components
      ignoreMissingComponents kubeConfig ${paths('sourceRef', reference)} postBuild.substituteStrategy
      ${paths('postBuild.substituteFrom', 'kind name optional')}`,
    content: `patches patchesJson6902 patchesStrategicMerge images buildMetadata commonMetadata dependsOn
      postBuild.substitute`,
    inert: `interval retryInterval timeout wait healthChecks healthCheckExprs serviceAccountName decryption validation
      ignore`,
  },
  HelmRelease: {
    selector: `releaseName targetNamespace storageNamespace suspend kubeConfig ${paths('chartRef', reference)}
      ${paths('chart.spec', `${chart} ${paths('sourceRef', reference)}`)} uninstall.deletionPropagation
      ${paths('valuesFrom', 'kind name valuesKey targetPath optional literal')}
      ${paths('upgrade', 'chartNameChangeStrategy preserveValues remediation disableSchemaValidation')}
      install.disableSchemaValidation`,
    content: `values commonMetadata
      ${paths('postRenderers.kustomize', 'patches patchesJson6902 patchesStrategicMerge images')}`,
    inert: `interval timeout dependsOn serviceAccountName persistentClient maxHistory driftDetection healthCheckExprs
      waitStrategy postRenderStrategy test rollback chart.metadata chart.spec.interval chart.spec.verify
      ${paths('install', `${action} createNamespace remediation replace skipCRDs`)}
      ${paths('upgrade', `${action} cleanupOnFail force`)}
      ${paths('uninstall', 'disableHooks disableWait keepHistory timeout')}`,
  },
  GitRepository: {
    selector: `url ignore sparseCheckout recurseSubmodules ${paths('ref', 'branch tag semver name commit')}
      ${paths('include', 'repository fromPath toPath')}`,
    inert: `${access} verify gitImplementation`,
  },
  OCIRepository: {
    selector: `url ignore ${paths('ref', 'tag semver semverFilter digest')} ${paths('layerSelector', 'mediaType operation')}`,
    inert: `${access} verify insecure`,
  },
  Bucket: { selector: 'endpoint bucketName prefix ignore', inert: `${access} insecure region sts` },
  HelmRepository: { selector: 'url type', inert: `${access} insecure passCredentials` },
  HelmChart: { selector: `${chart} ${paths('sourceRef', reference)}`, inert: `${access} verify` },
  ExternalArtifact: { selector: paths('sourceRef', reference) },
  ArtifactGenerator: {
    selector: `pathPattern ${paths('sources', 'alias kind name namespace')} artifacts.name
      ${paths('artifacts.copy', 'from to exclude strategy')}`,
    inert: 'commonMetadata artifacts.revision artifacts.originRevision',
  },
};

const roles = new Map(
  Object.entries(table).flatMap(([kind, groups]) =>
    Object.entries(groups).flatMap(([role, names]) => names.split(/\s+/).map((name) => [`${kind}.${name}`, role])),
  ),
);

export const modelledKinds: readonly string[] = Object.keys(table);

/** Whether the table has a field, given as a dotted path below `spec`, or a field above it. */
export function isAccountedFor(kind: string, path: string): boolean {
  return path.split('.').some((_, index, names) => roles.has([kind, ...names.slice(0, index + 1)].join('.')));
}

interface Field {
  readonly path: string;
  readonly role: string | undefined;
  readonly value: unknown;
}

/** A text that is equal for two objects that differ only in inert fields, in defaults or in the order of their keys. */
export function settingsOf(object: KubeObject): string {
  return canonical(fieldsOf(object).filter(({ role }) => role !== 'inert'));
}

/** The same, with the inert fields. */
export function wholeSpecOf(object: KubeObject): string {
  return canonical(fieldsOf(object));
}

/** The fields that the table lacks, with their values. */
export function strangeFieldsOf(object: KubeObject): string {
  return canonical(fieldsOf(object).filter(({ role }) => role === undefined));
}

/** Throws unless we know what each of an object's fields does, and the value of each that selects something. */
export function checkUnderstood(object: KubeObject): void {
  for (const { path, role, value } of fieldsOf(object)) {
    const subject = `spec.${path} of ${describeObject(object)}`;
    if (role === undefined) {
      const remedy = 'Correct the field, or upgrade fluxstrap if it is newer than this version.';
      throw new Unrendered('unknown', { summary: `The effect of ${subject} is not known`, remedy });
    }
    if (role === 'selector' && (hasPlaceholder(value) || JSON.stringify(value).includes('${')))
      throw new Unrendered('unknown', `${subject} has a variable or an encrypted value that cannot be read here`);
  }
}

function fieldsOf({ kind, spec }: KubeObject): Field[] {
  const below = (value: unknown, path: string, place: string): Field[] => {
    const role = roles.get(`${kind}.${path}`);
    // The API server adds such defaults as `force: false`, which a manifest lacks.
    if (value === undefined || value === null || value === false || value === '') return [];
    if (role || typeof value !== 'object') return [{ path: place, role, value }];
    if (Array.isArray(value)) return value.flatMap((item, index) => below(item, path, `${place}[${index}]`));
    const join = (parent: string, key: string): string => (parent ? `${parent}.${key}` : key);
    return Object.keys(value)
      .sort()
      .flatMap((key) => below(valueAt(value, key), join(path, key), join(place, key)));
  };
  return below(spec, '', '');
}

/** JSON with sorted keys, because the server and the manifests order them differently. */
export function canonical(data: unknown): string {
  return JSON.stringify(data, (_, value: unknown) =>
    isRecord(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1))) : value,
  );
}
