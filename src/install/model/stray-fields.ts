import { isRecord, mapValues, valueAt } from '../../support/data.js';
import type { KubeObject } from '../../support/kube-object.js';

/**
 * An apply cannot remove what another field manager owns too. This merge patch removes what one field of `spec` has
 * beyond the wanted value. It is undefined if there is nothing to remove.
 */
export function strayFieldPatch(wanted: KubeObject, found: KubeObject, field: string): object | undefined {
  const [value, live] = [valueAt(wanted, 'spec', field), valueAt(found, 'spec', field)];
  if (live === undefined) return undefined;
  if (value === undefined || value === null) return { spec: { [field]: null } };
  if (!isRecord(live) || !isRecord(value) || Object.keys(live).every((key) => value[key])) return undefined;
  // The wanted keys come in the same write. A source that is left without a ref would fetch its default for a moment.
  return { spec: { [field]: { ...mapValues(live, () => null), ...value } } };
}
