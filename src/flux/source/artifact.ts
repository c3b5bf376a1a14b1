import { posix } from 'node:path';
import type { TreeEntry } from '../../git/types.js';
import { valuesIn } from '../../manifests/references.js';
import { textAt } from '../../support/data.js';
import { sha256 } from '../../support/digest.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject } from '../../support/kube-object.js';
import { remember } from '../../support/remember.js';
import type { Tree } from '../world.js';
import type { Mounts } from './checkout.js';
import { Checkout, unreadMounts } from './checkout.js';
import type { IgnoreRule } from './ignore-rules.js';
import { defaultRules, gitFileRules, hidingRule, parseIgnoreRules } from './ignore-rules.js';
import { parentOf, readFile } from './trees.js';

/** The YAML documents of files, by id and path. */
export type ParsedFiles = Map<string, Promise<unknown[]>>;

/** The files that a source hands to its readers: a checkout, less what the ignore rules hide. */
export class Artifact implements Tree {
  readonly checkout: Checkout;
  /** What readers have worked out from the files, by their settings. */
  readonly derived = new Map<string, Promise<unknown>>();
  readonly #source: KubeObject;
  readonly #parsed: ParsedFiles;
  readonly #specRules: readonly IgnoreRule[];
  readonly #entries = new Map<string, Promise<TreeEntry | undefined>>();
  readonly #listings = new Map<string, Promise<TreeEntry[]>>();
  readonly #rules = new Map<string, Promise<readonly IgnoreRule[]>>();
  #hasRules: Promise<boolean> | undefined;

  constructor(files: Tree, source: KubeObject, mounts: Mounts = unreadMounts, parsed: ParsedFiles = new Map()) {
    this.checkout = new Checkout(files, source, mounts);
    this.#source = source;
    this.#parsed = parsed;
    const origin = `spec.ignore of ${describeObject(source)}`;
    this.#specRules = parseIgnoreRules(textAt(source, 'spec', 'ignore') ?? '', origin);
  }

  /** Submodules and included repositories that cannot be read have the type `submodule`. */
  list(folder: string): Promise<TreeEntry[]> {
    return remember(this.#listings, folder, async () => {
      const entries = await this.checkout.list(folder);
      const shown = await Promise.all(entries.map(({ name }) => this.entry(posix.join(folder, name))));
      return shown.filter((entry) => entry !== undefined);
    });
  }

  entry(path: string): Promise<TreeEntry | undefined> {
    return remember(this.#entries, path, async () => {
      const found = await this.checkout.entry(path);
      return found && path !== '' ? this.#shown(path, found) : found;
    });
  }

  read(paths: readonly string[]): Promise<Map<string, Buffer>> {
    return this.checkout.read(paths);
  }

  /** Parses each file once, since Kustomizations share their bases and two commits share most of their files. */
  async documentsAt(path: string): Promise<unknown[]> {
    const parse = async (): Promise<unknown[]> => valuesIn(String((await this.read([path])).get(path)), path);
    return remember(this.#parsed, `${(await this.entry(path))?.id} ${path}`, parse);
  }

  /** Why a file of the repository is left out of the artifact, if it is. */
  async whyHidden(path: string): Promise<string | undefined> {
    if (!this.checkout.isInSparse(path, false))
      return `spec.sparseCheckout of ${describeObject(this.#source)} leaves it out`;
    const rule = await this.#hidingRule(path, false);
    return rule && `the rule ${JSON.stringify(rule.text)} in ${rule.origin} hides it`;
  }

  async #shown(path: string, entry: TreeEntry): Promise<TreeEntry | undefined> {
    const isHidden = await this.#hidingRule(path, entry.type !== 'file');
    if (entry.type === 'file') return isHidden ? undefined : entry;
    if (entry.type === 'folder') return isHidden && (await this.list(path)).length === 0 ? undefined : entry;
    // The rules may hide, or bring back, any part of it.
    const rules = [...(await this.#fileRules(parentOf(path))), ...this.#specRules];
    if (isHidden && !rules.some(({ keeps }) => keeps)) return undefined;
    return { ...entry, id: `${entry.id} ${sha256(JSON.stringify(rules))}` };
  }

  async #hidingRule(path: string, isFolder: boolean): Promise<IgnoreRule | undefined> {
    // A layer that is copied is never unpacked, so no rule sees its files.
    if (textAt(this.#source, 'spec', 'layerSelector', 'operation') === 'copy') return undefined;
    const own = [...(await this.#fileRules(parentOf(path))), ...this.#specRules];
    const rule = hidingRule([...gitFileRules, ...own], path, isFolder);
    const byDefault = rule || own.length > 0 ? undefined : hidingRule(defaultRules, path, isFolder);
    if (!byDefault) return rule;
    this.#hasRules ??= this.#hasRulesBelow('');
    return (await this.#hasRules) ? undefined : byDefault;
  }

  /** The rules of the ignore files in a folder and above it. source-watcher reads no such files. */
  #fileRules(folder: string): Promise<readonly IgnoreRule[]> {
    return remember(this.#rules, folder, async () => {
      if (this.#source.kind === 'ExternalArtifact') return [];
      const above = folder === '' ? [] : await this.#fileRules(parentOf(folder));
      const path = posix.join(folder, '.sourceignore');
      const text = await readFile(this.checkout, path);
      return text ? [...above, ...parseIgnoreRules(text.toString(), path, folder)] : above;
    });
  }

  async #hasRulesBelow(folder: string): Promise<boolean> {
    if ((await this.#fileRules(folder)).length > 0) return true;
    for (const { name, type } of await this.checkout.list(folder)) {
      if (type !== 'file' && (await this.#hasRulesBelow(posix.join(folder, name)))) return true;
    }
    return false;
  }
}
