import { valueAt } from '../../support/data.js';
import type { Explanation } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import type { Render } from '../controller.js';
import { type Inventory, isGenerated } from '../inventory.js';
import { isDataKind, refOfEntry } from '../objects.js';
import { isShortPlaceholder, placeholdersIn } from '../placeholders.js';
import { textsOf } from '../secrets.js';

/** Why an upgrade may delete more than its render shows, if it may. */
export function doubtOnUpgrade(
  release: KubeObject,
  before: Render | undefined,
  after: Render,
  inventory: Inventory,
): Explanation | undefined {
  const upgrade = (...path: string[]): unknown => valueAt(release, 'spec', 'upgrade', ...path);
  if (upgrade('preserveValues') === true)
    return { summary: 'With upgrade.preserveValues, the result depends on the values of all earlier upgrades' };

  const remediates =
    Number(upgrade('remediation', 'retries') ?? 0) !== 0 || upgrade('remediation', 'remediateLastFailure');
  const data = inventory.entries.map(refOfEntry).find(isDataKind);
  if (data && remediates && upgrade('remediation', 'strategy') === 'uninstall') {
    const summary = `If the upgrade fails, upgrade.remediation uninstalls the release, with ${describeObject(data)}`;
    return { summary, remedy: 'Set its strategy to rollback.' };
  }

  const conditional = after.conditional?.find((object) => inventory.entriesOf(object).length > 0);
  if (conditional)
    return { summary: `The chart decides on ${describeObject(conditional)} with a lookup in the cluster` };

  // A password is copied into the objects. A new secret value that is not may switch parts of the chart on or off.
  const former = new Set(before?.placeholders);
  const changed = (after.placeholders ?? []).filter((placeholder) => !former.has(placeholder));
  const copied = new Set(
    changed.length > 0
      ? placeholdersIn([...after.objects, ...(after.hooks ?? [])].map((each) => [each, textsOf(each)]))
      : [],
  );
  const staying = new Set(after.objects.map(objectId));
  const drops = before?.objects.some((object) => !staying.has(objectId(object)) && !isGenerated(object));
  return changed.some((placeholder) => drops || isShortPlaceholder(placeholder) || !copied.has(placeholder))
    ? {
        summary: 'A value that is encrypted, or cannot be read, changes and may decide which objects the chart makes',
        remedy: 'If it is a variable that Git lacks, give its value in `variables`.',
      }
    : undefined;
}
