import { omit } from '../support/data.js';
import type { AnySpec } from './direct.js';
import type { Fields, Filled, RawOptions } from './field.js';
import { installConflicts, installFields, resolveInstall } from './install.js';
import { refuseProblems } from './problems.js';
import { checkedFields } from './read-fields.js';
import { connectionFields, type Spec } from './spec.js';

const { kubernetes } = connectionFields;
export const statusFields = {
  kubernetes,
  namespace: installFields.namespace,
  waitFor: {
    ...installFields.waitFor,
    doc: 'Flux objects that must be Ready for the result to be healthy, as Kind/namespace/name with * as a wildcard. It does not wait.',
  },
} as const satisfies Fields;

export type StatusSpec = Filled<typeof statusFields>;

/** A bootstrap, a direct install, or only the options that need no repository. */
export type DoctorSpec =
  AnySpec | (Omit<Spec, 'git' | 'delivery'> & { readonly git?: undefined; readonly delivery?: undefined });

export function resolveStatus(options: unknown): StatusSpec {
  return checkedFields(statusFields, options);
}

export function resolveWithoutGit(options: RawOptions): DoctorSpec {
  const { kubernetes: cluster, ...install } = checkedFields({ kubernetes, ...installFields }, omit(options, ['git']));
  refuseProblems(installConflicts(install));
  return { kubernetes: cluster, install: resolveInstall(install), destroyWithoutCluster: false };
}
