import { isRecord, valueAt } from '../support/data.js';
import type { Explanation } from '../support/errors.js';
import { dnsSubdomain, matching } from './checks.js';
import { controllerFields, controllerNames, controllerSettings } from './controllers.js';
import type { Fields, Filled } from './field.js';
import { isMirrorUrl } from './flux.js';
import type { InstallOptions } from './install.js';
import { problem, problemsAmong } from './problems.js';

const maxShards = 50;
/** The settings in `controllers` are recorded in an annotation, and an object's annotations hold 256 KiB. */
const maxControllersBytes = 32 * 1024;

/** No preset has a default, so that an install without presets matches the flux CLI's and an older state plans empty. */
export const presetFields = {
  multitenant: {
    type: 'bool',
    doc: "Enable Flux's multi-tenancy lockdown: no cross-namespace references and no remote bases. Each object runs as the service account that it names, or else as its namespace's default one.",
  },
  openshift: { type: 'bool', doc: "Run the controllers under OpenShift's nonroot security context constraint." },
  size: {
    type: 'string',
    oneOf: ['small', 'medium', 'large'],
    doc: 'Concurrency, limits and caches for tens of applications (`small`), hundreds (`medium`) or more (`large`).',
  },
  shards: {
    type: 'set',
    // `kustomize-controller-<shard>` must fit the 63 characters of a label value.
    checkText: matching(
      /^[a-z0-9]([-a-z0-9]*[a-z0-9])?$/,
      42,
      'must hold names of at most 42 lower-case letters, digits and inner dashes',
    ),
    check: (shards) => (shards.length > maxShards ? `has more than ${maxShards} entries` : undefined),
    doc: 'Shard names. Each shard gets its own source, kustomize and helm controller, for the objects labelled sharding.fluxcd.io/key=<name>.',
  },
  decryptionSecret: {
    type: 'string',
    checkText: dnsSubdomain(),
    doc: 'The Secret with the SOPS keys that the root Kustomization decrypts with.',
  },
  controllers: {
    type: 'group',
    fields: controllerFields,
    doc: 'Flags, environment, resources, placement and workload identity, for all controllers or for one.',
  },
} as const satisfies Fields;

export type Presets = Filled<typeof presetFields>;

/** Conflicts of the presets with each other, and with what is installed. */
export function presetConflicts(options: InstallOptions): Explanation[] {
  const presets = presetsOf(options);
  const installed = [...options.components, ...(options.componentsExtra ?? [])];
  const { manifestsPath, embeddedManifests } = options;
  const isLocal = manifestsPath !== undefined && !isMirrorUrl(manifestsPath) && !embeddedManifests;
  const selectsByLabel = (value: unknown): boolean =>
    Array.isArray(value) && value.some((arg) => String(arg).startsWith('--watch-label-selector'));
  return problemsAmong([
    ...Object.keys(isLocal ? presets : {}).map((name) =>
      problem(name, 'cannot be used with a folder in `manifestsPath`', 'Patch that folder, or use `releaseMirror`.'),
    ),
    ...Object.entries(controllerNames).map(
      ([group, name]) =>
        valueAt(presets.controllers, group) !== undefined &&
        !installed.includes(name) &&
        problem(`controllers.${group}`, `is for ${name}, which is not installed`, 'Install it, or leave this out.'),
    ),
    ...[...(presets.shards ? controllerSettings(presets.controllers) : [])].map(
      ([path, value]) =>
        /\.(all|source|kustomize|helm)\.args$/.test(path) &&
        selectsByLabel(value) &&
        problem(path, 'sets --watch-label-selector, as `shards` does', 'Use one of them.'),
    ),
    Buffer.byteLength(JSON.stringify(presets.controllers ?? {})) > maxControllersBytes &&
      problem('controllers', `holds more than ${maxControllersBytes / 1024} KiB`),
  ]);
}

/** Extracts the presets in canonical form: keys and shards sorted, and false or empty values dropped. */
export function presetsOf(options: Presets): Presets {
  const { multitenant, openshift, size, shards, decryptionSecret, controllers } = options;
  const chosen = { multitenant, openshift, size, shards: shards?.toSorted(), decryptionSecret, controllers };
  return (withoutEmpty(chosen) ?? {}) as Presets;
}

function withoutEmpty(value: unknown): unknown {
  if (Array.isArray(value)) return value.length > 0 ? value : undefined;
  if (!isRecord(value)) return value === false ? undefined : value;
  const entries = Object.keys(value)
    .sort()
    .map((key) => [key, withoutEmpty(value[key])] as const)
    .filter(([, inner]) => inner !== undefined);
  return entries.length > 0 ? Object.fromEntries(entries) : undefined;
}
