import type { Lab } from '../test/lab/lab.js';
import { times } from './format.js';
import type { Measurement } from './measure.js';
import type { Scale } from './scale.js';
import type { WithSite } from './site.js';

export const rowNames = [
  'first',
  'rerun',
  'huge',
  'tiny',
  'branch',
  'deletions',
  'wide',
  'guard',
  'diff-one',
  'diff-all',
  'diff-fleet',
  'diff-readme',
  'diff-history',
  'uninstall',
  'busy',
  'processes',
  'fleet',
  'cost',
  'thousand',
  'plan',
  'provider',
] as const;
export type RowName = (typeof rowNames)[number];

export interface Bench {
  readonly lab: Lab;
  readonly scale: Scale;
  readonly withSite: WithSite;
  readonly peerLimit: number;
  readonly provider: string | undefined;
}

export interface Row {
  readonly work: string;
  run(): Promise<Outcome>;
}

export interface Outcome {
  /** The lines of a table cell. */
  readonly ours: readonly string[];
  readonly peer: readonly string[];
  readonly checks: readonly Check[];
  /** What the chart draws. */
  readonly races: readonly Race[];
}

export interface Check {
  readonly target: string;
  readonly found: string;
  readonly isMet: boolean;
}

export interface Race {
  readonly label: string;
  readonly peerName: string;
  readonly ours: number;
  readonly peer: number;
  readonly isPeerDone: boolean;
}

export function faster(factor: number, ours: Measurement, peer: Measurement): Check {
  const ratio = peer.seconds / ours.seconds;
  return { target: `${factor} times faster`, found: times(ratio), isMet: ratio >= factor };
}

export function atMost(limit: number, value: number, show: (value: number) => string, of = ''): Check {
  return { target: `at most ${show(limit)} ${of}`.trim(), found: show(value), isMet: value <= limit };
}

export function allSucceed(run: Measurement): Check {
  return { target: 'all succeed', found: successShare(run), isMet: run.failures.length === 0 };
}

export function successShare({ successes, failures }: Measurement): string {
  return `${successes} of ${successes + failures.length}`;
}

export function race(label: string, ours: Measurement, peer: Measurement, peerName = 'flux CLI'): Race {
  return { label, peerName, ours: ours.seconds, peer: peer.seconds, isPeerDone: peer.successes > 0 };
}
