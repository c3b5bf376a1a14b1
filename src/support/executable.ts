import { resolve } from 'node:path';

/** In a standalone build for Linux, the folder beside the launcher that holds the program and glibc. */
export const runtimeFolder = 'fluxstrap-runtime';

/** Whether this is the compiled executable, whose modules lie in Bun's own file system. */
export const isStandalone: boolean = /\$bunfs|~BUN/.test(decodeURI(import.meta.url));

/** The launcher passes its path as the first argument. */
const launcher = isStandalone && process.platform === 'linux' ? resolve(...process.argv.splice(2, 1)) : undefined;

/** The file that was started: Node, a standalone build, or on Linux its launcher. */
export function executablePath(): string {
  return launcher ?? process.execPath;
}
