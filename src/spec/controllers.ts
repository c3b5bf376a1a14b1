import { isRecord, mapValues, valueAt } from '../support/data.js';
import { dnsSubdomain, matching, tidyLines, yamlThat } from './checks.js';
import type { Check, Fields, Filled, GroupField } from './field.js';

/** The settings for one controller, or for all of them. */

const qualifiedName = matching(
  /^([a-z0-9]([a-z0-9.-]{0,251}[a-z0-9])?\/)?[A-Za-z0-9]([\w.-]{0,61}[A-Za-z0-9])?$/,
  317,
  'must look like name or example.com/name',
);
const labelValue = matching(/^([A-Za-z0-9]([\w.-]*[A-Za-z0-9])?)?$|\$\{/, 63, 'must be a label value');
const quantity = matching(
  /^(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$|\$\{/,
  63,
  'must be a quantity such as 500m or 2Gi',
);
const resourceName = matching(
  /^(cpu|memory|ephemeral-storage|hugepages-\w+|[a-z0-9.-]+\/[\w.-]+)$/,
  317,
  'must be a resource such as cpu or memory',
);
const variableName = matching(/^[A-Za-z_][\w.-]*$/, 253, 'must be letters, digits and _ . -');
const flag = matching(/^--[a-z][\w.-]*(=\P{Cc}*)?$/iu, 4096, 'must hold flags like --name or --name=value');
const resources = { type: 'map', check: entries(resourceName, quantity) } as const;

export const tuningFields = {
  args: {
    type: 'list',
    checkText: (text) =>
      flag(text) ??
      (text.startsWith('--watch-all-namespaces') ? 'must leave that flag to `watchAllNamespaces`' : undefined),
    doc: 'More flags, such as --concurrent=8. They come last, and so override earlier ones.',
  },
  env: {
    type: 'map',
    check: entries(variableName, withoutPassword),
    doc: 'Environment variables. They are written into the manifests, so they must not be secret.',
  },
  envFromSecrets: {
    type: 'list',
    checkText: dnsSubdomain(),
    doc: "Secrets in Flux's namespace whose keys become environment variables.",
  },
  requests: { ...resources, doc: 'Resource requests, such as cpu and memory.' },
  limits: { ...resources, doc: 'Resource limits, such as cpu and memory.' },
  nodeSelector: { type: 'map', check: entries(qualifiedName, labelValue), doc: "The pod's nodeSelector." },
  tolerations: {
    type: 'string',
    tidy: tidyLines,
    check: oneDocument(checkTolerations),
    doc: 'Extra tolerations for the pod, as a YAML or JSON list.',
  },
  affinity: {
    type: 'string',
    tidy: tidyLines,
    check: oneDocument(checkAffinity),
    doc: "The pod's affinity, as YAML or JSON text.",
  },
  priorityClassName: { type: 'string', checkText: dnsSubdomain(), doc: "The pod's priority class." },
  serviceAccountAnnotations: {
    type: 'map',
    check: entries(qualifiedName, () => undefined),
    doc: "Annotations for the controller's ServiceAccount, for workload identity. With Azure's client-id annotation, the pod also gets Azure's workload identity label.",
  },
} as const satisfies Fields;

export type Tuning = Filled<typeof tuningFields>;

/** Each controller's name, by its key in `controllers`. */
export const controllerNames = {
  source: 'source-controller',
  kustomize: 'kustomize-controller',
  helm: 'helm-controller',
  notification: 'notification-controller',
  imageReflector: 'image-reflector-controller',
  imageAutomation: 'image-automation-controller',
  sourceWatcher: 'source-watcher',
} as const;

function groupFor(whom: string): GroupField & { readonly fields: typeof tuningFields } {
  return { type: 'group', fields: tuningFields, doc: `Settings for ${whom}.` };
}

export const controllerFields = {
  all: groupFor("every controller. A single controller's settings extend or override these"),
  ...(mapValues(controllerNames, groupFor) as Record<keyof typeof controllerNames, ReturnType<typeof groupFor>>),
} as const satisfies Fields;

/** Every setting that `controllers` can hold, by its path, such as `controllers.source.args`. */
export function controllerSettings(controllers: unknown): Map<string, unknown> {
  return new Map(
    Object.keys(controllerFields).flatMap((group) =>
      Object.keys(tuningFields).map((name) => [`controllers.${group}.${name}`, valueAt(controllers, group, name)]),
    ),
  );
}

/** Checks a map's keys and values. Errors never quote a value, which may be a secret in the wrong place. */
function entries(checkKey: Check<string>, checkValue: Check<string>): Check<Readonly<Record<string, string>>> {
  return (map) => {
    for (const [key, value] of Object.entries(map)) {
      const name = JSON.stringify(key.slice(0, 100));
      if (checkKey(key)) return `has the key ${name}, which ${checkKey(key)}`;
      const complaint = value.includes('\0') ? 'must not hold a NUL character' : checkValue(value);
      if (complaint) return `has a value for ${name} that ${complaint}`;
    }
    return undefined;
  };
}

function withoutPassword(value: string): string | undefined {
  const hasPassword = /^\w{1,20}:\/\/[^/:]*:(?!\$[({])[^/]+@/.test(value.trim());
  return hasPassword ? 'holds a password. Put it in a Secret, and name that under env_from_secrets' : undefined;
}

function oneDocument(check: Check<unknown>): Check<string> {
  return yamlThat((documents) => (documents.length === 1 ? check(documents[0]) : 'must be one YAML document'));
}

function checkTolerations(value: unknown): string | undefined {
  if (!Array.isArray(value) || !value.every(isRecord)) return 'must be a list like [{key: role, operator: Exists}]';
  for (const [key, item] of value.flatMap((toleration) => Object.entries(toleration))) {
    const known = ['key', 'operator', 'value', 'effect', 'tolerationSeconds'];
    if (!known.includes(key)) return `has the field ${JSON.stringify(key.slice(0, 100))}; use ${known.join(', ')}`;
    if (key === 'tolerationSeconds') {
      if (!Number.isInteger(item)) return `has a ${key} that must be a whole number`;
    } else if (typeof item !== 'string')
      return `has a ${key} that must be text${key === 'value' ? '; put it in quotes' : ''}`;
  }
  return undefined;
}

/** Checks only the top-level keys. The rest is left to the API server's dry run. */
function checkAffinity(value: unknown): string | undefined {
  const kinds = ['nodeAffinity', 'podAffinity', 'podAntiAffinity'];
  const isValid =
    isRecord(value) && Object.entries(value).every(([key, rule]) => kinds.includes(key) && isRecord(rule));
  return isValid ? undefined : `must be a mapping of ${kinds.join(', ')}`;
}
