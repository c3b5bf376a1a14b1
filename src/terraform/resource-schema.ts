import { positiveDuration } from '../spec/checks.js';
import type { Fields } from '../spec/field.js';
import { installFields } from '../spec/install.js';
import { kubernetesFields } from '../spec/kubernetes.js';
import { connectionFields } from '../spec/spec.js';
import { attributesOf, withDefaults } from './attributes.js';
import type { Attributes } from './plugin/types.js';
import type { ObjectValue, Value } from './plugin/value.js';

const timeout = { type: 'string', checkText: positiveDuration } as const;

export const timeoutFields = {
  create: { ...timeout, default: '15m', doc: 'The deadline for the first apply.' },
  read: { ...timeout, default: '15m', doc: 'The deadline for a refresh or a plan.' },
  update: { ...timeout, default: '15m', doc: 'The deadline for a later apply.' },
  delete: { ...timeout, default: '5m', doc: 'The deadline for a destroy.' },
} as const satisfies Fields;

export const resourceFields = {
  ...installFields,
  kubernetes: {
    type: 'group',
    fields: kubernetesFields,
    doc: "The cluster, in place of the provider's. Credentials given here reach the state; `exec` and config_path keep them out.",
  },
  destroyWithoutCluster: {
    ...connectionFields.destroyWithoutCluster,
    doc: `${connectionFields.destroyWithoutCluster.doc} It takes the place of the provider's, once an apply has stored it.`,
  },
  repositoryFilesFormat: {
    type: 'string',
    oneOf: ['text', 'digest'],
    default: 'text',
    doc: "What repository_files holds: each file's `text`, or its SHA-256 `digest`, which keeps plans short.",
  },
  secretsWoVersion: {
    type: 'number',
    doc: 'Change it to send secrets_wo and registry_credentials_wo again, as a plan cannot see changes in them.',
  },
  timeouts: { type: 'group', fields: timeoutFields, doc: 'A deadline for each kind of operation.' },
} as const satisfies Fields;

// These have no fixed default, but may hold a value that the configuration does not.
const derived = ['version', 'git_repository_name', 'kustomization_name', 'kustomization_override'];

export function withResourceDefaults(values: ObjectValue): ObjectValue {
  const filled = withDefaults(resourceFields, values);
  const named = (name: string): Value => filled[name] ?? filled.namespace ?? null;
  return {
    ...filled,
    git_repository_name: named('git_repository_name'),
    kustomization_name: named('kustomization_name'),
  };
}

export function resourceAttributes(): Attributes {
  const declared = Object.entries(attributesOf(resourceFields, { computeDefaults: true }));
  return {
    ...Object.fromEntries(
      declared.map(([name, attribute]) => [
        name,
        derived.includes(name) ? { ...attribute, computed: true } : attribute,
      ]),
    ),
    id: { type: 'string', computed: true, description: 'The namespace.' },
    repository_files: {
      type: ['map', 'string'],
      computed: true,
      description: "The text or the digest of Flux's files, by their path in the repository.",
    },
    review_url: {
      type: 'string',
      computed: true,
      description: 'The pull request, or else the side branch, in which the last apply left a change for review.',
    },
    drift: {
      type: ['list', 'string'],
      computed: true,
      description: 'What the last refresh found missing or broken. An apply repairs it and empties the list.',
    },
  };
}
