import { expect, test } from 'vitest';
import { startSwitching } from './crash-switch.js';

test.concurrent.each(['finish', 'undo'] as const)(
  'a switch survives a kill after every write, and a run to %s it',
  async (recovery) => {
    const { crash, stop } = await startSwitching();
    try {
      let nth = 0;
      for (let killedAt: string | undefined = ''; killedAt !== undefined; ) {
        ({ killedAt } = await crash({ nth: ++nth, among: 'writes', moment: 'after' }, recovery));
        process.stdout.write(`ok      switch, ${recovery}, after write ${nth}: ${killedAt ?? 'no kill'}\n`);
      }
      expect(nth).toBeGreaterThan(10);
    } finally {
      await stop();
    }
  },
);
