import { FluxstrapError } from '../support/errors.js';
import { sameRepository } from './git-url.js';
import { type InstallSpec, runOnly } from './install.js';
import type { Spec } from './spec.js';

/** Options that leave no trace in Git, and in which clusters that share a path may differ. */
const notInGit: readonly (keyof InstallSpec)[] = [
  // `variables` does affect Git: the root Kustomization refers to their ConfigMap.
  ...runOnly.filter((name) => name !== 'variables'),
  'deleteGitManifests',
  'disableSecretCreation',
  'embeddedManifests',
  'handEdits',
  'moveFrom',
  'releaseSource',
  'selfProtection',
];

interface Claim {
  readonly url: string;
  readonly content: string;
  readonly claimant: string;
}

/** Two installs that want different files in one folder would overwrite each other at every run. */
export class FolderClaims {
  readonly #claims = new Map<string, Claim[]>();

  claim({ git, delivery, install }: Spec, claimant = 'another install'): void {
    if (!delivery.writesFiles) return;
    const key = JSON.stringify([git.branch, install.fluxFolder]);
    const settings = Object.entries({ ...install, variables: install.variables && {} }).filter(
      ([name, value]) => value !== undefined && !notInGit.includes(name as keyof InstallSpec),
    );
    const { url, provider, usesSecret } = git.clusterAccess;
    const content = JSON.stringify([url, provider, usesSecret, settings.sort(([a], [b]) => a.localeCompare(b))]);
    const earlier = this.#claims.get(key) ?? [];
    const rival = earlier.find((claim) => sameRepository(claim.url, git.access.url));
    if (!rival) this.#claims.set(key, [...earlier, { url: git.access.url, content, claimant }]);
    if (!rival || rival.content === content) return;
    throw new FluxstrapError('refused', {
      summary: `${install.fluxFolder} is also claimed by ${rival.claimant}, with different content`,
      remedy: 'Give each cluster a `path` of its own, or the same settings.',
      field: 'path',
    });
  }
}
