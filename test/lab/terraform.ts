import { mkdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { withoutSystemAuthorities } from './certificates.js';
import { type Running, type RunResult, startProgram } from './processes.js';
import { pathWith, program } from './programs.js';

export interface WorkspaceOptions {
  /** `terraform` by default. */
  readonly cli?: 'terraform' | 'terraform-1.15' | 'tofu';
  /** The only place where providers are looked for: a filesystem mirror, or a registry of the lab. */
  readonly mirror: string | { readonly host: string };
  /** Added to the environment of every run. */
  readonly env?: NodeJS.ProcessEnv;
}

interface CallOptions {
  /** Added to the workspace's environment. */
  readonly env?: NodeJS.ProcessEnv;
}

interface StepOptions extends CallOptions {
  /** Further flags, such as `-replace=...`. */
  readonly args?: readonly string[];
}

// biome-ignore lint/suspicious/noExplicitAny: tests reach freely into Terraform's JSON formats.
type Json = any;

export interface Plan {
  /** 0 if there is nothing to do, 2 if there are changes. */
  readonly status: number;
  readonly output: string;
  /** What `show -json` prints for the plan. */
  readonly json: Json;
  /** Where it is saved, until the next. */
  readonly file: string;
}

/** A root module with local state. `init`, `apply`, `destroy` and `plan` throw with the output if they fail. */
export interface Workspace {
  readonly dir: string;
  /** Replaces a file of the module, `main.tf` by default. */
  write(hcl: string, file?: string): Promise<void>;
  run(args: readonly string[], options?: CallOptions): Promise<RunResult>;
  start(args: readonly string[], options?: CallOptions): Running;
  init(options?: StepOptions): Promise<string>;
  apply(options?: StepOptions): Promise<string>;
  destroy(options?: StepOptions): Promise<string>;
  plan(options?: StepOptions): Promise<Plan>;
  /** The parsed state file, or undefined if there is none. */
  state(): Promise<Json>;
  forgetState(): Promise<void>;
  /** Kills the runs that are still going. */
  stop(): Promise<void>;
}

/** Nothing of the machine reaches the workspace except PATH and the release mirror: no kubeconfig, credentials, proxy or CLI settings. */
export async function createWorkspace(
  root: string,
  { cli = 'terraform', mirror, env: ownEnv }: WorkspaceOptions,
): Promise<Workspace> {
  const [command, path] = await Promise.all([program(cli), pathWith(['kustomize'])]);
  const dir = join(root, 'module');
  const home = join(root, 'home');
  await Promise.all([mkdir(dir), mkdir(home)]);
  const settings = join(home, 'settings.tfrc');
  const method =
    typeof mirror === 'string'
      ? `filesystem_mirror {\n    path = ${JSON.stringify(resolve(mirror))}\n  }`
      : `direct {\n    include = ["${mirror.host}/*/*"]\n  }`;
  await writeFile(settings, `provider_installation {\n  ${method}\n}\n`);
  const baseEnv = {
    PATH: path,
    HOME: home,
    TF_CLI_CONFIG_FILE: settings,
    TF_IN_AUTOMATION: '1',
    TF_INPUT: '0',
    TF_CLI_ARGS: '-no-color',
    CHECKPOINT_DISABLE: '1',
    FLUXSTRAP_RELEASE_MIRROR: process.env.FLUXSTRAP_RELEASE_MIRROR,
    ...withoutSystemAuthorities,
    ...ownEnv,
  };
  const stateFile = join(dir, 'terraform.tfstate');
  const planFile = join(root, 'last.tfplan');
  const runs: Running[] = [];

  const start: Workspace['start'] = (args, { env } = {}) => {
    const running = startProgram(command, args, { cwd: dir, env: { ...baseEnv, ...env } });
    runs.push(running);
    return running;
  };
  const run: Workspace['run'] = (args, options) => start(args, options).finished;
  const step = async (
    args: string[],
    options: StepOptions = {},
    successes = [0],
  ): Promise<Omit<Plan, 'json' | 'file'>> => {
    const { status, stdout, stderr } = await run([...args, ...(options.args ?? [])], options);
    const output = stdout + stderr;
    if (!successes.includes(status)) throw new Error(`${cli} ${args[0]} exited with ${status}:\n${output}`);
    return { status, output };
  };

  return {
    dir,
    start,
    run,
    write: (hcl, file = 'main.tf') => writeFile(join(dir, file), hcl),
    init: async (options) => (await step(['init'], options)).output,
    apply: async (options) => (await step(['apply', '-auto-approve'], options)).output,
    destroy: async (options) => (await step(['destroy', '-auto-approve'], options)).output,
    async plan(options) {
      const planned = await step(['plan', '-detailed-exitcode', `-out=${planFile}`], options, [0, 2]);
      const shown = await run(['show', '-json', planFile], options);
      if (shown.status !== 0) throw new Error(`${cli} show exited with ${shown.status}:\n${shown.stderr}`);
      return { ...planned, file: planFile, json: JSON.parse(shown.stdout) };
    },
    async state() {
      const text = await readFile(stateFile, 'utf8').catch(() => '');
      return text ? JSON.parse(text) : undefined;
    },
    async forgetState() {
      for (const file of [stateFile, `${stateFile}.backup`]) await rm(file, { force: true });
    },
    stop: async () => void (await Promise.all(runs.map((running) => running.kill()))),
  };
}
