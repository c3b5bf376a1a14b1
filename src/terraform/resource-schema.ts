import { positiveDuration } from '../spec/checks.js';
import type { Field, Fields } from '../spec/field.js';
import { kubernetesFields } from '../spec/kubernetes.js';
import { connectionFields } from '../spec/spec.js';
import { attributesOf } from './attributes.js';
import type { Attribute, Attributes, ValueType } from './plugin/types.js';

const timeout = { type: 'string', checkText: positiveDuration } as const;

export const timeoutFields = {
  create: { ...timeout, default: '15m', doc: 'The deadline for the first apply.' },
  read: { ...timeout, default: '15m', doc: 'The deadline for a refresh or a plan.' },
  update: { ...timeout, default: '15m', doc: 'The deadline for a later apply.' },
  delete: { ...timeout, default: '5m', doc: 'The deadline for a destroy.' },
} as const satisfies Fields;

/** The `timeouts` of a data source. */
export const readTimeout = {
  type: 'group',
  fields: { read: { ...timeoutFields.read, doc: 'The timeout for the read.' } },
  doc: 'The timeout for reading the data source.',
} as const satisfies Field;

/** The attributes that both resources have besides the engine's options. */
export const ownFields = {
  kubernetes: {
    type: 'group',
    fields: kubernetesFields,
    doc: "The cluster connection, in place of the provider's. Credentials set here are stored in the state; use `exec` or `config_path` to keep them out.",
  },
  destroyWithoutCluster: overrideField(connectionFields.destroyWithoutCluster),
  timeouts: { type: 'group', fields: timeoutFields, doc: 'A deadline for each kind of operation.' },
} as const satisfies Fields;

export function overrideField({ doc }: Field): { readonly type: 'bool'; readonly doc: string } {
  return { type: 'bool', doc: `${doc} It overrides the provider's setting, once an apply has stored it in the state.` };
}

export function secretsWoVersion(names: string): { readonly type: 'number'; readonly doc: string } {
  return {
    type: 'number',
    doc: `Change this number to send ${names} again, since a plan cannot detect changes to write-only values.`,
  };
}

export function output(type: ValueType, description: string): Attribute {
  return { type, computed: true, description };
}

export function resourceAttributes(
  fields: Fields,
  derived: readonly string[] = [],
  outputs: Attributes = {},
): Attributes {
  return {
    ...attributesOf(fields, { computeDefaults: true, derived: ['version', ...derived] }),
    id: output('string', 'The namespace.'),
    ...outputs,
    drift: output(
      ['list', 'string'],
      'What the last refresh found missing or broken. An apply repairs it and empties the list.',
    ),
  };
}
