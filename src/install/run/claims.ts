import type { HostSpec } from '../../spec/git-host.js';
import { remember } from '../../support/remember.js';
import type { Facts } from '../model/facts.js';
import { refusal } from '../model/finding.js';

/** Detects two installs with the same target. If they start together, each finds the target free. */
export class Claims {
  readonly #paths = new Map<string, string>();
  readonly #keyTitles = new Map<string, string>();

  claimNamespace(clusterId: string, { spec, server }: Facts): void {
    const { syncFolder, namespace } = spec.install;
    const other = remember(this.#paths, `${clusterId} ${namespace}`, () => syncFolder);
    if (other === syncFolder) return;
    throw refusal({
      summary: `./${syncFolder} and ./${other} both aim at the namespace ${namespace} of ${server}`,
      remedy: 'Check `kubernetes` for each: one of them names the wrong cluster.',
    });
  }

  releaseNamespace(clusterId: string, namespace: string): void {
    this.#paths.delete(`${clusterId} ${namespace}`);
  }

  /** Two clusters with one title would remove each other's keys at every run. */
  claimKeyTitle(clusterId: string, host: HostSpec | undefined, title: string): void {
    const place = JSON.stringify([host?.apiUrl, host?.repository, title]);
    if (remember(this.#keyTitles, place, () => clusterId) === clusterId) return;
    throw refusal({
      summary: `Two clusters want the deploy key ${title}`,
      remedy: 'Give each cluster a `path` of its own, or set `git.push` to never for all but one.',
      field: 'git.cluster.deployKey',
    });
  }
}
