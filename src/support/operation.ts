import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from './duration.js';
import { type Explanation, explain, explanationWithoutLogins, FluxstrapError } from './errors.js';
import { withoutLogins } from './logins.js';

export type ProgressEvent =
  /** Work has begun; it lasts until the next `step` or `done`. */
  | { readonly type: 'step'; readonly message: string }
  /** Something was achieved, or found to be in order. */
  | { readonly type: 'done'; readonly message: string }
  | { readonly type: 'debug'; readonly message: string }
  | ({ readonly type: 'warning' } & Explanation);

/** The public half of a key that was generated for the cluster, and the repository that must accept it. */
export interface GeneratedKey {
  readonly publicKey: string;
  readonly url: string;
}

/** What every part of one run shares: its deadline, and where its progress goes. */
export interface Operation {
  /** Its `reason` is a FluxstrapError with the code `timeout` or `interrupted`. */
  readonly signal: AbortSignal;
  /** When the signal will abort at the latest, in milliseconds since 1970, where that is known. */
  readonly deadline?: number | undefined;
  readonly report: (event: ProgressEvent) => void;
  readonly onDeployKey?: RunControls['onDeployKey'];
}

export interface RunControls {
  /** The deadline for the whole run, in milliseconds. */
  readonly timeout: number;
  readonly signal?: AbortSignal | undefined;
  readonly onProgress?: ((event: ProgressEvent) => void) | undefined;
  /** Receives a generated key, and the run awaits it. Without this callback, no key is generated. */
  readonly onDeployKey?: ((key: GeneratedKey) => void | Promise<void>) | undefined;
}

/** The longest delay of a timer, in milliseconds. With a longer delay, Node fires the timer at once. */
export const longestTimer = 2 ** 31 - 1;

/** Runs `work` under one deadline. Whatever it leaves running when it settles is aborted. */
export async function runOperation<T>(controls: RunControls, work: (operation: Operation) => Promise<T>): Promise<T> {
  const controller = new AbortController();
  setMaxListeners(0, controller.signal);
  let step = '';
  const during = (): string => (step ? ` while ${step.charAt(0).toLowerCase()}${step.slice(1)}` : '');
  const interrupt = (): void =>
    controller.abort(
      new FluxstrapError('interrupted', { summary: `Interrupted${during()}`, remedy: 'Run again to finish the job.' }),
    );
  const expire = (): void =>
    controller.abort(
      new FluxstrapError('timeout', {
        summary: `Timed out after ${formatDuration(controls.timeout)}${during()}`,
        remedy: 'Run again to finish the job, with a longer timeout if need be.',
      }),
    );
  // A run that plans again meets the same warnings again.
  const warned = new Set<string>();
  const report = (event: ProgressEvent): void => {
    if (event.type === 'warning') {
      if (warned.has(explain(event))) return;
      warned.add(explain(event));
    }
    if (event.type === 'step') step = event.message;
    const shown =
      event.type === 'warning' ? explanationWithoutLogins(event) : { message: withoutLogins(event.message) };
    controls.onProgress?.({ ...event, ...shown });
  };

  const timer = setTimeout(expire, Math.min(controls.timeout, longestTimer));
  controls.signal?.addEventListener('abort', interrupt);
  if (controls.signal?.aborted) interrupt();
  try {
    controller.signal.throwIfAborted();
    const deadline = Date.now() + controls.timeout;
    return await work({ signal: controller.signal, deadline, report, onDeployKey: controls.onDeployKey });
  } finally {
    clearTimeout(timer);
    controls.signal?.removeEventListener('abort', interrupt);
    interrupt();
  }
}

/** Settles like `work`, or rejects when the signal aborts. `work` is not cancelled, because others may share it. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const abort = (): void => reject(signal.reason);
    signal.addEventListener('abort', abort, { once: true });
    if (signal.aborted) abort();
    work.then(resolve, reject).finally(() => signal.removeEventListener('abort', abort));
  });
}

export function pause(milliseconds: number, signal: AbortSignal): Promise<void> {
  // Node rejects with an AbortError of its own, and callers expect the signal's reason.
  return sleep(Math.min(milliseconds, longestTimer), undefined, { signal }).catch(() => signal.throwIfAborted());
}

/** Gives `work` a signal that also aborts when the work settles, which closes the sockets and programs that it opened. */
export async function withOwnSignal<T>(parent: AbortSignal, work: (signal: AbortSignal) => Promise<T>): Promise<T> {
  const settled = new AbortController();
  const signal = AbortSignal.any([parent, settled.signal]);
  setMaxListeners(0, signal);
  try {
    return await work(signal);
  } finally {
    settled.abort();
  }
}
