import { writeFile } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { executablePath } from '../support/executable.js';
import type { Operation } from '../support/operation.js';
import type { ProgramResult } from '../support/program.js';
import { runProgram } from '../support/program.js';
import { withScratch } from '../support/scratch.js';
import { shellWords } from '../support/shell.js';
import { writeFiles } from './files.js';
import { helmEnvironment } from './helm.js';

/** A release, as Helm is to install it. */
export interface ChartRelease {
  readonly name: string;
  readonly namespace: string;
  /** Where Flux expects its record. The program `helm` keeps that in `namespace`. */
  readonly storageNamespace: string;
  readonly files: ReadonlyMap<string, Buffer>;
  readonly values: unknown;
  /** The settings of the kustomizations that its objects pass through, in turn. */
  readonly kustomizations: readonly object[];
  readonly skipsCrds: boolean;
  readonly skipsHooks: boolean;
  readonly skipsValidation: boolean;
  readonly takesOwnership: boolean;
}

interface InstallSettings {
  readonly kubeconfig: object;
  /** The labels of the release's record, as `--labels` takes them. */
  readonly labels: string;
}

/** Installs a release with the real `helm`, and waits only for its hooks. Returns Helm's complaint if it fails. */
export function helmInstall(
  release: ChartRelease,
  settings: InstallSettings,
  { signal }: Operation,
): Promise<string | undefined> {
  return withScratch(async (scratch) => {
    const chart = join(scratch, 'chart');
    const network = Object.entries(process.env).filter(([name]) => /^(SSL_CERT_\w+|\w+_proxy)$/i.test(name));
    const env = {
      ...helmEnvironment(scratch),
      ...Object.fromEntries(network),
      KUBECONFIG: join(scratch, 'kubeconfig'),
    };
    const helm = (args: readonly string[], input?: string): Promise<ProgramResult> =>
      runProgram('helm', args, { signal, cwd: scratch, env, input });
    await Promise.all([
      writeFiles(chart, release.files),
      writeFile(env.KUBECONFIG, JSON.stringify(settings.kubeconfig), { mode: 0o600 }),
    ]);
    const isHelm3 = String((await helm(['version', '--short'])).stdout).startsWith('v3.');
    const args = [
      ...['install', '--values=-', `--namespace=${release.namespace}`, `--labels=${settings.labels}`],
      ...[`--skip-crds=${release.skipsCrds}`, `--no-hooks=${release.skipsHooks}`],
      `--disable-openapi-validation=${release.skipsValidation}`,
      // After a server-side apply, the fields would stay Helm's too, and Flux could never remove one.
      ...(isHelm3 ? [] : ['--server-side=false', `--take-ownership=${release.takesOwnership}`]),
      ...(release.kustomizations.length > 0
        ? [`--post-renderer=${await writePostRenderer(scratch, release, isHelm3)}`]
        : []),
      ...['--', release.name, chart],
    ];
    const { status, stderr } = await helm(args, JSON.stringify(release.values));
    return status === 0
      ? undefined
      : stderr
          .replaceAll(`${chart}${sep}`, '')
          .replace(/^Error: /m, '')
          .trim();
  });
}

/** Returns the name that Helm knows it by: Helm 3 takes a program, and Helm 4 a plugin. */
async function writePostRenderer(scratch: string, { kustomizations }: ChartRelease, isHelm3: boolean): Promise<string> {
  const folder = join(scratch, 'home', 'plugins', 'kustomize');
  const script = join(folder, 'render');
  const plugin = {
    ...{ apiVersion: 'v1', name: 'kustomize', version: '1.0.0', type: 'postrenderer/v1', runtime: 'subprocess' },
    runtimeConfig: { platformCommand: [{ command: script }] },
  };
  const layers = kustomizations.map((settings, index) => {
    const resources = [index === 0 ? 'release.yaml' : `../${index - 1}`];
    return [`${index}/kustomization.yaml`, { ...settings, resources }] as const;
  });
  const files = [...layers, ['plugin.yaml', plugin] as const];
  await writeFiles(folder, new Map(files.map(([path, value]) => [path, Buffer.from(JSON.stringify(value))])));
  const lines = [
    '#!/bin/sh',
    `cd ${shellWords([folder])} && cat >0/release.yaml || exit`,
    `PATH=${shellWords([dirname(executablePath())])}:$PATH`,
    `command -v kustomize >/dev/null && exec kustomize build ${layers.length - 1}`,
    `exec kubectl kustomize ${layers.length - 1}`,
  ];
  await writeFile(script, `${lines.join('\n')}\n`, { mode: 0o700 });
  return isHelm3 ? script : plugin.name;
}
