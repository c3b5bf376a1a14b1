import type { RawOptions } from '../spec/field.js';
import { isRecord, listAt, textAt } from '../support/data.js';
import type { Settings } from './settings.js';

const kubeconfigOptions = ['configPath', 'configPaths'];

/**
 * Fills in the `kubernetes` options that the file leaves unset. A kubeconfig that clusters share is never
 * read at its current context, which would send them all to whichever cluster was used last.
 */
export function withConnection(given: unknown, name: string, own: Settings, usual: readonly string[]): RawOptions {
  const kubernetes: RawOptions = isRecord(given) ? { ...given } : {};
  const has = (option: string): boolean =>
    Boolean(textAt(kubernetes, option)?.trim()) || listAt(kubernetes, option).some(Boolean);

  const ownFiles = kubeconfigOptions.filter((option) => own.has(`kubernetes.${option}`) && has(option));
  if (ownFiles.length > 0) {
    // `configPath` and `configPaths` count as one setting: a cluster that sets either inherits neither.
    for (const option of kubeconfigOptions) if (!ownFiles.includes(option)) delete kubernetes[option];
    return kubernetes;
  }
  const hasFiles = kubeconfigOptions.some(has);
  if (!has('configContext')) {
    if (has('host') || (kubernetes.inCluster === true && !hasFiles)) return kubernetes;
    kubernetes.configContext = name;
  }
  return hasFiles ? kubernetes : { ...kubernetes, configPaths: usual };
}
