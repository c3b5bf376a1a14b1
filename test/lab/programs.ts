import { constants, existsSync } from 'node:fs';
import { access, mkdir, readlink, realpath, rm, symlink, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { unpackDebianPackage } from './debian-package.js';
import { outputOf } from './processes.js';

interface Source {
  /** The conda-forge package and its pinned version. */
  readonly conda: string;
  /** Its name in the package, where that is another. */
  readonly executable?: string;
  /** A copy on PATH is used only if these arguments print a version that fits. */
  readonly version?: { readonly args: readonly string[]; readonly fits: RegExp };
}

// Write-only attributes arrived in 1.11 of both Terraform and OpenTofu.
const withWriteOnlyAttributes = { args: ['version'], fits: /^\w+ v1\.(1[1-9]|[2-9]\d)\./m };

const sources = {
  etcd: { conda: 'etcd=3.4.16' },
  'kube-apiserver': { conda: 'kubernetes-server=1.34.3' },
  'kube-controller-manager': { conda: 'kubernetes-server=1.34.3' },
  kubectl: { conda: 'kubernetes-client=1.34.3' },
  kustomize: { conda: 'kustomize=5.8.1' },
  helm: { conda: 'kubernetes-helm=4.2.0', version: { args: ['version', '--short'], fits: /^v4\./ } },
  'helm-3': { conda: 'kubernetes-helm=3.19.0', executable: 'helm' },
  flux: { conda: 'flux=2.8.8', version: { args: ['--version'], fits: /\bv?2\.8\.8\s*$/ } },
  // The release that upgrades start from.
  'flux-2.8.3': { conda: 'flux=2.8.3', executable: 'flux' },
  // Its package brings a newer git, so keep it out of `pathWith`.
  gitea: { conda: 'gitea=1.25.5', version: { args: ['--version'], fits: /version 1\.25\..*sqlite/ } },
  terraform: { conda: 'terraform=1.15.5', version: withWriteOnlyAttributes },
  // Imports by identity arrived in 1.12, and the copy on PATH may be older.
  'terraform-1.15': { conda: 'terraform=1.15.5', executable: 'terraform' },
  actionlint: { conda: 'actionlint=1.7.12' },
  tofu: { conda: 'opentofu=1.11.5', version: withWriteOnlyAttributes },
  // It builds the static kustomize of the standalone zips.
  go: { conda: 'go-nocgo=1.26.3', version: { args: ['version'], fits: /\bgo1\.(2[4-9]|[3-9]\d)/ } },
  bwrap: { conda: 'bubblewrap=0.11.1' },
  patchelf: { conda: 'patchelf=0.17.2' },
  // Most systems have these. The tests find them on PATH.
  sshd: { conda: 'openssh=9.9p1' },
  gpg: { conda: 'gnupg=2.4.5' },
  unzip: { conda: 'unzip=6.0' },
} satisfies Record<string, Source>;

/** Some programs remember where they were installed, so a package cannot be moved into place once it is whole. */
const completeMark = '.complete';

export type ProgramName = keyof typeof sources;

export const programNames = Object.keys(sources) as readonly ProgramName[];

/** The absolute path of a program: a fitting one from PATH, else a pinned one, which is installed on first use. */
export async function program(name: ProgramName): Promise<string> {
  const source: Source = sources[name];
  const found = await findOnPath(name);
  if (found && (await fits(found, source))) return found;
  return join(await condaPackage(source.conda), 'bin', source.executable ?? name);
}

/** The folder of a conda-forge package, given as `name=version`, which is installed on first use. */
export async function condaPackage(spec: string): Promise<string> {
  const prefix = join(cacheFolder(), spec.replaceAll('=', '-'));
  if (!existsSync(join(prefix, completeMark))) await install(spec, prefix);
  return prefix;
}

/** From PATH, or else unpacked from the system's package. Installing that would start a server on every interface. */
export async function dockerRegistry(): Promise<string> {
  const name = 'docker-registry';
  const found = await findOnPath(name);
  if (found) return found;
  const prefix = join(cacheFolder(), name);
  await installOnce(prefix, () =>
    unpackDebianPackage(name, prefix).catch((cause) => {
      const remedy = `Put CNCF Distribution's registry on PATH as ${name}.`;
      throw new Error(`The lab needs ${name}, and could not fetch its package with apt-get. ${remedy}`, { cause });
    }),
  );
  return join(prefix, 'usr/bin', name);
}

/** The peer of `diff` in the benchmark. It comes through pip, into a Python of its own. */
export async function fluxLocal(): Promise<string> {
  const version = '8.4.0';
  const python = join(await condaPackage('python=3.13'), 'bin/python');
  const prefix = join(cacheFolder(), `flux-local-${version}`);
  await installOnce(prefix, async () => {
    console.error(`Installing flux-local ${version} with pip into ${prefix}`);
    await outputOf(python, ['-m', 'venv', prefix]);
    await outputOf(join(prefix, 'bin/pip'), ['install', '--quiet', `flux-local==${version}`]);
  });
  return join(prefix, 'bin/flux-local');
}

/** A value for PATH on which these programs come first, followed by this process's own PATH. */
export async function pathWith(names: readonly ProgramName[]): Promise<string> {
  const folders = (await Promise.all(names.map(program))).map(dirname);
  const installed = folders.filter((folder) => folder.startsWith(cacheFolder()));
  return [...new Set([...installed, ...pathFolders()])].join(delimiter);
}

function cacheFolder(): string {
  return resolve(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'fluxstrap-lab');
}

function pathFolders(): string[] {
  return (process.env.PATH ?? '').split(delimiter).filter(Boolean);
}

async function findOnPath(name: string): Promise<string | undefined> {
  for (const folder of [...pathFolders(), '/usr/sbin']) {
    const path = resolve(folder, name);
    if (await succeeds(access(path, constants.X_OK))) return path;
  }
  return undefined;
}

async function fits(path: string, { version }: Source): Promise<boolean> {
  // Google's kubectl is a dispatcher: it asks the cluster for its version first, and runs gcloud.
  if (/google-cloud-(sdk|cli)/.test(await realpath(path))) return false;
  if (!version) return true;
  const env = { ...process.env, CHECKPOINT_DISABLE: '1' };
  return version.fits.test(await outputOf(path, version.args, { env }).catch(() => ''));
}

async function install(spec: string, prefix: string): Promise<void> {
  const installer = (await Promise.all(['micromamba', 'mamba', 'conda'].map(findOnPath))).find(Boolean);
  if (!installer) throw new NoInstaller();
  await installOnce(prefix, async () => {
    console.error(`Installing ${spec} from conda-forge into ${prefix}`);
    const channel = ['--override-channels', '--channel', 'conda-forge'];
    await outputOf(installer, ['create', '--yes', '--quiet', '--prefix', prefix, ...channel, spec]);
  });
}

async function installOnce(prefix: string, fill: () => Promise<void>): Promise<void> {
  if (existsSync(join(prefix, completeMark))) return;
  await mkdir(cacheFolder(), { recursive: true });
  await withLock(join(cacheFolder(), 'install.lock'), async () => {
    if (existsSync(join(prefix, completeMark))) return;
    await rm(prefix, { recursive: true, force: true });
    await fill();
    await writeFile(join(prefix, completeMark), '');
  });
}

export class NoInstaller extends Error {
  constructor() {
    super(
      'Install micromamba (https://mamba.readthedocs.io), put it on PATH and run this again. It needs no root.\n' +
        'With it, the lab fetches Kubernetes, Terraform and whatever else it lacks. mamba or conda will also do.',
    );
  }
}

/** Installers share a package cache, so they take turns. The lock is a link that names the process holding it. */
async function withLock(lock: string, work: () => Promise<void>): Promise<void> {
  const deadline = Date.now() + 15 * 60_000;
  while (!(await succeeds(symlink(String(process.pid), lock)))) {
    if (Date.now() > deadline) throw new Error(`Could not take ${lock}. If no install is running, remove it.`);
    const holder = Number(await readlink(lock).catch(() => 0));
    if (holder && !isAlive(holder)) await rm(lock, { force: true });
    else await sleep(200);
  }
  try {
    await work();
  } finally {
    await rm(lock, { force: true });
  }
}

function isAlive(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

function succeeds(attempt: Promise<unknown>): Promise<boolean> {
  return attempt.then(
    () => true,
    () => false,
  );
}
