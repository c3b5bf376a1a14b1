import { type RawOptions, setOption } from '../spec/field.js';
import { problem } from '../spec/problems.js';
import { pending } from '../spec/read-fields.js';
import { isRecord } from '../support/data.js';
import { localPath } from '../support/text-file.js';
import type { Reader } from './outline.js';
import type { Place } from './positions.js';
import { isReference, type Reference } from './references.js';
import type { Setting, Settings } from './settings.js';

export interface MemberOptions {
  readonly options: RawOptions;
  /** The options whose values are `pending`, because they were refused or could not be read. */
  readonly missing: readonly string[];
}

const always = (): boolean => true;
const isNotUrl = (text: string): boolean => !/^[a-z][a-z\d+.-]*:\/\//i.test(text);

/** The options that can name a local file or folder, each with a test of whether a value is such a path. */
const localPaths: ReadonlyMap<string, (text: string) => boolean> = new Map([
  ['kubernetes.configPath', always],
  ['kubernetes.configPaths', always],
  ['kubernetes.exec.command', (text: string): boolean => /[/\\]/.test(text)],
  ['cacheDir', always],
  ['releaseMirror', isNotUrl],
  ['manifestsPath', isNotUrl],
]);

/** Library options, with references read and paths made absolute. A secret that is not needed is not read. */
export async function optionsOf(
  settings: Settings,
  isNeeded: (option: string) => boolean,
  reader: Reader,
): Promise<MemberOptions> {
  const options: RawOptions = {};
  const missing: string[] = [];
  for (const [option, setting] of settings) {
    if (setting.value === null) continue;
    const isGroup = setting.field.type === 'group' && setting.value !== undefined;
    const value = isGroup ? {} : await resolveValue(option, setting, isNeeded(option), reader);
    if (value === pending) missing.push(option);
    setOption(options, option, value);
  }
  return { options, missing };
}

async function resolveValue(option: string, setting: Setting, isInUse: boolean, reader: Reader): Promise<unknown> {
  const { references, findings } = reader;
  const { field } = setting;
  let isResolved = setting.value !== undefined;

  const read = async (reference: Reference, at: Place): Promise<string | Uint8Array> => {
    if (field.sensitive && !isInUse) return placeholderFor(reference);
    // A key ring may be binary, and the option takes its path too.
    if (option === 'git.gpgKeyRing' && 'file' in reference) return localPath(reference.file, references.folder);
    const lookup = await (option === 'secrets' ? references.readSecretValue(reference) : references.read(reference));
    if ('value' in lookup) return lookup.value;
    if (isInUse) findings.push({ at, ...problem(option, lookup.complaint, lookup.remedy) });
    if (!field.sensitive) isResolved = false;
    return placeholderFor(reference);
  };
  const item = async (value: unknown, at: Place): Promise<unknown> => {
    if (Array.isArray(value)) return Promise.all(value.map((member, index) => item(member, [...at, index])));
    if (isRecord(value) && field.type === 'maps' && at.length < setting.at.length + 2) return map(value, at);
    const text = isReference(value) ? await read(value, at) : value;
    const isPath = typeof text === 'string' && text !== '' && localPaths.get(option)?.(text);
    return isPath ? localPath(text, references.folder) : text;
  };
  const map = async (members: object, at: Place): Promise<unknown> =>
    Object.fromEntries(
      await Promise.all(Object.entries(members).map(async ([key, value]) => [key, await item(value, [...at, key])])),
    );

  const isMap = field.type !== 'string' && isRecord(setting.value);
  const value = await (isMap ? map(setting.value, setting.at) : item(setting.value, setting.at));
  return isResolved ? value : pending;
}

/**
 * A placeholder that is valid as a token, a key or `user:password`, so that a cluster can be checked without its
 * secrets.
 */
function placeholderFor(reference: Reference): string {
  return `-----BEGIN UNREAD-----:${JSON.stringify(reference)}`;
}
