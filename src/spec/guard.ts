import type { Explanation } from '../support/errors.js';
import { matching } from './checks.js';
import type { Fields, Filled } from './field.js';
import { checkPattern } from './object-patterns.js';
import { problem } from './problems.js';

const maxEntries = 100;
const notTooMany = (entries: readonly string[]): string | undefined =>
  entries.length > maxEntries ? `has more than ${maxEntries} entries` : undefined;

export const guardFields = {
  deletionGuard: {
    type: 'bool',
    doc: 'Keep Flux from deleting data, whoever made the commit, until somebody approves. Needs Kubernetes 1.30. If unset, the cluster keeps the guard that it has; false removes it.',
  },
  deletionGuardKinds: {
    type: 'set',
    checkText: matching(
      /^[A-Z][A-Za-z0-9]*(\.[a-z0-9-]+)*$/,
      317,
      'must hold kinds with their API group, like Cluster.postgresql.cnpg.io',
    ),
    check: notTooMany,
    doc: 'Further kinds for the deletion guard to hold, as Kind.group, such as Cluster.postgresql.cnpg.io.',
  },
  deletionGuardExempt: {
    type: 'set',
    checkText: matching(/^[a-z0-9*-]+$/, 63, 'must hold names of namespaces, with * for any text'),
    check: notTooMany,
    doc: 'Namespaces in which the deletion guard holds nothing, with * as a wildcard, such as preview-*.',
  },
} as const satisfies Fields;

export type GuardOptions = Filled<typeof guardFields>;

/** What the deletion guard holds, besides Kubernetes' own kinds of data, and where it does not. */
export interface Guard {
  readonly kinds: readonly string[];
  readonly exempt: readonly string[];
}

export function guardOf({
  deletionGuard,
  deletionGuardKinds = [],
  deletionGuardExempt = [],
}: GuardOptions): Guard | undefined {
  return deletionGuard ? { kinds: deletionGuardKinds.toSorted(), exempt: deletionGuardExempt.toSorted() } : undefined;
}

export function guardConflicts(options: GuardOptions): Explanation[] {
  const idle = (['deletionGuardKinds', 'deletionGuardExempt'] as const).filter(
    (name) => options.deletionGuard === undefined && options[name]?.length,
  );
  return idle.map((name) => problem(name, 'needs `deletionGuard`', 'Set that, or leave this out.'));
}

export const approvedObjects = {
  type: 'list',
  required: true,
  checkText: checkPattern,
  doc: 'The held objects, as Kind/namespace/name with * as a wildcard, except in the kind.',
} as const;
