import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { type ControlPlane, startControlPlane } from './control-plane.js';
import { type Etcd, startEtcd } from './etcd.js';

/**
 * A start of kube-apiserver takes seconds of processor time, so the test files of one vitest worker pass a control plane
 * on from one to the next. The last one dies with the worker.
 */

let etcd: Promise<Etcd> | undefined;
let spare: ControlPlane | undefined;

/** Where shared control planes keep their files. Only vitest's global set-up names one; without it nothing is shared. */
export function sharedFolder(): string | undefined {
  return process.env.FLUXSTRAP_LAB_SHARED || undefined;
}

/** An empty control plane that nothing else uses. */
export async function borrowControlPlane(folder: string): Promise<ControlPlane> {
  const used = spare;
  spare = undefined;
  if (used) {
    await used.reset().catch((error) => used.stop().then(() => Promise.reject(error)));
    return used;
  }
  etcd ??= mkdtemp(join(folder, 'etcd-')).then(startEtcd);
  return startControlPlane(await mkdtemp(join(folder, 'control-plane-')), (await etcd).url);
}

/** Keeps one, since few files need more and each holds hundreds of megabytes. */
export async function returnControlPlane(controlPlane: ControlPlane): Promise<void> {
  if (spare || !controlPlane.isRunning()) await controlPlane.stop();
  else spare = controlPlane;
}
