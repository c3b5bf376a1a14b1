import type { AnySpec } from '../spec/direct.js';
import { FluxstrapError } from '../support/errors.js';
import { remember } from '../support/remember.js';

/**
 * Resources that write one Flux folder share its commit. If it is refused for one cluster, the apply of another would push
 * it all the same. So there a refusal fails the whole plan.
 */
export class SharedFolders {
  /** By folder, then by cluster. */
  readonly #refusals = new Map<string, Map<string, FluxstrapError | undefined>>();

  /** Notes the result of one resource's check. It throws once a folder has a refusal, and more than one cluster. */
  note(spec: AnySpec, cluster: string, refusal?: FluxstrapError): void {
    if (!spec.git || !spec.delivery.writesFiles) return;
    const results = remember(this.#refusals, `${spec.git.branch} ${spec.install.fluxFolder}`, () => new Map());
    results.set(cluster, refusal);
    const first = [...results.values()].find(Boolean);
    if (!first || results.size < 2) return;
    throw new FluxstrapError('refused', {
      summary: `The change to ${spec.install.fluxFolder} is refused for one of the clusters that sync it`,
      detail: first.message,
    });
  }
}
