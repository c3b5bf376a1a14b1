import type { Move, Snapshot } from '../../../git/types.js';
import type { FileSource } from '../../../manifests/files.js';
import { componentsFile } from '../../../spec/flux.js';
import type { InstallSpec } from '../../../spec/install.js';
import { cleanPath, isWithin } from '../../../spec/repository-path.js';
import type { Spec } from '../../../spec/spec.js';
import { refusal } from '../../model/finding.js';

export async function holdsInstall(files: FileSource, path: string, { namespace }: InstallSpec): Promise<boolean> {
  return (await files.entry(cleanPath(path, namespace, componentsFile))) !== undefined;
}

/** The move that `moveFrom` asks for, unless Git has it already. */
export async function pendingMove({ delivery, install }: Spec, snapshot: Snapshot): Promise<Move | undefined> {
  const [from, to] = [install.moveFrom, install.syncFolder];
  if (from === undefined || !delivery.writesFiles || (await holdsInstall(snapshot, to, install))) return undefined;
  // Neither path has Flux, as after a destroy with `moveFrom` still set. A guard refuses a cluster that syncs a third path.
  if (!(await holdsInstall(snapshot, from, install))) return undefined;
  const byHand = 'Move the files in Git yourself, the Flux folder too, and run again with the same options.';
  const refuse = (summary: string, remedy: string): Error => refusal({ summary, remedy, field: 'moveFrom' });

  if (isWithin(from, to) || isWithin(to, from))
    throw refuse(`./${from} cannot be moved to ./${to}, as one holds the other`, byHand);
  if (await snapshot.entry(to)) throw refuse(`./${from} cannot be moved to ./${to}, which exists`, byHand);
  return { from, to };
}
