import { systemCodeOf } from '../support/errors.js';
import type { Release } from './release.js';

/** The default release, which the build embeds. A build that could not get it has none, nor has a checkout that was never built. */
export async function embeddedRelease(): Promise<Release | undefined> {
  try {
    return (await import('./embedded-release.generated.js')).release;
  } catch (error) {
    if (systemCodeOf(error)?.endsWith('MODULE_NOT_FOUND')) return undefined;
    throw error;
  }
}
