import { type ChildProcess, spawn } from 'node:child_process';
import { rmSync } from 'node:fs';
import type { Socket } from 'node:net';
import { shellWords } from './shell.js';

/** A program, with the helpers in its process group, or a folder. */
export type CleanupTarget = { readonly pid: number } | { readonly folder: string };

export const hasProcessGroups: boolean = process.platform !== 'win32';

// Each line replaces the one before it. The kernel closes the pipe however we die, and half a line is never run.
const script = 'while IFS= read -r line; do orders=$line; done; eval "$orders"';
const targets = new Set<CleanupTarget>();
let watchdog: ChildProcess | undefined;

/**
 * Makes sure that `target` is killed or removed when this process ends, unless the returned function is called first.
 * A process that a signal kills runs no handler, so a shell waits to clean up for as long as there are targets.
 */
export function cleanUpOnExit(target: CleanupTarget): () => void {
  if (targets.size === 0) {
    process.on('exit', cleanUpAll);
    watchdog = startWatchdog();
  }
  targets.add(target);
  sendCleanupScript();
  return () => {
    if (!targets.delete(target)) return;
    if (targets.size > 0) return sendCleanupScript();
    process.off('exit', cleanUpAll);
    watchdog?.kill('SIGKILL');
  };
}

export function cleanUp(target: CleanupTarget): void {
  try {
    if ('folder' in target) rmSync(target.folder, { recursive: true, force: true, maxRetries: 3 });
    else process.kill(hasProcessGroups ? -target.pid : target.pid, 'SIGKILL');
  } catch {
    // The program has already ended, or the folder cannot be removed and is left to a later run's sweep.
  }
}

/** Programs go first, as they may be writing to the folders. */
function cleanUpAll(): void {
  for (const target of targets) if ('pid' in target) cleanUp(target);
  for (const target of targets) if ('folder' in target) cleanUp(target);
  watchdog?.kill('SIGKILL');
}

function sendCleanupScript(): void {
  const groups = [...targets].flatMap((target) => ('pid' in target ? `kill -KILL -${target.pid};` : []));
  const folders = [...targets].flatMap((target) => ('folder' in target ? target.folder : []));
  const removal = `rm -rf -- ${shellWords(folders.filter((folder) => !folder.includes('\n')))}`;
  // A program that is dying may still finish a write.
  watchdog?.stdin?.write(`${groups.join(' ')} ${removal} || { sleep 1; ${removal}; }\n`);
}

/** If no shell can be started, the run continues without a watchdog. */
function startWatchdog(): ChildProcess | undefined {
  if (!hasProcessGroups) return undefined;
  try {
    const shell = spawn('/bin/sh', ['-c', script, 'fluxstrap-watchdog'], {
      cwd: '/',
      env: { PATH: `/usr/bin:/bin:${process.env.PATH ?? ''}` },
      // A signal to our process group must not reach it.
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
    });
    shell.on('error', () => {}).unref();
    // Bun's pipe has no such method, and does not keep the process alive.
    (shell.stdin.on('error', () => {}) as Partial<Socket>).unref?.();
    return shell.pid ? shell : undefined;
  } catch {
    return undefined;
  }
}
