import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join, resolve } from 'node:path';
import { FluxstrapError, messageOf, systemCodeOf } from '../support/errors.js';
import { version } from '../support/version.js';

export interface InstallOptions {
  /** The root of the filesystem mirror. By default, a folder that both programs search without being told. */
  readonly dir?: string | undefined;
  /** The folder that holds the built `provider.js` and its chunks. */
  readonly distDir: string;
}

const registries = ['registry.terraform.io', 'registry.opentofu.org'];
const goNames: Readonly<Record<string, string>> = { win32: 'windows', sunos: 'solaris', x64: 'amd64', ia32: '386' };
const chunkImport = /"\.\/(chunk-[A-Z0-9]+\.js)"/g;

// Every platform gets the same files, so that one checksum in a lock file suits a whole team.
// Terraform runs the first name; on Windows, starting a name without an extension finds the .cmd beside it.
const launchers: Readonly<Record<string, string>> = {
  'terraform-provider-flux': "#!/usr/bin/env node\nimport './provider.js';\n",
  'terraform-provider-flux.cmd': '@node "%~dp0provider.js" %*\r\n',
  'package.json': '{ "type": "module" }\n',
};

/** Lays the provider out as an unpacked filesystem mirror, for Terraform and OpenTofu. Gives the folders written. */
export async function installProvider({ dir, distDir }: InstallOptions): Promise<string[]> {
  if (dir?.trim() === '') {
    throw new FluxstrapError('invalid-input', {
      summary: 'The folder to install the provider into is empty text',
      remedy: 'Name a folder, or leave `dir` out.',
      field: 'dir',
    });
  }
  const files = new Map([...Object.entries(launchers), ...(await readBundle(distDir))]);
  const mirror = resolve(dir ?? defaultMirror());
  const platform = [process.platform, process.arch].map((name) => goNames[name] ?? name).join('_');
  const folders = registries.map((registry) => join(mirror, registry, 'fluxstrap', 'flux', version, platform));
  try {
    for (const folder of folders) await replaceFolder(folder, files);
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

/** Follows the imports, because the folder also holds the CLI, and maybe the chunks of earlier builds. */
async function readBundle(distDir: string): Promise<Map<string, string>> {
  const files = new Map<string, string>();
  const names = new Set(['provider.js']);
  for (const name of names) {
    const content = await readFile(join(distDir, name), 'utf8').catch((cause: unknown) => {
      const explanation = {
        summary: 'This copy of fluxstrap lacks a part of the provider',
        detail: messageOf(cause),
        remedy: 'Install fluxstrap again, or in a checkout run "npm run build".',
      };
      throw new FluxstrapError('missing-program', explanation, { cause });
    });
    files.set(name, content);
    for (const [, chunk] of content.matchAll(chunkImport)) if (chunk) names.add(chunk);
  }
  return files;
}

/** Writes beside the folder and then swaps, so that a failed write leaves the earlier install whole. */
async function replaceFolder(folder: string, files: ReadonlyMap<string, string>): Promise<void> {
  await mkdir(dirname(folder), { recursive: true });
  const staging = await mkdtemp(join(dirname(folder), '.install-'));
  try {
    const fresh = join(staging, 'new');
    await mkdir(fresh);
    for (const [name, content] of files) {
      await writeFile(join(fresh, name), content, { mode: content.startsWith('#!') ? 0o755 : 0o644 });
    }
    await rename(folder, join(staging, 'old')).catch((error: unknown) => {
      if (systemCodeOf(error) !== 'ENOENT') throw error;
    });
    await rename(fresh, folder);
  } finally {
    await rm(staging, { recursive: true, force: true });
  }
}
