import { posix } from 'node:path';
import { listAt, textAt, valueAt } from '../../support/data.js';
import { matchesGlob } from '../../support/glob.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import { compileGlob } from '../go-glob.js';
import { Unrendered } from '../unrendered.js';
import type { Tree } from '../world.js';
import { Staging } from './staging.js';
import { entriesBelow, pathWithin, readFile, unpack } from './trees.js';

/** How source-watcher makes an ExternalArtifact from an ArtifactGenerator. */

interface Copy {
  readonly from: string;
  readonly to: string;
  readonly exclude: readonly string[];
  readonly strategy: string | undefined;
}

type OpenAlias = (alias: string) => Promise<Tree>;

const capture = /\{(\w+)\}/g;
const maxCapturesInName = 3;
const maxAlternatives = 100;

/** The generators that may make an ExternalArtifact. With a `pathPattern`, only their sources' folders decide. */
export function generatorsOf({ metadata: { name, namespace } }: ObjectRef, all: readonly KubeObject[]): KubeObject[] {
  const mayBeIt = (artifact: unknown): boolean =>
    matchesGlob(textAt(artifact, 'name')?.replace(capture, '*') ?? '', name);
  return all.filter((each) => each.metadata.namespace === namespace && listAt(each, 'spec', 'artifacts').some(mayBeIt));
}

/** The files of one artifact, or undefined if the generator makes none of that name. */
export async function generate(generator: KubeObject, name: string, open: OpenAlias): Promise<Tree | undefined> {
  for (const captures of await capturesOf(generator, open)) {
    const fill = (text: unknown): string => String(text).replace(capture, (whole, key) => captures.get(key) ?? whole);
    const isWanted = (each: unknown): boolean => fill(valueAt(each, 'name')).toLowerCase() === name;
    const artifact = listAt(generator, 'spec', 'artifacts').find(isWanted);
    if (!artifact) continue;
    const staging = new Staging();
    for (const each of listAt(artifact, 'copy')) {
      const [alias, from] = splitAlias(fill(valueAt(each, 'from')));
      const [, to] = splitAlias(fill(valueAt(each, 'to')));
      const copy = { from, to, exclude: listAt(each, 'exclude').map(String), strategy: textAt(each, 'strategy') };
      if (!(await applyCopy(staging, await open(alias), copy)))
        throw new Unrendered('invalid', `${describeObject(generator)} finds nothing to copy at @${alias}/${from}`);
    }
    return staging;
  }
  return undefined;
}

function splitAlias(text: string): [alias: string, path: string] {
  const [, alias = '', path = ''] = /^@([^/]*)\/(.*)$/s.exec(text) ?? [];
  return [alias, path];
}

/** The values of the `pathPattern`'s captures, for each folder that it matches. */
async function capturesOf(generator: KubeObject, open: OpenAlias): Promise<Map<string, string>[]> {
  const pattern = textAt(generator, 'spec', 'pathPattern');
  if (!pattern) return [new Map()];
  const [alias, path] = splitAlias(pattern);
  const keys = [...path.matchAll(capture)].map(([, key = '']) => key);
  const expressions = path.split('/').map((part) => {
    const plain = part.split(/\{\w+\}/).map((text) => text.replace(/\W/g, '\\$&'));
    if (plain.length - 1 > maxCapturesInName)
      throw new Unrendered('unknown', `The pathPattern has more than ${maxCapturesInName} captures in one name`);
    return new RegExp(`^${plain.join('(.+)')}$`, 's');
  });
  const tree = await open(alias);
  const tests = expressions.map((expression) => (name: string) => expression.test(name));
  const found: Map<string, string>[] = [];
  for (const match of await findPaths(tree, tests)) {
    const values = match.split('/').flatMap((name, index) => expressions[index]?.exec(name)?.slice(1) ?? []);
    if ((await tree.entry(match))?.type !== 'file') found.push(new Map(keys.map((key, at) => [key, values[at] ?? ''])));
  }
  return found;
}

/** The paths whose names pass the tests, one name for each. */
async function findPaths(tree: Tree, tests: readonly ((name: string) => boolean)[]): Promise<string[]> {
  let paths = [''];
  for (const fits of tests) {
    const lists = paths.map(async (folder) => {
      const type = (await tree.entry(folder))?.type;
      if (type === 'submodule') throw new Unrendered('unknown', `${folder} is in a repository that cannot be read`);
      const names = type === 'folder' ? (await tree.list(folder)).map(({ name }) => name) : [];
      return names.filter(fits).map((name) => posix.join(folder, name));
    });
    paths = (await Promise.all(lists)).flat().sort();
  }
  return paths;
}

/** False if nothing matches, which fails the whole generator. */
async function applyCopy(staging: Staging, tree: Tree, { from, to, exclude, strategy }: Copy): Promise<boolean> {
  const isGlob = /[*?[\]]/.test(from);
  const source = isGlob ? from : pathWithin(from);
  const names = source.split('/');
  const base = isGlob
    ? names
        .slice(
          0,
          names.findIndex((name) => /[*?[\]]/.test(name)),
        )
        .join('/')
    : source;
  const patterns = exclude.map((pattern) => ({ fits: compileDoublestar(pattern), isName: !pattern.includes('/') }));
  const isExcluded = (path: string): boolean =>
    patterns.some(
      ({ fits, isName }) => fits(path) || fits(posix.relative(base, path)) || (isName && fits(posix.basename(path))),
    );

  // Only a search for archives goes to any depth. In all others, `**` means the same as `*`.
  const matches =
    isGlob && strategy === 'Extract'
      ? [...(await entriesBelow(tree, base)).keys()].filter(compileDoublestar(source))
      : await findPaths(tree, source ? names.map(compileGlob) : []);
  const wanted = matches.filter((path) => !isExcluded(path));
  for (const path of isGlob ? wanted : matches) {
    const entry = await tree.entry(path);
    const isFile = entry?.type === 'file';
    if (!entry || (isFile && isExcluded(path))) continue;
    if (strategy === 'Extract') {
      const archive = /\.(tar\.gz|tgz)$/i.test(path) && (await readFile(tree, path));
      if (archive)
        await staging.copyFolder({ tree: await unpack(archive, path), path: '' }, pathWithin(to), () => false);
      else if (!isGlob) return false;
      continue;
    }
    const keepsName = !isFile || to.endsWith('/') || (await staging.entry(pathWithin(to)))?.type === 'folder';
    const stripped = source.endsWith('/**') && path.startsWith(source.slice(0, -2)) ? source.length - 2 : 0;
    const target = pathWithin(to, isGlob ? path.slice(stripped) : keepsName ? posix.basename(path) : '');
    if (entry.type === 'folder') await staging.copyFolder({ tree, path }, target, isExcluded);
    else await staging.copyFile({ tree, path }, entry, target, strategy === 'Merge');
  }
  return (isGlob ? wanted : matches).length > 0;
}

/** A pattern for a whole path, in which `**` stands for any number of folders, and `{a,b}` for either. */
function compileDoublestar(pattern: string): (path: string) => boolean {
  const alternatives = [pattern];
  const plain: ('**' | ((name: string) => boolean))[][] = [];
  for (const each of alternatives) {
    const [, before, choices, after] = /^([^{]*(?:\{[^{}]*)*?)\{([^{}]*)\}(.*)$/s.exec(each) ?? [];
    if (choices !== undefined) alternatives.push(...choices.split(',').map((choice) => `${before}${choice}${after}`));
    else plain.push(each.split('/').map((part) => (part === '**' ? part : compileGlob(part.replaceAll('[!', '[^')))));
    if (alternatives.length > maxAlternatives)
      throw new Unrendered('unknown', `A generator's pattern has more than ${maxAlternatives} alternatives`);
  }
  return (path) => {
    const names = path.split('/');
    return plain.some((parts) => {
      // For each count of names, whether the parts so far can match that many.
      let reached = [true, ...names.map(() => false)];
      for (const part of parts) {
        const [before, first] = [reached, reached.indexOf(true)];
        reached = before.map((_, count) =>
          part === '**' ? first >= 0 && count >= first : before[count - 1] === true && part(names[count - 1] ?? ''),
        );
      }
      return reached.at(-1);
    });
  };
}
