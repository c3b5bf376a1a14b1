import type { Measurement } from './measure.js';

export const megabyte = 1e6;

export function seconds(value: number): string {
  return `${value.toFixed(value < 1 ? 2 : value < 10 ? 1 : 0)} s`;
}

export function size(bytes: number): string {
  if (bytes < megabyte) return `${Math.ceil(bytes / 1000)} kB`;
  return `${Number((bytes / megabyte).toFixed(bytes < 10 * megabyte ? 1 : 0))} MB`;
}

export function count(value: number, one: string, several = `${one}s`): string {
  return `${value.toLocaleString('en-US')} ${value === 1 ? one : several}`;
}

export function times(ratio: number): string {
  return `${Number(ratio.toFixed(ratio < 10 ? 2 : 1))} times`;
}

/** Time, memory and Git traffic. */
export function cost(run: Measurement): string {
  const ending = run.wasCutOff ? 'not done in ' : run.successes === 0 ? 'failed after ' : '';
  const traffic = `${size(run.fetchedBytes)} fetched in ${count(run.requests, 'request')}`;
  return `${ending}${seconds(run.seconds)}, ${size(run.peakBytes)} peak, ${traffic}`;
}

/** Time, processor time and memory. */
export function effort(run: Measurement): string {
  return `${seconds(run.seconds)}, ${seconds(run.cpuSeconds)} of CPU, ${size(run.peakBytes)} peak`;
}
