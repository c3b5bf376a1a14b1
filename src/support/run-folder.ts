import { once } from 'node:events';
import { mkdtempSync, renameSync } from 'node:fs';
import { lstat, readdir, rm, utimes } from 'node:fs/promises';
import { connect, createServer, type Server } from 'node:net';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { sha256 } from './digest.js';
import { systemCodeOf } from './errors.js';
import { readIfReadable } from './text-file.js';
import { cleanUp, cleanUpOnExit } from './watchdog.js';

export interface Folder {
  readonly path: string;
  readonly remove: () => void;
}

const runFolderName = /^fluxstrap-run-([0-9a-f]{8})-[0-9A-Za-z]{6}$/;
const socketName = 'owner';
/** The limit of macOS. A longer path is cut off without an error. */
const maxSocketPathBytes = 103;
const hour = 3_600_000;
const abandonedAge = 7 * 24 * hour;

/**
 * A private folder (mode 0700) that shows whether its owner lives: the owner listens on a socket in it. Unlike a
 * process id, that is never reused, and means the same in every container.
 */
export function createRunFolder(parent: string): Folder {
  const path = mkdtempSync(join(parent, `fluxstrap-run-${kernelId()}-`));
  const release = cleanUpOnExit({ folder: path });
  const listener = listenIn(path);
  const heartbeat = setInterval(() => utimes(path, new Date(), new Date()).catch(() => {}), hour).unref();
  return {
    path,
    remove() {
      clearInterval(heartbeat);
      // Removed while the socket still answers, so that another run's sweep does not remove it at the same time.
      cleanUp({ folder: path });
      listener?.close();
      release();
    },
  };
}

/** Removes this user's run folders whose owners have died. It never fails. */
export async function sweepRunFolders(parent: string): Promise<void> {
  const sweep = async (name: string): Promise<void> => {
    const path = join(parent, name);
    if (await isAbandoned(path, runFolderName.exec(name)?.[1])) await rm(path, { recursive: true, force: true });
  };
  const names = await readdir(parent).catch(() => []);
  await Promise.allSettled(names.filter((name) => runFolderName.test(name)).map(sweep));
}

async function isAbandoned(path: string, kernel: string | undefined): Promise<boolean> {
  const found = await lstat(path);
  if (!found.isDirectory() || found.uid !== (process.getuid?.() ?? found.uid)) return false;
  const refusal = await probeSocket(join(path, socketName));
  // Another machine's socket, on a shared disk, refuses us even while its owner lives.
  if (refusal === 'ECONNREFUSED' && kernel === kernelId()) return true;
  return refusal !== undefined && Date.now() - found.mtimeMs > abandonedAge;
}

/**
 * Connects to the socket, and returns the error code if that fails. A busy or stopped owner still accepts until its
 * backlog is full.
 */
async function probeSocket(path: string): Promise<string | undefined> {
  if (Buffer.byteLength(path) > maxSocketPathBytes) return 'ENAMETOOLONG';
  const socket = connect(path);
  const code = await once(socket, 'connect').then(() => undefined, systemCodeOf);
  socket.destroy();
  return code === 'EAGAIN' ? undefined : code;
}

/** The socket is renamed into place once it listens. Before that it would refuse connections, like a dead owner's. */
function listenIn(folder: string): Server | undefined {
  const draft = join(folder, 'new');
  if (process.platform === 'win32' || Buffer.byteLength(draft) > maxSocketPathBytes) return undefined;
  const server = createServer((socket) => socket.destroy()).on('error', () => {});
  try {
    server.listen({ path: draft, exclusive: true }).unref();
    renameSync(draft, join(folder, socketName));
  } catch {
    // On a file system without sockets, the heartbeat is the only sign of life.
  }
  return server;
}

/** The same for all the containers of a machine, until it restarts. */
function kernelId(): string {
  return sha256(readIfReadable('/proc/sys/kernel/random/boot_id') || hostname()).slice(0, 8);
}
