import { describePath, type FieldChange, itemChanges } from '../../../manifests/json-patch.js';
import { isRecord, textAt } from '../../../support/data.js';
import { describeObject, groupOf, isFluxKind, type KubeObject } from '../../../support/kube-object.js';

/** What somebody changed in one object of a generated file that is about to be written anew. */
export type HandEdit = {
  readonly file: string;
  /** As the file has it, or for one that was removed, as it was generated. */
  readonly object: KubeObject;
} & (
  | { readonly how: 'added' }
  /** `successor` is what the new file has in its place. */
  | { readonly how: 'removed'; readonly successor: KubeObject }
  | { readonly how: 'changed'; readonly successor: KubeObject; readonly changes: readonly FieldChange[] }
);

/** Names only, never values, as an edit may hold a secret. */
export function describeEdit(edit: HandEdit): string[] {
  const name = describeObject(edit.object);
  return edit.how === 'changed'
    ? edit.changes.map(({ path }) => `${name}: ${describePath(path)}`)
    : [`${name}, which was ${edit.how}`];
}

const harmlessSyncFields = /^spec\.(interval|retryInterval|timeout|wait|healthCheck)/;
const loginKeys = /identity|iam|role|vault|toolkit\.fluxcd\.io/i;
const sensitiveArguments =
  /service-account|no-cross-namespace|no-remote-bases|watch-|feature-gates|sops|insecure|kubeconfig|ssh-|override-manager/;
const sensitivePodFields =
  /\.(serviceAccountName|imagePullSecrets|volumes|volumeMounts|envFrom|command|hostAliases|initContainers|containers$)/;

export function grantsRights(object: KubeObject): boolean {
  return object.kind === 'ServiceAccount' || groupOf(object) === 'rbac.authorization.k8s.io';
}

/** Whether a change affects how Flux logs in, what it applies, or its rights. */
export function isSensitiveChange(object: KubeObject, { path, from, to }: FieldChange): boolean {
  const field = describePath(path);
  if (/(^|\.)metadata(\.(labels|annotations)|$)/.test(field) && object.kind !== 'ServiceAccount') {
    return loginKeys.test([path.at(-1), ...Object.keys(isRecord(to) ? to : {})].join(' '));
  }
  if (isFluxKind(object)) return !harmlessSyncFields.test(field);
  if (object.kind !== 'Deployment') return grantsRights(object);
  const items = Object.values(itemChanges(from, to)).flat();
  if (field.endsWith('.args')) return items.some((argument) => sensitiveArguments.test(String(argument)));
  if (field.endsWith('.env')) return items.some((variable) => !textAt(variable, 'name')?.startsWith('GO'));
  return sensitivePodFields.test(field);
}
