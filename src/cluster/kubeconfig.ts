import { dirname, resolve } from 'node:path';
import type { KubernetesSpec } from '../spec/kubernetes.js';
import { isRecord, listAt, textAt, valueAt } from '../support/data.js';
import { FluxstrapError, systemCodeOf } from '../support/errors.js';
import { Recent } from '../support/recent.js';
import { remember } from '../support/remember.js';
import { localPath } from '../support/text-file.js';
import { firstNames } from '../support/wording.js';
import { parseYaml } from '../support/yaml.js';
import { readLocalFile } from './local-file.js';

/** A cluster, user or context, with the file that defines it, to which its paths are relative. */
export interface Entry {
  readonly name: string;
  readonly file: string;
  readonly settings: unknown;
}

export interface Choice {
  readonly cluster?: Entry | undefined;
  readonly user?: Entry | undefined;
}

interface Kubeconfig {
  readonly file: string;
  readonly content: unknown;
}

/** A fleet's clusters may share one file with thousands of entries. Those that start together read it once. */
const reading = new Map<string, Promise<Kubeconfig | undefined>>();
/** Parsing a file with a thousand contexts again would add half to the CPU of each cluster. */
const parsed = new Recent<string, unknown>(8);

type Section = 'cluster' | 'user' | 'context';

/** The settings are well formed, and name no cluster, as after one was deleted with its entry. */
export class NoSuchCluster extends FluxstrapError {}

/** The cluster and user that the spec picks from its kubeconfig files, or undefined when it names no file. */
export async function chooseFromKubeconfig(spec: KubernetesSpec): Promise<Choice | undefined> {
  const configs = await readAll(spec);
  if (configs.length === 0) return undefined;
  if (!spec.host && configs.every(({ content }) => listAt(content, 'clusters').length === 0)) {
    throw new NoSuchCluster('invalid-input', {
      summary: `There is no cluster in ${configs.map(({ file }) => file).join(', ')}`,
      remedy: 'Fill the kubeconfig, name another with `kubernetes.configPath`, or set `kubernetes.host`.',
      field: 'kubernetes.configPath',
    });
  }
  const pick = (section: Section, name: string | undefined, field: string): Entry | undefined => {
    if (!name) return undefined;
    const entry = findEntry(configs, section, name);
    if (entry) return entry;
    const names = new Set(namesOf(configs, section));
    throw new (section === 'user' ? FluxstrapError : NoSuchCluster)('invalid-input', {
      summary: `There is no ${section} "${name}" in ${configs.map(({ file }) => file).join(', ')}`,
      detail: names.size > 0 ? `There are: ${firstNames([...names], 30)}.` : undefined,
      remedy: `Correct the kubeconfig, or choose a ${section} with \`${field}\`.`,
      field,
    });
  };

  const current = configs.map(({ content }) => textAt(content, 'current-context')).find(Boolean);
  const context = pick('context', spec.configContext || current, 'kubernetes.configContext')?.settings;
  const clusterName = spec.configContextCluster || textAt(context, 'cluster');
  return {
    cluster: pick('cluster', clusterName, 'kubernetes.configContextCluster'),
    // A context may name a user that is not defined, when the credentials come from elsewhere.
    user:
      pick('user', spec.configContextAuthInfo, 'kubernetes.configContextAuthInfo') ??
      findEntry(configs, 'user', textAt(context, 'user')),
  };
}

export function findEntry(configs: readonly Kubeconfig[], section: Section, name?: string): Entry | undefined {
  for (const { file, content } of configs) {
    const item = listAt(content, `${section}s`).find((each) => (Object(each).name ?? '') === name);
    if (item !== undefined && name !== undefined) return { name, file, settings: valueAt(item, section) };
  }
  return undefined;
}

export function parseKubeconfig(text: string, file: string): Kubeconfig {
  const content = parsed.recall(text, () => parseYaml(text, `The kubeconfig ${file}`)[0] ?? {});
  const hasLists = ['clusters', 'contexts', 'users'].every((list) => Array.isArray(valueAt(content, list) ?? []));
  if (isRecord(content) && (content.kind ?? 'Config') === 'Config' && hasLists) return { file, content };
  throw new FluxstrapError('invalid-input', {
    summary: `${file} is not a kubeconfig`,
    remedy: 'Give the path of a file with clusters, users and contexts.',
  });
}

export function pathIn({ file }: Entry, path: string): string {
  return resolve(dirname(file), path);
}

/** PEM text that an entry holds as base64 in `<key>-data`, or in the file that `<key>` names. */
export async function pemIn(entry: Entry | undefined, key: string): Promise<string | undefined> {
  const data = textAt(entry?.settings, `${key}-data`);
  if (data) return Buffer.from(data, 'base64').toString();
  const path = textAt(entry?.settings, key);
  return entry && path ? readLocalFile(pathIn(entry, path), `the ${key} of "${entry.name}",`) : undefined;
}

function namesOf(configs: readonly Kubeconfig[], section: Section): string[] {
  return configs.flatMap(({ content }) => listAt(content, `${section}s`).map((item) => textAt(item, 'name') ?? ''));
}

async function readAll({ configPath, configPaths = [] }: KubernetesSpec): Promise<Kubeconfig[]> {
  const paths = (configPath ? [configPath] : configPaths).filter(Boolean).map((path) => localPath(path));
  const read = (path: string): Promise<Kubeconfig | undefined> =>
    remember(reading, path, () => readIfPresent(path).finally(() => reading.delete(path)));
  const configs = (await Promise.all(paths.map(read))).filter((config) => config !== undefined);
  if (paths.length === 0 || configs.length > 0) return configs;
  const field = configPath ? 'kubernetes.configPath' : 'kubernetes.configPaths';
  throw new NoSuchCluster('invalid-input', {
    summary: `There is no kubeconfig at ${paths.join(' or ')}`,
    remedy: `Correct \`${field}\`.`,
    field,
  });
}

async function readIfPresent(file: string): Promise<Kubeconfig | undefined> {
  try {
    return parseKubeconfig(await readLocalFile(file, 'the kubeconfig'), file);
  } catch (error) {
    if (error instanceof FluxstrapError && systemCodeOf(error.cause) === 'ENOENT') return undefined;
    throw error;
  }
}
