import { posix } from 'node:path';
import { checkExtent, readInto } from '../../manifests/files.js';
import { listAt, textAt } from '../../support/data.js';
import { parseYaml, textOnlySchema } from '../../support/yaml.js';
import { entriesBelow, parentOf, pathWithin, readFile, unpack } from '../source/trees.js';
import { Unrendered } from '../unrendered.js';
import type { Tree } from '../world.js';
import type { Values } from './values.js';
import { mergeMaps, readValues } from './values.js';

/** A chart's files by their paths in it, with each subchart unpacked under `charts/`. */
export type ChartFiles = ReadonlyMap<string, Buffer>;

export type Download = (repository: string, name: string, version: string) => Promise<ChartFiles>;

interface Dependency {
  readonly name: string;
  readonly alias: string;
  readonly version: string;
  readonly repository: string;
}

const maxMebibytes = 100;
const maxSubchartDepth = 10;

export function metadataOf(chartYaml: Buffer | undefined): { readonly name: string; readonly version: string } {
  const metadata = documentIn(chartYaml, 'Chart.yaml');
  const [name, version] = [textAt(metadata, 'name'), textAt(metadata, 'version')];
  if (!name || !version) throw new Unrendered('invalid', 'The chart has no Chart.yaml with a name and a version');
  return { name, version };
}

/** Helm takes the files of an archive from within their first folder, whatever its name. */
export async function chartInArchive(archive: Tree, depth = 0): Promise<ChartFiles> {
  const inner = [...(await filesBelow(archive, ''))].flatMap(([path, content]) =>
    // Its rules were applied when the chart was packed.
    /^[^/]+\/(?!\.helmignore$)/.test(path) ? [[path.slice(path.indexOf('/') + 1), content] as const] : [],
  );
  return withSubchartsUnpacked(new Map(inner), depth);
}

/** A chart's folder, with the dependencies that source-controller adds to it. */
export async function chartInFolder(tree: Tree, folder: string, download: Download): Promise<ChartFiles> {
  const files = await withSubchartsUnpacked(await filesBelow(tree, folder), 0);
  const present = [...files].flatMap(([path, text]) =>
    /^charts\/[^/]+\/Chart\.yaml$/.test(path) ? metadataOf(text).name : [],
  );
  const wanted = await dependenciesOf(tree, folder);
  const missing = wanted.length === present.length ? [] : wanted.filter(({ alias }) => !present.includes(alias));
  for (const [index, dependency] of missing.entries()) {
    const { repository, name, version } = dependency;
    const local = folderOf(dependency, folder);
    const added =
      local === undefined
        ? await download(repository, name, version)
        : await withSubchartsUnpacked(await filesBelow(tree, local), 1);
    for (const [path, content] of added) files.set(`charts/dependency-${index}/${path}`, content);
    checkSize(files);
  }
  return files;
}

/** The ids of all that `chartInFolder` would read from the tree. */
export async function idsOfFolder(tree: Tree, folder: string): Promise<string[]> {
  const own = await entriesBelow(tree, folder);
  for (let above = folder; own.size === 0 && above !== ''; above = parentOf(above)) {
    if ((await tree.entry(above))?.type === 'submodule') throw unreadPart(above);
  }
  if (own.size === 0) throw new Unrendered('invalid', `The chart ./${folder} is not in the source`);
  const locals = (await dependenciesOf(tree, folder)).flatMap((dependency) => folderOf(dependency, folder) ?? []);
  const entries = [own, ...(await Promise.all(locals.map((local) => entriesBelow(tree, local))))];
  return entries.flatMap((each) =>
    [...each].flatMap(([path, { type, id }]) => (type === 'folder' ? [] : `${path} ${id}`)),
  );
}

/** `valuesFiles` take the place of the chart's own values.yaml. */
export async function withValuesFiles(
  files: ChartFiles,
  { valuesFiles, ignoresMissing }: { readonly valuesFiles: readonly string[]; readonly ignoresMissing: boolean },
  read: (path: string) => Promise<Buffer | undefined>,
): Promise<ChartFiles> {
  let values: Values = {};
  for (const path of valuesFiles) {
    const text = await read(pathWithin(path));
    if (!text && !ignoresMissing) throw new Unrendered('invalid', `The values file ${path} does not exist`);
    values = mergeMaps(values, readValues(text?.toString() ?? '', path));
  }
  return Object.keys(values).length === 0
    ? files
    : new Map([...files, ['values.yaml', Buffer.from(JSON.stringify(values))]]);
}

/** A lock file takes precedence, and old charts keep both lists in files of their own. */
async function dependenciesOf(tree: Tree, folder: string): Promise<Dependency[]> {
  for (const name of ['Chart.lock', 'requirements.lock', 'requirements.yaml', 'Chart.yaml']) {
    const path = posix.join(folder, name);
    const listed = listAt(documentIn(await readFile(tree, path), path), 'dependencies');
    const dependencies = listed.map((each) => {
      const [name = '', alias, version, repository = ''] = ['name', 'alias', 'version', 'repository'].map((key) =>
        textAt(each, key),
      );
      return { name, alias: alias || name, version: version || '*', repository };
    });
    if (dependencies.length > 0) return dependencies;
  }
  return [];
}

/** Undefined for a dependency that is downloaded. */
function folderOf({ name, repository }: Dependency, chart: string): string | undefined {
  if (repository === '') return pathWithin(chart, 'charts', name);
  return repository.startsWith('file://') ? pathWithin(chart, repository.slice('file://'.length)) : undefined;
}

/** We unpack them ourselves, so that our limits hold for them too. */
async function withSubchartsUnpacked(packed: ChartFiles, depth: number): Promise<Map<string, Buffer>> {
  if (depth > maxSubchartDepth) throw new Unrendered('unknown', `Subcharts lie more than ${maxSubchartDepth} deep`);
  const files = new Map(packed);
  for (const [path, content] of packed) {
    if (!/^(?:charts\/[^/]+\/)*charts\/[^/._][^/]*\.tgz$/.test(path)) continue;
    files.delete(path);
    const inner = await chartInArchive(await unpack(content, path), depth + 1);
    for (const [name, text] of inner) files.set(`${path}-unpacked/${name}`, text);
    checkSize(files);
  }
  return files;
}

async function filesBelow(tree: Tree, folder: string): Promise<Map<string, Buffer>> {
  const entries = [...(await entriesBelow(tree, folder))];
  const unread = entries.find(([, { type }]) => type === 'submodule');
  if (unread) throw unreadPart(unread[0]);
  const contents = new Map<string, Buffer>();
  await readInto(
    contents,
    tree,
    entries.flatMap(([path, { type }]) => (type === 'file' ? path : [])),
  );
  return new Map([...contents].map(([path, content]) => [posix.relative(folder, path), content]));
}

function checkSize(files: ChartFiles): void {
  checkExtent('The chart', files.size, 0);
  if ([...files.values()].reduce((sum, { length }) => sum + length, 0) > maxMebibytes * 1024 * 1024)
    throw new Unrendered('unknown', `The chart and its subcharts unpack to more than ${maxMebibytes} MiB`);
}

function unreadPart(path: string): Unrendered {
  return new Unrendered('unknown', `${path} is a submodule or an included repository that cannot be read`);
}

function documentIn(content: Buffer | undefined, path: string): unknown {
  return parseYaml(content?.toString() ?? '', path, 'manifests', textOnlySchema)[0];
}
