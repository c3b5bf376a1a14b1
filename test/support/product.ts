import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { withoutSystemAuthorities } from '../lab/certificates.js';
import type { Lab } from '../lab/lab.js';
import { outputOf, type RunOptions, startProgram } from '../lab/processes.js';
import { pathWith } from '../lab/programs.js';
import { expectOnePlan, loggedSteps, runFailed, type Step } from './one-plan.js';

/** The built product, run as users run it. */

const { FLUXSTRAP_LAB_STANDALONE: standalone } = process.env;
/** The program that is the CLI, and its first arguments. */
export const cliCommand: readonly [string, ...string[]] = standalone
  ? [standalone]
  : [process.execPath, fileURLToPath(new URL('../../dist/cli.js', import.meta.url))];
const [cli, ...script] = cliCommand;

/** Saves a fifth of the processor time of each start. The tests of the protocol and of the packages keep the plugin's TLS. */
export const quickStart = standalone
  ? {}
  : {
      NODE_OPTIONS: `--require ${JSON.stringify(fileURLToPath(new URL('../lab/short-lived.cjs', import.meta.url)))}`,
      TF_DISABLE_PLUGIN_TLS: '1',
    };

export async function installProviderIn(lab: Lab) {
  const mirror = join(lab.dir, 'mirror');
  await outputOf(cli, [...script, 'provider', 'install', '--dir', mirror], { env: {} });
  return mirror;
}

/** With no kubeconfig, credential or proxy of the machine. */
export async function startCli(lab: Lab, args: readonly string[], options: RunOptions = {}) {
  const { FLUXSTRAP_RELEASE_MIRROR } = process.env;
  const env = {
    PATH: await pathWith(['kustomize']),
    HOME: lab.dir,
    FLUXSTRAP_RELEASE_MIRROR,
    ...withoutSystemAuthorities,
    ...quickStart,
    ...options.env,
  };
  return startProgram(cli, [...script, ...args], { ...options, env });
}

/** A bootstrap is preceded by its dry run, which it must agree with. */
export async function runCli(lab: Lab, args: readonly string[], options?: RunOptions) {
  const run = async (...more: string[]) => (await startCli(lab, [...args, ...more], options)).finished;
  if (args[0] !== 'bootstrap' || args.some((arg) => /^--(dry-run|help)/.test(arg))) return run();
  let planned: Step[] | undefined;
  const both = async () => {
    const { status, stderr } = await run('--dry-run', '--verbose');
    planned = status === 0 ? loggedSteps(stderr, 'Planned') : undefined;
    return run('--verbose');
  };
  return expectOnePlan(lab, both, ({ status, stderr }) =>
    status === 0 ? { planned, reported: loggedSteps(stderr, 'Done') } : runFailed,
  );
}

/** With `input` piped in. Throws if the run fails. */
export function answerCli(lab: Lab, args: readonly string[], input: string) {
  return outputOf(cli, [...script, ...args], { env: { PATH: process.env.PATH, HOME: lab.dir }, input });
}
