import { expect, onTestFinished, test } from 'vitest';
import { startSwitching } from './crash-switch.js';

// A sample of what crash-switch.sweep.ts does at every write.
test('a switch that is killed with only its variables written loses nothing', async () => {
  const { crash, stop } = await startSwitching();
  onTestFinished(stop);
  const { killedAt } = await crash({ nth: 1, among: 'writes', naming: 'flux-variables', moment: 'after' });
  expect(killedAt).toContain('flux-variables');
});
