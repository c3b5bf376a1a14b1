import { stat } from 'node:fs/promises';
import { FluxstrapError } from '../support/errors.js';
import type { Operation } from '../support/operation.js';
import { componentsHeader } from './generated.js';
import { runKustomizeInPlace } from './kustomize.js';

/** The text of `gotk-components.yaml` from a local kustomize folder, as `flux install --export --manifests` prints it. */
export async function renderLocalComponents(
  folder: string,
  header: { version: string; components: readonly string[] },
  operation: Operation,
): Promise<string> {
  const found = await stat(folder).catch(() => undefined);
  // Anything else would be taken by kustomize for a remote address, and could hold a password.
  if (!found?.isDirectory()) throw unusable(`${folder} is not a folder`);
  const body = await runKustomizeInPlace(folder, operation);
  if (!body.trim()) throw unusable(`The kustomization in ${folder} builds no objects`);
  return componentsHeader(header.version, header.components) + body;
}

function unusable(summary: string): FluxstrapError {
  return new FluxstrapError('invalid-input', {
    summary,
    remedy: 'Set `manifestsPath` to a folder with a kustomization.yaml that builds Flux.',
    field: 'manifestsPath',
  });
}
