import type { Member } from '../../fleet/load.js';
import type { Outcome } from '../../fleet/outcome.js';
import type { FleetEvent } from '../../fleet/run.js';
import type { Wave } from '../../fleet/selection.js';
import { type Explanation, explain } from '../../support/errors.js';
import type { ProgressEvent } from '../../support/operation.js';
import { counted, firstLines, firstNames } from '../../support/wording.js';
import { totals } from './fleet-table.js';
import type { Terminal } from './terminal.js';

interface Activity {
  readonly message: string;
  readonly since: number;
}

const maxRows = 12;
const maxRepeated = 3;

/** On a terminal, a few live lines for any number of clusters. Elsewhere, a line for each event. */
export class FleetProgress {
  readonly #terminal: Terminal;
  readonly #total: number;
  readonly #running = new Map<string, Activity>();
  readonly #finished: Outcome[] = [];
  /** By its text, the cluster for which an error or a warning was printed in full. */
  readonly #explained = new Map<string, string>();
  #heading = '';

  constructor(terminal: Terminal, waves: readonly Wave<Member>[]) {
    this.#terminal = terminal;
    this.#total = waves.reduce((sum, { clusters }) => sum + clusters.length, 0);
  }

  show(event: FleetEvent): void {
    switch (event.type) {
      case 'wave':
        for (const { name } of event.wave.clusters) this.#running.set(name, { message: 'Queued', since: Infinity });
        this.#begin(`Wave ${event.wave.name}: ${counted(event.wave.clusters.length, 'cluster')}`);
        break;
      case 'waiting':
        this.#begin(`Waiting for wave ${event.wave} of other shards: ${firstNames(event.names, 3)}`);
        break;
      case 'progress':
        this.#progress(event.name, event.event);
        break;
      case 'finished':
        this.#finish(event.outcome);
    }
  }

  #begin(heading: string): void {
    if (heading === this.#heading) return;
    this.#heading = heading;
    this.#terminal.begin(heading, (rows) => this.#lines(Math.min(rows, maxRows)));
  }

  #progress(name: string, event: ProgressEvent): void {
    if (event.type === 'warning') this.#terminal.show({ type: 'warning', ...this.#once(name, event) });
    else if (event.type === 'debug' || !this.#terminal.isLive) {
      this.#terminal.show({ ...event, message: `${name}: ${event.message}` });
    } else if (this.#running.has(name)) this.#running.set(name, { message: event.message, since: performance.now() });
  }

  #finish(outcome: Outcome): void {
    const { cluster, result, error } = outcome;
    this.#running.delete(cluster.name);
    this.#finished.push(outcome);
    if (!error) return;
    // A skip or an interruption is printed once, because the final table lists every cluster that it affects.
    const isShared = result === 'skipped' || error.code === 'interrupted';
    if (isShared && this.#explained.has(explain(error))) return;
    this.#terminal.showError(this.#once(result === 'skipped' ? `Skipped wave ${cluster.wave}` : cluster.name, error));
  }

  /** An error that many clusters share is printed in full for the first, and with its first lines for the others. */
  #once(name: string, explanation: Explanation): Explanation {
    const { detail } = explanation;
    const summary = `${name}: ${explanation.summary}`;
    const first = this.#explained.get(explain(explanation));
    if (first === undefined) {
      this.#explained.set(explain(explanation), name);
      return { ...explanation, summary };
    }
    if (!detail || first === name) return { summary };
    return { summary, detail: firstLines(detail.split('\n'), maxRepeated), remedy: `See the same for ${first} above.` };
  }

  /** The clusters that have been at their step the longest come first, since the wave waits for them. */
  #lines(rows: number): string[] {
    const running = [...this.#running].sort(([, a], [, b]) => (a.since === b.since ? 0 : a.since - b.since));
    const shown = running.slice(0, Math.max(rows - 2, 0));
    const width = Math.max(0, ...shown.map(([name]) => name.length));
    const filled = Math.floor((20 * this.#finished.length) / this.#total);
    const bar = `${'█'.repeat(filled)}${'░'.repeat(20 - filled)}`;
    return [
      `${bar} ${this.#finished.length}/${this.#total}  ${totals(this.#finished)}`,
      ...shown.map(([name, { message, since }]) => {
        const seconds = Math.floor((performance.now() - since) / 1000);
        return `${name.padEnd(width)}  ${message}${seconds > 0 ? ` (${seconds}s)` : ''}`;
      }),
      ...(running.length > shown.length ? [`and ${running.length - shown.length} more`] : []),
    ].slice(0, rows);
  }
}
