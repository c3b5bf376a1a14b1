import { isVersion } from '../spec/flux.js';
import { FluxstrapError } from '../support/errors.js';
import type { Operation } from '../support/operation.js';
import type { SharedWork } from '../support/shared-work.js';
import { sharedIn } from '../support/shared-work.js';
import { embeddedRelease } from './embedded.js';
import { fetchRelease } from './fetch-release.js';
import type { Release } from './release.js';
import { openSite } from './release-site.js';

export interface ReleaseSource {
  /**
   * In place of Flux's releases on GitHub: an http(s) URL, or a local folder, laid out the same way.
   * User info in the URL is sent as a login, to that origin only.
   */
  readonly mirror?: string | undefined;
  readonly cacheDir?: string | undefined;
}

/** Gets Flux releases. Concurrent and repeated calls share their work, and failures are not remembered. */
export class Releases {
  readonly #latest = new Map<string, SharedWork<string>>();
  readonly #loaded = new Map<string, SharedWork<Release>>();

  /** The newest version. The answer stays the same, so that a release cannot come between two steps of a run. */
  latest({ mirror }: ReleaseSource, operation: Operation): Promise<string> {
    const resolve = async (shared: Operation): Promise<string> => {
      const site = openSite(mirror);
      const version = await site.latest(shared);
      if (version) return version;
      throw new FluxstrapError('manifests', {
        summary: `${site.name} does not tell which Flux version is the latest`,
        detail: 'Neither latest nor latest/download/manifests.tar.gz there leads to an address with a version.',
        remedy: 'Set `version` to an exact version.',
        field: 'version',
      });
    };
    return sharedIn(this.#latest, mirror ?? '', resolve).join(operation);
  }

  /** From the mirror if there is one. Otherwise the embedded release comes first, then the cache, then a download. */
  load(version: string, { mirror, cacheDir }: ReleaseSource, operation: Operation): Promise<Release> {
    const load = async (shared: Operation): Promise<Release> => {
      if (!isVersion(version)) {
        throw new FluxstrapError('invalid-input', {
          summary: `${JSON.stringify(version)} is not a Flux version`,
          remedy: 'Write `version` like v2.8.3.',
          field: 'version',
        });
      }
      const embedded = mirror ? undefined : await embeddedRelease();
      return embedded?.version === version ? embedded : fetchRelease(version, openSite(mirror), cacheDir, shared);
    };
    return sharedIn(this.#loaded, JSON.stringify([version, mirror, cacheDir]), load).join(operation);
  }
}
