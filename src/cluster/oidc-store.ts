import { access, chmod, chown, constants, readFile, realpath, rm, stat, writeFile } from 'node:fs/promises';
import { isDeepStrictEqual } from 'node:util';
import { textAt, valueAt } from '../support/data.js';
import { messageOf, systemCodeOf } from '../support/errors.js';
import { type Operation, pause } from '../support/operation.js';
import { replaceFile } from '../support/replace-file.js';
import { encodingOf } from '../support/text-file.js';
import { type Entry, findEntry, parseKubeconfig } from './kubeconfig.js';
import { readLocalFile } from './local-file.js';

/** Empty text stands for a missing token. */
export interface Tokens {
  readonly id: string;
  readonly refresh: string;
}

export interface TokenStore {
  read(): Promise<Tokens | undefined>;
  /** False, after a warning, when the file cannot take them. */
  write(tokens: Tokens): Promise<boolean>;
}

const abandonedLockAge = 60_000;

/** Gives `work` the user's tokens in the kubeconfig file, while no other fluxstrap run has them. */
export async function withTokenStore<T>(
  user: Entry,
  operation: Operation,
  work: (store: TokenStore) => Promise<T>,
): Promise<T> {
  const file = await realpath(user.file).catch(() => user.file);
  const unlock = await lock(`${file}.fluxstrap-lock`, operation.signal);
  const read = async (): Promise<Tokens | undefined> => {
    const stored = findEntry([parseKubeconfig(await readLocalFile(file, 'the kubeconfig'), file)], 'user', user.name);
    return stored && tokensOf(stored);
  };
  const write = async ({ id, refresh }: Tokens): Promise<boolean> => {
    try {
      const bytes = await readFile(file);
      const encoding = encodingOf(bytes) === 'utf-8' ? 'utf8' : 'utf16le';
      const text = setToken(setToken(bytes.toString(encoding), user, 'id-token', id), user, 'refresh-token', refresh);
      await rewrite(file, Buffer.from(text, encoding));
      return true;
    } catch (error) {
      const summary = `The renewed OIDC tokens could not be saved in ${user.file}`;
      operation.report({ type: 'warning', summary, detail: messageOf(error), remedy: 'You may need to log in again.' });
      return false;
    }
  };
  try {
    return await work({ read: () => read().catch(() => undefined), write });
  } finally {
    await unlock();
  }
}

export function providerOf(user: Entry): Entry {
  return { ...user, settings: valueAt(user.settings, 'auth-provider', 'config') };
}

export function tokensOf(user: Entry): Tokens {
  const { settings } = providerOf(user);
  return { id: textAt(settings, 'id-token') ?? '', refresh: textAt(settings, 'refresh-token') ?? '' };
}

/** Edits the text, so that comments and layout survive, and accepts only an edit that changes nothing else. */
function setToken(text: string, { name, file }: Entry, key: string, token: string): string {
  const expected = parseKubeconfig(text, file);
  const user = findEntry([expected], 'user', name);
  Object.assign((user && providerOf(user).settings) ?? {}, { [key]: token });
  for (const edited of possibleEdits(text, key, JSON.stringify(token))) {
    try {
      if (isDeepStrictEqual(parseKubeconfig(edited, file), expected)) return edited;
    } catch {
      // That edit broke the syntax.
    }
  }
  throw new Error(`Its ${key} cannot be changed without changing something else.`);
}

function* possibleEdits(text: string, key: string, value: string): Iterable<string> {
  const splice = (at: number, length: number, insert: string): string =>
    `${text.slice(0, at)}${insert}${text.slice(at + length)}`;
  const existing = new RegExp(`(${key}["']?: ?)[ \\t]*("[^"\\n]*"|'[^'\\n]*'|[^\\s,}]*)`, 'g');
  for (const { 0: whole, 1: label = '', index } of text.matchAll(existing)) {
    yield splice(index, whole.length, `${label}${label.endsWith(' ') ? '' : ' '}${value}`);
  }
  for (const { 1: lineStart, index } of text.matchAll(/(\r?\n *)?["']?refresh-token["']?:/g)) {
    if (lineStart) yield splice(index, 0, `${lineStart}${key}: ${value}`);
    yield splice(index, 0, `${lineStart ?? ''}"${key}": ${value},`);
  }
}

/** The file keeps its owner and mode. */
async function rewrite(file: string, bytes: Buffer): Promise<void> {
  await access(file, constants.W_OK);
  const { mode, uid, gid } = await stat(file);
  await replaceFile(file, async (draft) => {
    await writeFile(draft, bytes, { mode: 0o600, flag: 'wx', flush: true });
    await chown(draft, uid, gid);
    await chmod(draft, mode);
  });
}

/** Not kubectl's lock file: that one never expires, so a killed run would block kubectl for good. */
async function lock(path: string, signal: AbortSignal): Promise<() => Promise<void>> {
  const remove = (): Promise<void> => rm(path, { force: true });
  for (;;) {
    try {
      await writeFile(path, '', { flag: 'wx' });
      return remove;
    } catch (error) {
      // Where no lock can be made, no tokens can be saved either.
      if (systemCodeOf(error) !== 'EEXIST') return async () => {};
    }
    const held = await stat(path).catch(() => undefined);
    if (held && Date.now() - held.mtimeMs > abandonedLockAge) await remove();
    else await pause(50, signal);
  }
}
