import type { Fields, Filled } from './field.js';
import { installConflicts, installFields, resolveInstall } from './install.js';
import { refuseProblems } from './problems.js';
import { checkedFields } from './read-fields.js';
import { connectionFields, type Spec } from './spec.js';

const { kubernetes } = connectionFields;
const statusFields = { kubernetes, namespace: installFields.namespace } as const satisfies Fields;

export type StatusSpec = Filled<typeof statusFields>;

/** A spec that may name no repository. */
export type DoctorSpec = Spec | (Omit<Spec, 'git'> & { readonly git?: undefined });

export function resolveStatus(options: unknown): StatusSpec {
  return checkedFields(statusFields, options);
}

export function resolveWithoutGit(options: object): DoctorSpec {
  const rest = Object.fromEntries(Object.entries(options).filter(([name]) => name !== 'git'));
  const { kubernetes: cluster, ...install } = checkedFields({ kubernetes, ...installFields }, rest);
  refuseProblems(installConflicts(install));
  return { kubernetes: cluster, install: resolveInstall(install), destroyWithoutCluster: false };
}
