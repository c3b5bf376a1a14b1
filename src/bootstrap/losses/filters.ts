import type { FileSource } from '../../manifests/build.js';
import { scanFolder } from '../../manifests/scan.js';
import { cleanPath, isWithin } from '../../spec/repository-path.js';
import { listAt, textAt, valueAt } from '../../support/data.js';
import { FluxstrapError } from '../../support/errors.js';
import { describeObject, type KubeObject } from '../../support/kube-object.js';
import type { Live } from '../model/facts.js';
import { pathOf, sourceOf } from '../model/flux-objects.js';
import type { Install } from '../model/install.js';
import { filePaths } from '../render/files.js';
import type { Reader } from '../run.js';
import { selfPrune } from './prune.js';

/** Refuses to narrow what the source hands to a running root, which prunes whatever it no longer sees. */
export async function guardFilters(
  { spec }: Reader,
  files: FileSource,
  { source, root }: Install,
  live: Live,
): Promise<void> {
  const { fluxFolder, force } = spec.install;
  const name = describeObject(source);
  const sparse = listAt(source, 'spec', 'sparseCheckout').map((folder) => cleanPath(String(folder)));
  const isCheckedOut = (path: string): boolean =>
    sparse.length === 0 || sparse.some((folder) => isWithin(path, folder));
  const isIgnored = await ignoreRulesOf(source);
  if (!isCheckedOut(fluxFolder)) throw selfPrune(`spec.sparseCheckout of ${name} leaves out ${fluxFolder}.`, 'Add it.');
  const hidden = Object.values(filePaths(spec.install)).find(isIgnored);
  if (hidden) throw selfPrune(`spec.ignore of ${name} hides ${hidden}.`, 'Make an exception for its folder.');
  if (force) return;

  const current = live.roots.flatMap((each) => live.find(sourceOf(each)) ?? []);
  const changes = (field: string): boolean =>
    current.some(
      (each) => JSON.stringify(valueAt(each, 'spec', field)) !== JSON.stringify(valueAt(source, 'spec', field)),
    );
  if (changes('sparseCheckout') || changes('ignore')) {
    const manifests = (await scanFolder(files, pathOf(root))).filter(
      ({ path, type }) => type === 'folder' || /\.ya?ml$/.test(path),
    );
    const lost = manifests.find(
      ({ path, type }) => !isCheckedOut(path) || isIgnored(type === 'folder' ? `${path}/` : path),
    );
    if (lost)
      throw narrowing(`${name} would no longer deliver ${lost.path}`, 'Widen its spec.ignore or spec.sparseCheckout.');
  }
  const recurses = (each: KubeObject): boolean => valueAt(each, 'spec', 'recurseSubmodules') === true;
  if (current.some(recurses) && !recurses(source) && (await files.entry('.gitmodules'))) {
    throw narrowing(`${name} would no longer deliver the submodules`, 'Set `recurseSubmodules`.');
  }
}

async function ignoreRulesOf(source: KubeObject): Promise<(path: string) => boolean> {
  const rules = textAt(source, 'spec', 'ignore');
  if (rules === undefined) return () => false;
  const { default: ignore } = await import('ignore');
  const matcher = ignore({ ignorecase: false }).add(rules);
  // Unlike Git, Flux lets a later rule bring back a path inside an ignored folder.
  const restored = rules.split(/\r?\n/).filter((rule) => rule.startsWith('!'));
  const exceptions = ignore({ ignorecase: false }).add(restored.map((rule) => rule.slice(1)));
  return (path) => matcher.ignores(path) && !exceptions.ignores(path);
}

function narrowing(summary: string, remedy: string): FluxstrapError {
  const detail = 'Flux would prune what it has applied from there.';
  return new FluxstrapError('refused', { summary, detail, remedy: `${remedy} To let it go, set \`force\`.` });
}
