import { isDeepStrictEqual } from 'node:util';
import type { Step, StepOf } from '../model/step.js';
import type { Write } from '../views/writes.js';
import { writesOfStep } from '../views/writes.js';

/** What a run has done so far. */
export class Journal {
  readonly steps: Step[] = [];
  readonly #writes = new Map<string, Write>();

  /** Each once, though a lost push makes a run plan again. */
  get writes(): Write[] {
    return [...this.#writes.values()];
  }

  record(step: Step): void {
    this.steps.push(step);
    this.add(writesOfStep(step));
  }

  add(writes: readonly Write[]): void {
    for (const write of writes) this.#writes.set(`${write.action} ${write.object}`, write);
  }

  /** For steps that a new plan repeats, because what they change was observed only once. */
  has(step: StepOf<'host' | 'show-key' | 'check-key-rights'>): boolean {
    const essence = (each: Step): unknown => (each.do === 'host' ? each.change : each.do);
    return this.steps.some((done) => isDeepStrictEqual(essence(done), essence(step)));
  }
}
