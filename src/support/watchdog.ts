import { type ChildProcess, spawn } from 'node:child_process';
import { rmSync } from 'node:fs';
import type { Socket } from 'node:net';
import { shellWords } from './shell.js';

/** A program, with the helpers in its process group, or a folder. */
export type Charge = { readonly pid: number } | { readonly folder: string };

export const hasProcessGroups: boolean = process.platform !== 'win32';

// Each line replaces the one before it. The kernel closes the pipe however we die, and half a line is never run.
const script = 'while IFS= read -r line; do orders=$line; done; eval "$orders"';
const charges = new Set<Charge>();
let watchdog: ChildProcess | undefined;

/**
 * Makes sure that `target` is killed or removed when this process ends, unless the returned function is called first.
 * A process that a signal kills runs no handler, so a shell waits to clean up for as long as there are targets.
 */
export function watchOver(charge: Charge): () => void {
  if (charges.size === 0) {
    process.on('exit', clearAll);
    watchdog = startWatchdog();
  }
  charges.add(charge);
  sendOrders();
  return () => {
    if (!charges.delete(charge)) return;
    if (charges.size > 0) return sendOrders();
    process.off('exit', clearAll);
    watchdog?.kill('SIGKILL');
  };
}

export function clear(charge: Charge): void {
  try {
    if ('folder' in charge) rmSync(charge.folder, { recursive: true, force: true, maxRetries: 3 });
    else process.kill(hasProcessGroups ? -charge.pid : charge.pid, 'SIGKILL');
  } catch {
    // The program has already ended, or the folder cannot be removed and is left to a later run's sweep.
  }
}

/** Programs go first, as they may be writing to the folders. */
function clearAll(): void {
  for (const charge of charges) if ('pid' in charge) clear(charge);
  for (const charge of charges) if ('folder' in charge) clear(charge);
  watchdog?.kill('SIGKILL');
}

function sendOrders(): void {
  const groups = [...charges].flatMap((charge) => ('pid' in charge ? `kill -KILL -${charge.pid};` : []));
  const folders = [...charges].flatMap((charge) => ('folder' in charge ? charge.folder : []));
  const removal = `rm -rf -- ${shellWords(folders.filter((folder) => !folder.includes('\n')))}`;
  // A program that is dying may still finish a write.
  watchdog?.stdin?.write(`${groups.join(' ')} ${removal} || { sleep 1; ${removal}; }\n`);
}

/** Where no shell can be started, the run goes on without one. */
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
