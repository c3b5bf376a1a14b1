import { parseDocument } from 'yaml';
import type { Discovered } from '../../install/engine.js';
import { snakeCase } from '../../spec/field.js';
import { InvalidOptionsError } from '../../spec/problems.js';
import { listAt, valueAt } from '../../support/data.js';
import { type FleetDocument, readDocument } from '../document.js';
import { type LoadOptions, loadFleet, type Member } from '../load.js';
import type { Outcome } from '../outcome.js';
import type { Perform } from '../run.js';
import type { Wave } from '../selection.js';
import type { Values } from './compare.js';
import { differingSettings } from './differences.js';
import { entryOf, save, setValue, unwritable } from './edit.js';

type Waves = readonly Wave<Member>[];
type Differences = readonly (readonly [Member, Values])[];

interface Import {
  readonly source: FleetDocument;
  readonly options: LoadOptions;
  /** The settings found on each cluster, by its name. */
  readonly found: ReadonlyMap<string, Discovered>;
}

/** The text of a fleet file, and what it loads as. */
interface Rewritten {
  readonly text: string;
  readonly waves: Waves;
}

/** A new default can change a cluster whose value was right. The next pass gives that cluster an override. */
const maxPasses = 4;

/** Options that never become defaults, because they give one cluster's path or login. */
const perClusterOptions: readonly string[] = ['path', 'sync.path', 'git.cluster.provider'];

/** Writes the clusters' live settings into the fleet file, and reports anything that a plan would still change. */
export async function importFleet(
  file: string,
  options: LoadOptions,
  waves: Waves,
  perform: Perform,
): Promise<Outcome[]> {
  const read = await perform('discover', waves);
  const found = new Map(
    read.flatMap(({ cluster, discovered }) => (discovered ? [[cluster.name, discovered] as const] : [])),
  );
  const source = await readDocument(file);
  const differences = differencesIn(waves, found);
  const changed = new Map(differences.map(([{ name }, values]) => [name, [...values.keys()].map(snakeCase)]));
  const rewritten = changed.size > 0 ? await rewrite({ source, options, found }, differences) : undefined;
  if (rewritten) await save(file, source.text, rewritten.text);

  const imported = (rewritten?.waves ?? waves).map((wave) => ({
    ...wave,
    clusters: wave.clusters.filter(({ name }) => found.has(name)),
  }));
  const planned = new Map((await perform('plan', imported)).map((outcome) => [outcome.cluster.name, outcome]));
  return read.map((outcome): Outcome => {
    const plan = planned.get(outcome.cluster.name);
    if (!plan) return outcome;
    const settings = changed.get(outcome.cluster.name) ?? [];
    const problems = [
      ...(plan.error ? [`A plan fails: ${plan.error.summary}`] : []),
      ...((plan.cluster.spec.git ? plan.files : plan.changes) ?? []).map((name) => `A plan still changes ${name}`),
    ];
    const changes = settings.map((name) => `${name} is imported`);
    return {
      ...outcome,
      cluster: plan.cluster,
      result: settings.length > 0 ? 'changed' : 'unchanged',
      healthy: plan.healthy,
      changes,
      problems,
    };
  });
}

function differencesIn(waves: Waves, found: Import['found']): Differences {
  return waves
    .flatMap(({ clusters }) => clusters)
    .flatMap((member) => {
      const real = found.get(member.name);
      const values = real && differingSettings(member.spec, real);
      return values?.size ? [[member, values] as const] : [];
    });
}

async function rewrite(run: Import, differences: Differences): Promise<Rewritten> {
  const { source, found } = run;
  const hasAllClusters = found.size === listAt(source.data, 'clusters').length;
  const defaults = sharedValues(hasAllClusters ? differences.map(([, values]) => values) : [], found.size);
  try {
    return await rewriteWith(run, differences, defaults);
  } catch (error) {
    // A new default may conflict with another cluster's own settings, as a tag does with a branch.
    if (defaults.size === 0 || !(error instanceof InvalidOptionsError)) throw error;
    return rewriteWith(run, differences, new Map());
  }
}

async function rewriteWith(
  { source, options, found }: Import,
  first: Differences,
  defaults: Values,
): Promise<Rewritten> {
  const document = parseDocument(source.text, { merge: true });
  for (const [option, value] of defaults) setValue(document, document.contents, ['defaults', ...pathOf(option)], value);
  const inherits = ({ index }: Member, option: string, value: unknown): boolean =>
    defaults.has(option) &&
    JSON.stringify(defaults.get(option)) === JSON.stringify(value) &&
    valueAt(listAt(source.data, 'clusters')[index], ...pathOf(option)) === undefined;

  let differences = first;
  for (let pass = 0; pass < maxPasses; pass++) {
    for (const [member, values] of differences) {
      const entry = entryOf(document, member);
      for (const [option, value] of values) {
        if (pass > 0 || !inherits(member, option, value)) setValue(document, entry, pathOf(option), value);
      }
    }
    const text = document.toString({ lineWidth: 0, indentSeq: !/^- /m.test(source.text) });
    const waves = await loadFleet(source.file, options, text);
    differences = differencesIn(waves, found);
    if (differences.length === 0) return { text, waves };
  }
  throw unwritable(source.file, 'Something in the file keeps overriding the imported values.');
}

/** The values that more than half of the clusters need, and at least two. */
function sharedValues(all: readonly Values[], clusters: number): Values {
  const counts = new Map<string, number>();
  const shared = new Map<string, unknown>();
  for (const [option, value] of all.flatMap((values) => [...values])) {
    const key = JSON.stringify([option, value]);
    const count = (counts.get(key) ?? 0) + 1;
    counts.set(key, count);
    if (count > Math.max(1, clusters / 2) && !perClusterOptions.includes(option)) shared.set(option, value);
  }
  return shared;
}

function pathOf(option: string): string[] {
  return snakeCase(option).split('.');
}
