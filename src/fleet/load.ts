import { dirname, resolve } from 'node:path';
import type { PriorRun } from '../install/engine.js';
import { FolderClaims } from '../spec/claims.js';
import { type AnySpec, resolveDirectSpec } from '../spec/direct.js';
import { sameRepository } from '../spec/git-url.js';
import { InvalidOptionsError, refuseProblems } from '../spec/problems.js';
import { readFields } from '../spec/read-fields.js';
import { resolveSpec } from '../spec/spec.js';
import { isRecord } from '../support/data.js';
import { type Explanation, FluxstrapError } from '../support/errors.js';
import { withConnection } from './connection.js';
import { readDocument } from './document.js';
import { locateFindings } from './findings.js';
import { fieldsOfMethod, methodOf, settingsFor } from './method.js';
import { optionsOf } from './options.js';
import { type Entry, type Reader, readOutline } from './outline.js';
import type { ReadTrusted } from './references.js';
import { References } from './references.js';
import { type Named, type Selection, select, selectionProblems, type Wave } from './selection.js';
import type { Settings } from './settings.js';

export interface Member extends Named {
  readonly spec: AnySpec;
  /** The cluster's index in the file's list. */
  readonly index: number;
  /** The file's other clusters that sync the same Flux folder. */
  readonly sharesFolderWith: () => string[];
  /** What the engine is to know besides the spec. */
  readonly prior: PriorRun;
}

export interface LoadOptions extends Selection {
  /** The kubeconfig files for clusters that name none. */
  readonly kubeconfigs: readonly string[];
  /** Whether the run waits for the other shards' earlier waves, and so needs their secrets. */
  readonly gates: boolean;
  /** The secret options that the run needs, if not all. */
  readonly needs?: (option: string) => boolean;
  readonly readTrusted?: ReadTrusted;
}

interface Loader extends Reader, Pick<LoadOptions, 'needs'> {
  readonly shared: Settings;
  readonly kubeconfigs: readonly string[];
  readonly folders: FolderClaims;
  /** Cluster names by connection and namespace. */
  readonly installs: Map<string, string>;
}

/** Checks the whole file, and returns the selected waves. `others` holds only the clusters that this run waits for. */
export async function loadFleet(file: string, options: LoadOptions, text?: string): Promise<Wave<Member>[]> {
  const document = await readDocument(file, text);
  const reader: Reader = { references: new References(dirname(resolve(file)), options.readTrusted), findings: [] };
  const { waves, shared, entries } = await readOutline(document, reader);
  const named = entries.filter((entry): entry is Entry & Named => entry.name !== undefined);

  const selected = select(waves, named, options);
  const last = selected.findLastIndex(({ clusters }) => clusters.length > 0);
  const needed = selected.map((wave, index) => (options.gates && index < last ? wave : { ...wave, others: [] }));
  const inUse = new Set<Entry>(needed.flatMap(({ clusters, others }) => [...clusters, ...others]));

  const loader = { ...reader, ...options, shared, folders: new FolderClaims(), installs: new Map<string, string>() };
  const specs = new Map<Entry, AnySpec | undefined>();
  for (const entry of entries) specs.set(entry, await specOf(entry, inUse.has(entry), loader));

  const inFile = await locateFindings(document, reader.findings, named.length);
  refuseProblems([...inFile, ...(named.length > 0 ? selectionProblems(waves, named, options) : [])]);

  // A secret that is missing shows when its cluster refuses the login.
  const withSecrets = async (entry: Entry): Promise<AnySpec | undefined> =>
    (inUse.has(entry) ? undefined : await specOf(entry, true, { ...loader, findings: [] })) ?? specs.get(entry);
  const member = (entry: Entry & Named): Member => {
    const spec = specs.get(entry);
    if (!spec) throw new TypeError(`${entry.name} has neither a spec nor a problem`);
    const sharers = (): (Entry & Named)[] =>
      named.filter((other) => other !== entry && sharesFolder(spec, specs.get(other)));
    const peers: PriorRun['peers'] = async () => {
      const found = await Promise.all(sharers().map(async (other) => [other.name, await withSecrets(other)] as const));
      return new Map(found.flatMap(([name, peer]) => (peer?.git ? [[name, peer]] : [])));
    };
    const sharesFolderWith = (): string[] => sharers().map(({ name }) => name);
    return { name: entry.name, wave: entry.wave, spec, index: Number(entry.at[1]), sharesFolderWith, prior: { peers } };
  };
  return needed.map(({ name, clusters, others }) => ({
    name,
    clusters: clusters.map(member),
    others: others.map(member),
  }));
}

function sharesFolder(a: AnySpec, b: AnySpec | undefined): boolean {
  if (!a.git || !b?.git || a.install.fluxFolder !== b.install.fluxFolder) return false;
  return a.git.branch === b.git.branch && sameRepository(a.git.access.url, b.git.access.url);
}

async function specOf(entry: Entry, isInUse: boolean, loader: Loader): Promise<AnySpec | undefined> {
  const { name = 'unnamed', own } = entry;
  const method = methodOf(loader.shared, own);
  const settings = settingsFor(method, loader.shared, own);
  const { options, missing } = await optionsOf(
    settings,
    (option) => isInUse && (loader.needs?.(option) ?? true),
    loader,
  );
  if (method === 'bootstrap') {
    options.git ??= {};
    options.path ??= `clusters/${name}`;
  } else if (isRecord(options.sync)) options.sync = { path: `clusters/${name}`, ...options.sync };
  options.kubernetes = withConnection(options.kubernetes, name, own, loader.kubeconfigs);

  const note = (problems: readonly Explanation[]): undefined => {
    for (const problem of problems) {
      const steps = problem.field?.split('.') ?? [];
      const nearest = steps.map((_, index) => settings.get(steps.slice(0, index + 1).join('.'))).findLast(Boolean);
      loader.findings.push({ ...problem, at: nearest?.at ?? entry.at, cluster: entry.name });
    }
  };
  // Checks across options are skipped while a value is missing. No such check involves `kubernetes`.
  if (missing.some((option) => !option.startsWith('kubernetes'))) {
    return note(readFields(fieldsOfMethod[method], options).problems);
  }
  try {
    const spec = method === 'install' ? resolveDirectSpec(options) : resolveSpec(options);
    if (entry.name !== undefined) claim({ ...entry, name }, spec, missing.length === 0, loader);
    return spec;
  } catch (error) {
    if (error instanceof InvalidOptionsError) return note(error.problems);
    throw error;
  }
}

/** Reports two clusters that use the same Git folder, or the same connection and namespace. */
function claim({ name, at, own }: Entry & Named, spec: AnySpec, isConnectionKnown: boolean, loader: Loader): void {
  const { findings, folders, installs } = loader;
  try {
    if (spec.git) folders.claim(spec, name);
  } catch (error) {
    if (!(error instanceof FluxstrapError)) throw error;
    const { summary, detail, remedy, field } = error;
    findings.push({ at: own.get('path')?.at ?? at, summary, detail, remedy, field });
  }
  if (!isConnectionKnown) return;
  const install = JSON.stringify([spec.kubernetes, spec.install.namespace]);
  const earlier = installs.get(install);
  if (earlier === undefined) installs.set(install, name);
  else {
    const summary = `${name} has the same \`kubernetes\` and \`namespace\` as ${earlier}`;
    findings.push({ at, field: 'kubernetes', summary, remedy: 'Give each its own context, host or kubeconfig.' });
  }
}
