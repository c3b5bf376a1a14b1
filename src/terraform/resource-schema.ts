import { positiveDuration } from '../spec/checks.js';
import type { Fields } from '../spec/field.js';
import { installFields } from '../spec/install.js';
import { attributesOf } from './attributes.js';
import type { Attributes } from './plugin/types.js';

const timeout = { type: 'string', checkText: positiveDuration } as const;

export const timeoutFields = {
  create: { ...timeout, default: '15m', doc: 'The deadline for the first apply.' },
  read: { ...timeout, default: '15m', doc: 'The deadline for a refresh or a plan.' },
  update: { ...timeout, default: '15m', doc: 'The deadline for a later apply.' },
  delete: { ...timeout, default: '5m', doc: 'The deadline for a destroy.' },
} as const satisfies Fields;

export const resourceFields = {
  ...installFields,
  timeouts: { type: 'group', fields: timeoutFields, doc: 'A deadline for each kind of operation.' },
} as const satisfies Fields;

export function resourceAttributes(): Attributes {
  const { version, ...declared } = attributesOf(resourceFields, { computeDefaults: true });
  return {
    ...declared,
    ...(version && { version: { ...version, computed: true } }),
    id: { type: 'string', computed: true, description: 'The namespace.' },
    repository_files: {
      type: ['map', 'string'],
      computed: true,
      description: "The text of Flux's three files, by their path in the repository.",
    },
    drift: {
      type: ['list', 'string'],
      computed: true,
      description: 'What the last refresh found missing or broken. An apply repairs it and empties the list.',
    },
  };
}
