import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { withoutSystemAuthorities } from '../lab/certificates.js';
import type { Lab } from '../lab/lab.js';
import { outputOf, type RunOptions, startProgram } from '../lab/processes.js';
import { pathWith } from '../lab/programs.js';

/** The built product, run as users run it. */

export const cliPath = fileURLToPath(new URL('../../dist/cli.js', import.meta.url));

export async function installProviderIn(lab: Lab) {
  const mirror = join(lab.dir, 'mirror');
  await outputOf(process.execPath, [cliPath, 'provider', 'install', '--dir', mirror], { env: {} });
  return mirror;
}

/** With no kubeconfig, credential or proxy of the machine. */
export async function startCli(lab: Lab, args: readonly string[], options: RunOptions = {}) {
  const env = { PATH: await pathWith(['kustomize']), HOME: lab.dir, ...withoutSystemAuthorities, ...options.env };
  return startProgram(process.execPath, [cliPath, ...args], { ...options, env });
}

export async function runCli(lab: Lab, args: readonly string[], options?: RunOptions) {
  return (await startCli(lab, args, options)).finished;
}

/** With `input` piped in. Throws if the run fails. */
export function answerCli(lab: Lab, args: readonly string[], input: string) {
  return outputOf(process.execPath, [cliPath, ...args], { env: { PATH: process.env.PATH, HOME: lab.dir }, input });
}
