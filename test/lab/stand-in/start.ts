import { existsSync } from 'node:fs';
import { rm, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { Credentials } from '../credentials.js';
import type { Connection } from '../kube-api.js';
import { startDaemon } from '../processes.js';
import { program } from '../programs.js';
import { controllerNames } from './pods.js';

export interface StandInSettings {
  readonly connection: Connection;
  readonly kubeconfig: string;
  /** The cluster's folder, for logs and scratch files. */
  readonly dir: string;
  /** Checked-out commits by digest, shared by the lab's clusters. */
  readonly artifacts: string;
  readonly kustomize: string;
  readonly helm: string;
  readonly flux: string;
  /** A folder of real controllers to run in place of the imitations. */
  readonly realControllers: string | undefined;
  /** Created once the stand-in is watching. */
  readonly readyFile: string;
}

let bundled: Promise<string> | undefined;

/** Starts the stand-in for one cluster, in a process of its own. Returns the function that stops it. */
export async function startStandIn(dir: string, credentials: Credentials): Promise<() => Promise<void>> {
  const settings: StandInSettings = {
    connection: credentials.connection('stand-in'),
    kubeconfig: credentials.kubeconfig('stand-in'),
    dir,
    artifacts: join(dirname(dir), 'artifacts'),
    kustomize: await program('kustomize'),
    helm: await program('helm'),
    flux: await program('flux'),
    realControllers: realControllersFolder(),
    readyFile: join(dir, 'stand-in.ready'),
  };
  const settingsFile = join(dir, 'stand-in.json');
  await writeFile(settingsFile, JSON.stringify(settings));
  await rm(settings.readyFile, { force: true });

  const script = join(dir, 'stand-in.cjs');
  bundled ??= bundle();
  await writeFile(script, await bundled);
  const daemon = startDaemon(process.execPath, ['--no-opt', script, settingsFile], {
    env: { PATH: process.env.PATH, HOME: dir },
    log: join(dir, 'stand-in.log'),
  });
  await daemon.until(async () => existsSync(settings.readyFile));
  return daemon.stop;
}

function realControllersFolder(): string | undefined {
  const folder = process.env.FLUXSTRAP_LAB_CONTROLLERS;
  if (!folder) return undefined;
  const missing = controllerNames.filter((name) => !existsSync(join(folder, name)));
  if (missing.length > 0)
    throw new Error(`FLUXSTRAP_LAB_CONTROLLERS is ${folder}, which has no ${missing.join(' or ')}.`);
  return resolve(folder);
}

/** A bundle starts several times faster than TypeScript under a loader. */
async function bundle(): Promise<string> {
  const { build } = await import('esbuild');
  const entry = fileURLToPath(new URL('main.ts', import.meta.url));
  const { outputFiles } = await build({ entryPoints: [entry], write: false, bundle: true, platform: 'node' });
  return outputFiles[0]?.text ?? '';
}
