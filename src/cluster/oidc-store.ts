import { access, chmod, chown, constants, realpath, rm, stat, writeFile } from 'node:fs/promises';
import { textAt, valueAt } from '../support/data.js';
import { messageOf, systemCodeOf } from '../support/errors.js';
import { type Operation, pause } from '../support/operation.js';
import { replaceFile } from '../support/replace-file.js';
import { type Entry, findEntry, parseKubeconfig } from './kubeconfig.js';
import { readLocalFile } from './local-file.js';

/** Empty text stands for a missing token. */
export interface Tokens {
  readonly id: string;
  readonly refresh: string;
}

export interface TokenStore {
  read(): Promise<Tokens | undefined>;
  /** Returns false, after a warning, if the file cannot be updated. */
  write(tokens: Tokens): Promise<boolean>;
}

const staleLockAgeMs = 60_000;

/** Runs `work` with the user's tokens in the kubeconfig, under a lock that excludes other fluxstrap runs. */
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
  const write = async (tokens: Tokens): Promise<boolean> => {
    try {
      const { setProviderConfig } = await import('./kubeconfig-edit.js');
      const values = { 'id-token': tokens.id, 'refresh-token': tokens.refresh };
      await rewrite(file, setProviderConfig(await readLocalFile(file, 'the kubeconfig'), user.name, values));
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

/** The file keeps its owner and mode. */
async function rewrite(file: string, text: string): Promise<void> {
  await access(file, constants.W_OK);
  const { mode, uid, gid } = await stat(file);
  await replaceFile(file, async (draft) => {
    await writeFile(draft, text, { mode: 0o600, flag: 'wx', flush: true });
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
    const existing = await stat(path).catch(() => undefined);
    if (existing && Date.now() - existing.mtimeMs > staleLockAgeMs) await remove();
    else await pause(50, signal);
  }
}
