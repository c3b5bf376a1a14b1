import { setTimeout as sleep } from 'node:timers/promises';
import { parseObjects } from '../../manifests/objects.js';
import type { Spec } from '../../spec/spec.js';
import { likelyFiles } from './draft.js';
import { filePaths } from './files.js';

/** Long enough for git to have been started, which parsing would otherwise hold up. */
const headStart = 35;

/** Parses the default release's CRDs, which every run needs and which are parsed only once, while git fetches. */
export async function warmUp(spec: Spec): Promise<void> {
  await sleep(headStart, undefined, { ref: false });
  const path = filePaths(spec.install).components;
  // Reading `spec` is what parses it.
  for (const object of parseObjects((await likelyFiles(spec)).get(path) ?? '', path)) void object.spec;
}
