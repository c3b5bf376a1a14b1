import { delimiter, dirname } from 'node:path';
import { NoInstaller, type ProgramName, program, programNames } from './programs.js';

/** Tests and the product call these, and the programs that come with them, by name. */
const calledByName: readonly ProgramName[] = ['sshd', 'gpg', 'unzip'];

/** Vitest's global set-up: downloads happen here, once, where no test's timeout is running. */
export async function setup(): Promise<void> {
  await installPrograms(programNames);
  const folders = (await Promise.all(calledByName.map(program))).map(dirname);
  process.env.PATH = [...new Set([...(process.env.PATH ?? '').split(delimiter), ...folders])].join(delimiter);
}

/** Where it cannot, it ends the process with the one thing to do, which a stack trace would bury. */
export async function installPrograms(names: readonly ProgramName[]): Promise<void> {
  try {
    for (const name of names) await program(name);
  } catch (error) {
    if (!(error instanceof NoInstaller)) throw error;
    console.error(error.message);
    process.exit(1);
  }
}
