import { existsSync } from 'node:fs';
import { mkdir, readdir, readFile, rm } from 'node:fs/promises';
import { dirname, join, posix, relative } from 'node:path';
import { outputOf } from '../processes.js';

export interface Filters {
  readonly ignore?: string | undefined;
  readonly sparseCheckout?: readonly string[] | undefined;
}

/** Of what Flux leaves out while a source has no rules, the names that could be taken for manifests. */
const ignoredNames = [
  '.github',
  '.circleci',
  '.gitlab-ci.yml',
  '.travis.yml',
  '.sops.yaml',
  '.flux.yaml',
  'cloudbuild.yaml',
];

/** Turns a checkout into what source-controller would serve. The real `flux` judges the ignore rules. */
export async function filterCheckout(
  folder: string,
  { ignore = '', sparseCheckout = [] }: Filters,
  flux: string,
): Promise<void> {
  const sparse = sparseCheckout.map((path) => path.replace(/^\.\//, ''));
  const isCheckedOut = (path: string) => sparse.some((each) => path.startsWith(each) || each.startsWith(`${path}/`));
  await removeWhere(
    folder,
    (path, name, isLink) => isLink || name === '.git' || (sparse.length > 0 && !isCheckedOut(path)),
  );
  const absent = sparse.find((path) => !existsSync(join(folder, path)));
  if (absent) throw new Error(`sparse checkout dir '${absent}' does not exist in repository`);

  const rules = [...(await rulesBelow(folder, '')), ...linesOf(ignore)];
  if (rules.length === 0) return removeWhere(folder, (_path, name) => ignoredNames.includes(name));
  const archive = join(dirname(folder), 'artifact.tgz');
  const list = rules.map((rule) => `"${rule.replaceAll('"', '""')}"`).join();
  await outputOf(flux, ['build', 'artifact', `--path=${folder}`, `--output=${archive}`, `--ignore-paths=${list}`], {
    env: {},
  });
  await rm(folder, { recursive: true });
  await mkdir(folder);
  await outputOf('tar', ['-xzf', archive, '-C', folder]);
}

const linesOf = (text: string) => text.split(/\r?\n/).filter((line) => line.trim() && !line.startsWith('#'));

/** `flux` takes one list, so a folder's rules are rewritten to count only below it. */
async function rulesBelow(root: string, folder: string): Promise<string[]> {
  const own = linesOf(await readFile(join(root, folder, '.sourceignore'), 'utf8').catch(() => ''));
  const rules = own.map((line) => {
    const [, negation, rule = ''] = /^(!?)(.*)/.exec(line) ?? [];
    return folder ? `${negation}/${folder}/${/\/./.test(rule) ? rule.replace(/^\//, '') : `**/${rule}`}` : line;
  });
  for (const entry of await readdir(join(root, folder), { withFileTypes: true })) {
    if (entry.isDirectory()) rules.push(...(await rulesBelow(root, posix.join(folder, entry.name))));
  }
  return rules;
}

async function removeWhere(
  root: string,
  goes: (path: string, name: string, isLink: boolean) => boolean,
  folder = root,
) {
  for (const entry of await readdir(folder, { withFileTypes: true })) {
    const path = join(folder, entry.name);
    if (goes(relative(root, path), entry.name, entry.isSymbolicLink())) await rm(path, { recursive: true });
    else if (entry.isDirectory()) await removeWhere(root, goes, path);
  }
}
