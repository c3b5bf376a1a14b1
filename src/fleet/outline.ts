import { problem } from '../spec/problems.js';
import { connectionFields } from '../spec/spec.js';
import { isRecord } from '../support/data.js';
import { checkName, clusterFields, extensionKey, inheritableFields, maxClusters, maxWaves } from './attributes.js';
import type { FleetDocument } from './document.js';
import type { Finding } from './findings.js';
import { methodOf, unusedSettings } from './method.js';
import type { Place } from './positions.js';
import { isReference, type References } from './references.js';
import { inherit, readSettings, type Settings, textFaults, unknownKey } from './settings.js';

/** The fleet's names and waves, and its attributes as written. No secret has been read. */
export interface Outline {
  readonly waves: readonly string[];
  /** The settings that every cluster inherits. */
  readonly shared: Settings;
  readonly entries: readonly Entry[];
}

export interface Entry {
  /** Undefined if the name is missing, invalid or a duplicate. A finding then reports that. */
  readonly name: string | undefined;
  readonly wave: string;
  readonly at: Place;
  readonly own: Settings;
}

export interface Reader {
  readonly references: References;
  readonly findings: Finding[];
}

const topKeys = ['git', 'defaults', 'waves', 'clusters'];
const defaultWave = 'default';

export async function readOutline({ data }: FleetDocument, reader: Reader): Promise<Outline> {
  const { findings } = reader;
  for (const key of Object.keys(data)) {
    if (!topKeys.includes(key) && !extensionKey.test(key)) findings.push(unknownKey([key], '', topKeys));
  }
  if (!isRecord(data.defaults ?? {})) {
    findings.push({ at: ['defaults'], ...problem('defaults', 'must be a mapping', 'Write attributes below it.') });
  }
  const shared = inherit(
    readSettings(connectionFields, { git: data.git ?? null }, [], findings),
    readSettings(inheritableFields, data.defaults, ['defaults'], findings),
  );
  const waves = await readWaves(data.waves ?? [], reader);
  const entries = await readEntries(data.clusters, waves, reader);
  const methods = entries.map(({ own }) => methodOf(shared, own));
  findings.push(
    ...unusedSettings(shared, methods),
    ...entries.flatMap(({ own }) => unusedSettings(own, [methodOf(shared, own)])),
  );
  return { waves: waves.length > 0 ? waves : [defaultWave], shared, entries };
}

async function readWaves(list: unknown, reader: Reader): Promise<string[]> {
  if (!Array.isArray(list) || list.length > maxWaves) {
    const complaint = `must be a list of at most ${maxWaves} names`;
    reader.findings.push({ at: ['waves'], ...problem('waves', complaint, 'Write it like [canary, rest].') });
    return [];
  }
  const waves: string[] = [];
  for (const [index, value] of list.entries()) {
    const at = ['waves', index];
    const wave = await readName(value, 'waves', at, reader);
    if (wave === undefined) continue;
    if (waves.includes(wave)) reader.findings.push({ at, ...problem('waves', `names ${wave} twice`, 'Remove one.') });
    else waves.push(wave);
  }
  return waves;
}

async function readEntries(list: unknown, waves: readonly string[], reader: Reader): Promise<Entry[]> {
  const refuse = (at: Place, ...fault: Parameters<typeof problem>): void => {
    reader.findings.push({ at, ...problem(...fault) });
  };
  if (!Array.isArray(list) || list.length === 0) {
    refuse(['clusters'], 'clusters', 'must be a list of at least one cluster', 'Start each with `- name: NAME`.');
    return [];
  }
  if (list.length > maxClusters) {
    refuse(['clusters'], 'clusters', `holds more than ${maxClusters} clusters`, 'Split the fleet into several files.');
    return [];
  }
  const entries: Entry[] = [];
  const names = new Set<string | undefined>();
  for (const [index, item] of list.entries()) {
    const at = ['clusters', index];
    if (!isRecord(item)) {
      refuse(at, 'clusters', 'must hold a mapping for each cluster', 'Start each with `- name: NAME`.');
      continue;
    }
    const { name: givenName = null, wave: givenWave = null, ...attributes } = item;
    if (givenName === null) refuse(at, 'name', 'is required', 'Give each cluster a name of its own.');
    const name = givenName === null ? undefined : await readName(givenName, 'name', [...at, 'name'], reader);
    const isTaken = name !== undefined && names.has(name);
    if (isTaken) refuse([...at, 'name'], 'name', `is ${name} for an earlier cluster too`, 'Rename or remove one.');
    names.add(name);

    const wave = givenWave === null ? undefined : await readName(givenWave, 'wave', [...at, 'wave'], reader);
    if (wave !== undefined && !waves.includes(wave)) {
      const remedy = waves.length > 0 ? `The waves are ${waves.join(', ')}.` : 'List the waves there, in their order.';
      refuse([...at, 'wave'], 'wave', `is ${wave}, which is not in \`waves\``, remedy);
    }
    const own = readSettings(clusterFields, attributes, at, reader.findings);
    entries.push({ name: isTaken ? undefined : name, wave: wave ?? waves.at(-1) ?? defaultWave, at, own });
  }
  return entries;
}

async function readName(value: unknown, key: string, at: Place, reader: Reader): Promise<string | undefined> {
  const refuse = (...found: Finding[]): undefined => void reader.findings.push(...found);
  if (typeof value !== 'string' && !isReference(value)) return refuse(...textFaults(value, key, at));
  const lookup = typeof value === 'string' ? { value } : await reader.references.read(value);
  if (!('value' in lookup)) return refuse({ at, ...problem(key, lookup.complaint, lookup.remedy) });
  const complaint = checkName(lookup.value);
  const remedy = `Choose another name.${key === 'name' ? ' `kubernetes.configContext` can name any context.' : ''}`;
  return complaint ? refuse({ at, ...problem(key, complaint, remedy) }) : lookup.value;
}
