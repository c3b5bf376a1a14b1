import { oneLine, tidyLine } from './checks.js';
import type { Fields, Filled, Given } from './field.js';
import { installFields } from './install.js';
import { kubernetesFields } from './kubernetes.js';
import { checkPath } from './repository-path.js';

/** The options that a diff of a fleet has too. */
export const requestFields = {
  base: {
    type: 'string',
    required: true,
    tidy: tidyLine,
    checkText: oneLine,
    doc: 'The revision that the change is merged into, such as origin/main.',
  },
  head: {
    type: 'string',
    tidy: tidyLine,
    checkText: oneLine,
    doc: 'The revision with the change. If unset, the working tree.',
  },
  directory: { type: 'string', default: '.', doc: 'A folder in the checkout.' },
  allowPrune: {
    ...installFields.allowPrune,
    doc: 'Deletions that do not fail the check, as Kind/namespace/name with * as a wildcard. A * in the kind does not cover objects that hold data. Naming a Kustomization or HelmRelease also accepts that it breaks, or that its effect is unknown.',
  },
  failOn: {
    type: 'string',
    default: 'data',
    oneOf: ['data', 'deletion', 'none'],
    doc: 'What fails the check, besides a broken build or an unknown effect: a loss of `data`, or any `deletion`. With `none`, nothing does.',
  },
  offline: { type: 'bool', doc: 'Fetch no chart, repository or remote base. A change that depends on one is unknown.' },
  cacheDir: installFields.cacheDir,
} as const satisfies Fields;

export const diffFields = {
  ...requestFields,
  paths: {
    type: 'list',
    checkText: checkPath,
    doc: 'The folder that a cluster syncs. If unset, those that the gotk-sync.yaml files in the repository name.',
  },
  variables: { ...installFields.variables, doc: "Values of Flux's variables that exist only in a cluster." },
  kubernetes: { type: 'group', fields: kubernetesFields, doc: 'A cluster to read. If unset, none is read.' },
} as const satisfies Fields;

export type DiffOptions = Given<typeof diffFields>;
export type DiffSpec = Filled<typeof diffFields>;
export type RequestOptions = Given<typeof requestFields>;
export type RequestSpec = Filled<typeof requestFields>;
