import { program, programNames } from './programs.js';

/** Vitest's global set-up: downloads happen here, once, where no test's timeout is running. */
export async function setup(): Promise<void> {
  for (const name of programNames) await program(name);
}
