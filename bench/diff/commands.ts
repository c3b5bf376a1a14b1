import { startProgram } from '../../test/lab/processes.js';
import { fluxLocal, pathWith, program } from '../../test/lab/programs.js';
import { startCli } from '../../test/support/product.js';
import { clusterFolder } from '../fleet-files.js';
import { type Measurement, measureSuccess, type Start } from '../measure.js';
import type { Checkout } from './checkouts.js';

/** Each tool's run on the branch `request`. A run that does not find what was changed fails its row. */

export interface Expected {
  readonly clusters: number;
  /** The Deployments that change on each cluster, and a text that each one's diff has. */
  readonly changes: number;
  readonly text: string;
}

interface PrintedCluster {
  readonly change_details: readonly { readonly object: string; readonly diff: string }[];
  readonly deletions: readonly unknown[];
  readonly unknown: readonly unknown[];
  readonly broken: readonly unknown[];
}

export function toolsPath(): Promise<string> {
  return pathWith(['kustomize', 'helm', 'flux']);
}

export async function runDiff(
  checkout: Checkout,
  { clusters, changes, text }: Expected,
  { flags = [], path }: { readonly flags?: readonly string[]; readonly path?: string } = {},
): Promise<Measurement> {
  const args = ['diff', '--base=main', '--head=request', '--json', ...flags];
  const PATH = path ?? (await toolsPath());
  const isRight = (cluster: PrintedCluster): boolean => {
    const changed = cluster.change_details.filter(({ object }) => object.startsWith('Deployment '));
    const others = [...cluster.deletions, ...cluster.unknown, ...cluster.broken];
    return changed.length === changes && changed.every(({ diff }) => diff.includes(text)) && others.length === 0;
  };
  return verified(
    checkout,
    (env) => startCli(checkout.lab, args, { cwd: checkout.top, env: { ...env, PATH } }),
    (output) => {
      const printed: readonly PrintedCluster[] = JSON.parse(output).clusters;
      return printed.length === clusters && printed.every(isRight);
    },
  );
}

export async function runFluxLocal(checkout: Checkout, { changes, text }: Expected): Promise<Measurement> {
  const args = ['diff', 'helmreleases', '--all-namespaces', `--path=${clusterFolder(0)}`, '--branch-orig=main'];
  const isAdded = (line: string): boolean => line.startsWith('+') && line.includes(text);
  return verified(
    checkout,
    await peer(checkout, await fluxLocal(), args),
    (output) => output.split('\n').filter(isAdded).length === changes,
  );
}

/** It builds one revision, and renders no chart. */
export async function runFluxBuild(checkout: Checkout, releases: number): Promise<Measurement> {
  const args = [
    ...['build', 'kustomization', 'flux-system', '--recursive', '--dry-run', `--path=${clusterFolder(0)}`],
    `--kustomization-file=${clusterFolder(0)}/flux-system/gotk-sync.yaml`,
    '--local-sources=GitRepository/flux-system/flux-system=.',
  ];
  return verified(
    checkout,
    await peer(checkout, await program('flux'), args),
    (output) => output.match(/^kind: HelmRelease$/gm)?.length === releases,
  );
}

async function peer({ top }: Checkout, command: string, args: readonly string[]): Promise<Start> {
  const PATH = await toolsPath();
  return (env) => startProgram(command, args, { cwd: top, env: { ...env, PATH } });
}

async function verified(checkout: Checkout, start: Start, isRight: (output: string) => boolean): Promise<Measurement> {
  const run = await measureSuccess(checkout, start);
  const [output = ''] = run.outputs;
  if (!isRight(output)) throw new Error(`A run did not give the expected result:\n${output.slice(0, 2000)}`);
  return run;
}
