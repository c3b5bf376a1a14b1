import type { Fields, Filled } from './field.js';
import { installConflicts, installFields, resolveInstall } from './install.js';
import { refuseProblems } from './problems.js';
import { readFields } from './read-fields.js';
import { connectionFields, type Spec } from './spec.js';

const { kubernetes } = connectionFields;
const statusFields = { kubernetes, namespace: installFields.namespace } as const satisfies Fields;

export type StatusSpec = Filled<typeof statusFields>;

/** A spec that may name no repository. */
export type DoctorSpec = Spec | (Omit<Spec, 'git'> & { readonly git?: undefined });

export function resolveStatus(options: unknown): StatusSpec {
  const { value, problems } = readFields(statusFields, options);
  refuseProblems(problems);
  return value;
}

export function resolveWithoutGit(options: object): DoctorSpec {
  const rest = Object.fromEntries(Object.entries(options).filter(([name]) => name !== 'git'));
  const { value, problems } = readFields({ kubernetes, ...installFields }, rest);
  refuseProblems(problems);
  const { kubernetes: cluster, ...install } = value;
  refuseProblems(installConflicts(install));
  return { kubernetes: cluster, install: resolveInstall(install), destroyWithoutCluster: false };
}
