import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { problem, problemsAmong, refuseProblems } from '../spec/problems.js';
import { FluxstrapError, messageOf, systemCodeOf } from '../support/errors.js';
import { version as ownVersion } from '../support/version.js';
import type { WriteProvider } from './provider-files.js';

export interface MirrorOptions {
  /** The root of the filesystem mirror. By default, a folder that Terraform and OpenTofu both search. */
  readonly dir?: string | undefined;
  /** As in `required_providers`. */
  readonly source?: string | undefined;
  readonly providerVersion?: string | undefined;
}

const ownSource = 'fluxstrap/flux';
/** fluxcd/flux will not publish 1.99.0, and the usual version constraints on that provider allow it. */
const defaultVersions: Readonly<Record<string, string>> = { [ownSource]: ownVersion, 'fluxcd/flux': '1.99.0' };
const registries = ['registry.terraform.io', 'registry.opentofu.org'];
const goNames: Readonly<Record<string, string>> = { win32: 'windows', sunos: 'solaris', x64: 'amd64', ia32: '386' };

/** Lays the provider out as an unpacked filesystem mirror, for Terraform and OpenTofu. Returns the folders written. */
export async function installProvider(write: WriteProvider, options: MirrorOptions = {}): Promise<string[]> {
  const { dir, source = ownSource } = options;
  const isKnown = Object.hasOwn(defaultVersions, source);
  const version = options.providerVersion?.replace(/^v/, '') ?? defaultVersions[isKnown ? source : ownSource] ?? '';
  const findings = [
    dir?.trim() === '' && problem('dir', 'is empty text', 'Name a folder, or leave it out.'),
    !isKnown && problem('source', `is ${JSON.stringify(source)}`, `Use ${Object.keys(defaultVersions).join(' or ')}.`),
    !/^\d+\.\d+\.\d+(-[\w.-]+)?$/.test(version) &&
      problem('providerVersion', 'is not a version', 'Write it like 1.8.5.'),
  ];
  refuseProblems(problemsAmong(findings));
  // In the user's own mirror, another provider's address would be taken over for all their configurations.
  const mirror = resolve(dir ?? (source === ownSource ? defaultMirror() : 'terraform.d/plugins'));
  const platform = [process.platform, process.arch].map((name) => goNames[name] ?? name).join('_');
  const folders = registries.map((registry) => join(mirror, registry, source, version, platform));
  try {
    for (const folder of folders) await replaceFolder(folder, write);
  } catch (cause) {
    const explanation = {
      summary: `The provider could not be installed into ${mirror}`,
      detail: messageOf(cause),
      remedy: 'Give `dir` a folder that you can write to.',
      field: 'dir',
    };
    throw new FluxstrapError('invalid-input', explanation, { cause });
  }
  return folders;
}

function defaultMirror(): string {
  const { APPDATA, XDG_CONFIG_HOME, XDG_DATA_HOME } = process.env;
  const home = homedir();
  if (process.platform === 'win32') return join(APPDATA || join(home, 'AppData/Roaming'), 'terraform.d/plugins');
  const usual = join(home, '.terraform.d');
  if (!XDG_CONFIG_HOME || existsSync(usual)) return join(usual, 'plugins');
  // Once the usual folder exists, OpenTofu stops reading the settings and logins under XDG_CONFIG_HOME.
  return process.platform === 'darwin'
    ? join(home, 'Library/Application Support/io.terraform/plugins')
    : join(XDG_DATA_HOME || join(home, '.local/share'), 'terraform/plugins');
}

/** Writes beside the folder and then swaps, so that a failed write leaves the earlier install whole. */
async function replaceFolder(folder: string, write: WriteProvider): Promise<void> {
  await mkdir(dirname(folder), { recursive: true });
  const staging = await mkdtemp(join(dirname(folder), '.install-'));
  try {
    const fresh = join(staging, 'new');
    await mkdir(fresh);
    await write(fresh);
    await rename(folder, join(staging, 'old')).catch((error: unknown) => {
      if (systemCodeOf(error) !== 'ENOENT') throw error;
    });
    await rename(fresh, folder);
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
