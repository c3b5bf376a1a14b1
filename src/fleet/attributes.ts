import { matching } from '../spec/checks.js';
import { directInstallFields } from '../spec/direct.js';
import { type Fields, fieldAt, renameOptions, snakeCase } from '../spec/field.js';
import { bootstrapFields } from '../spec/spec.js';
import type { Explanation } from '../support/errors.js';

/** The attributes and limits of a fleet file, beyond the options that all front ends share. */

export const maxClusters = 5000;
export const maxWaves = 100;

/** Top-level keys that are ignored, so that users can define YAML anchors under them. */
export const extensionKey = /^x-/;

export const checkName = matching(
  /^[A-Za-z0-9][\w.@-]*$/,
  253,
  'must start with a letter or digit, and hold only those and _ . @ -',
);

/** The attributes of `defaults` and of each cluster. */
export const inheritableFields = {
  method: {
    type: 'string',
    oneOf: ['bootstrap', 'install'],
    doc: 'Whether Flux is committed to Git (`bootstrap`, if unset) or applied directly (`install`).',
  },
  ...bootstrapFields,
  path: { ...bootstrapFields.path, doc: 'The folder of the repository that the cluster syncs; else clusters/<name>.' },
  patches: directInstallFields.patches,
  sync: { ...directInstallFields.sync, doc: `${directInstallFields.sync.doc} Its path is clusters/<name> if unset.` },
} as const satisfies Fields;

export const clusterFields = {
  name: {
    type: 'string',
    required: true,
    doc: "The cluster's name. Unless set otherwise, also its kubeconfig context and its folder under clusters/.",
  },
  wave: { type: 'string', doc: "The cluster's wave; the last if unset." },
  ...inheritableFields,
} as const satisfies Fields;

export function withAttributeNames(text: string): string {
  return renameOptions(text, (option) => fieldAt(inheritableFields, option) && snakeCase(option));
}

export function inAttributeNames({ summary, detail, remedy, field }: Explanation): Explanation {
  return {
    summary: withAttributeNames(summary),
    detail: detail && withAttributeNames(detail),
    remedy: remedy && withAttributeNames(remedy),
    field: field && snakeCase(field),
  };
}
