import { expect, test } from 'vitest';
import { FleetProgress } from '../../../src/cli/output/fleet-progress.js';

test('every cluster that shares an error names its objects, and the first has it in full', () => {
  const shown = [];
  const progress = new FleetProgress({ showError: (error) => shown.push(error) }, []);
  const detail = ['a', 'b', 'c', 'd', 'e'].map((name) => `ConfigMap shop/${name}`).join('\n');
  const error = { code: 'refused', summary: 'Flux would prune 5', detail, remedy: 'Name them.' };
  for (const name of ['eu', 'us'])
    progress.show({ type: 'finished', outcome: { cluster: { name }, result: 'failed', error } });
  expect(shown).toEqual([
    { ...error, summary: 'eu: Flux would prune 5' },
    {
      summary: 'us: Flux would prune 5',
      detail: 'ConfigMap shop/a\nConfigMap shop/b\nConfigMap shop/c\nand 2 more',
      remedy: 'See the same for eu above.',
    },
  ]);
});
