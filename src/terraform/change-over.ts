import { textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import type { Stored } from './plugin/types.js';
import type { ObjectValue } from './plugin/value.js';

/**
 * A `moved` block between flux_bootstrap_git and flux_install. Terraform moves a state before it configures the provider,
 * and passes no configuration, so the moved state describes neither install. It is marked until an apply has succeeded.
 */

/** The private state that survives a move. The rest describes files in Git, or the former resource's last run. */
const keptKeys = ['owner', 'server', 'cluster', 'defaultVersion', 'versionWas', 'latest'];

/** Attributes of flux_bootstrap_git, and their names in the `sync` of flux_install. */
const namesInSync = {
  path: 'path',
  interval: 'interval',
  git_repository_name: 'source_name',
  kustomization_name: 'kustomization_name',
  secret_name: 'secret_name',
};

/** Attributes of the same name stay, and those that the other resource lacks are dropped when the state is written. */
export function changedOver({ state, memory }: Stored): Stored {
  const fromSync = Object.entries(namesInSync).map(([name, former]) => [name, textAt(state, 'sync', former) ?? null]);
  const values: ObjectValue = { ...state, ...Object.fromEntries(fromSync), repository_files: {} };
  return {
    // This difference makes the next plan an update, even without a refresh.
    state: { ...values, drift: ['The change-over has yet to be applied'] },
    memory: {
      ...Object.fromEntries(Object.entries(memory).filter(([name]) => keptKeys.includes(name))),
      changesOver: 'true',
    },
  };
}

export function isChangingOver(stored: Stored | undefined): boolean {
  return stored?.memory.changesOver !== undefined;
}

/** The state no longer says what a destroy would have to remove, from Git or from the cluster. */
export function refuseDestroyMidway(stored: Stored): void {
  if (!isChangingOver(stored)) return;
  throw new FluxstrapError('refused', {
    summary: 'Flux cannot be destroyed or replaced before its change-over has been applied',
    remedy: 'Apply the moved block first, with the same namespace. If the cluster is gone, use terraform state rm.',
  });
}
