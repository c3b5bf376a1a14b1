import { existsSync, readdirSync } from 'node:fs';
import { copyFile, readFile, writeFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import { messageOf } from '../../src/support/errors.js';
import { licenseFiles } from '../../src/terraform/provider-files.js';
import { outputOf } from '../../test/lab/processes.js';
import { licensesIn, section } from '../licenses.js';
import { cached } from './cache.js';
import type { Platform } from './platforms.js';

interface Found {
  readonly executable: string;
  /** By the name of what each covers. */
  readonly licenseFolders: ReadonlyMap<string, string>;
}

const version = '5.8.1';
const goModule = 'sigs.k8s.io/kustomize/kustomize/v5';

/** A folder with kustomize and its licences. */
export function kustomizeFor(platform: Platform): Promise<string> {
  // conda-forge's build asks for glibc's loader, which Alpine lacks.
  const sources = { ...(!platform.isMusl && { 'conda-forge': fromCondaForge }), Go: fromSource };
  return cached(`kustomize-${version}-${platform.name}`, async (folder, work) => {
    const failures: string[] = [];
    for (const [source, get] of Object.entries(sources)) {
      console.error(`Getting kustomize for ${platform.name} with ${source}`);
      try {
        const { executable, licenseFolders } = await get(platform, work);
        const licenses = [...licenseFolders].map(([name, path]) => section(name, licensesIn(path).join('\n')));
        await copyFile(executable, join(folder, `kustomize${platform.suffix}`));
        return await writeFile(join(folder, licenseFiles.kustomize), licenses.join(''));
      } catch (error) {
        failures.push(`With ${source}: ${messageOf(error).trim()}`);
      }
    }
    const remedy = `Put ${platform.isMusl ? 'Go' : 'micromamba or Go'} on PATH, or leave the platform out with --platform.`;
    throw new Error([`kustomize ${version} cannot be had for ${platform.name}.`, ...failures, remedy].join('\n'));
  });
}

async function fromCondaForge({ conda, suffix }: Platform, work: string): Promise<Found> {
  const prefix = join(work, 'conda');
  const options = ['--yes', '--quiet', '--no-deps', '--override-channels', '--channel=conda-forge'];
  await outputOf('micromamba', [
    'create',
    ...options,
    `--platform=${conda}`,
    `--prefix=${prefix}`,
    `kustomize=${version}`,
  ]);
  const [record = ''] = readdirSync(join(prefix, 'conda-meta')).filter((name) => name.startsWith('kustomize-'));
  const meta = JSON.parse(await readFile(join(prefix, 'conda-meta', record), 'utf8')) as Record<string, string>;
  const root = join(meta.extracted_package_dir ?? '', 'info/licenses');
  const files = readdirSync(root, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const folders = [...new Set(files.map(({ parentPath }) => parentPath))].sort();
  const nameOf = (path: string): string => relative(root, path).replace(/.*license-files\//, '') || 'kustomize';
  return {
    executable: firstThatExists(['bin', 'Library/bin'].map((bin) => join(prefix, bin, `kustomize${suffix}`))),
    licenseFolders: new Map(folders.map((path) => [nameOf(path), path])),
  };
}

/** Go checks every module against its checksum database. */
async function fromSource({ os, arch, suffix }: Platform, work: string): Promise<Found> {
  const [modules = '', goRoot = ''] = (await outputOf('go', ['env', 'GOMODCACHE', 'GOROOT'])).split('\n');
  const env = {
    ...process.env,
    GOOS: os,
    GOARCH: arch,
    CGO_ENABLED: '0',
    GOPATH: work,
    GOBIN: '',
    GOMODCACHE: modules,
  };
  await outputOf('go', ['install', '-trimpath', '-ldflags=-s -w', `${goModule}@v${version}`], { cwd: work, env });
  const executable = firstThatExists([`${os}_${arch}`, ''].map((bin) => join(work, 'bin', bin, `kustomize${suffix}`)));
  const linked = [...(await outputOf('go', ['version', '-m', executable])).matchAll(/^\t(?:mod|dep)\t(\S+)\t(\S+)/gm)];
  const escaped = (path: string): string => path.replace(/[A-Z]/g, (letter) => `!${letter.toLowerCase()}`);
  const folders = linked.map(([, path = '', release]) => [path, join(modules, `${escaped(path)}@${release}`)] as const);
  return { executable, licenseFolders: new Map([...folders, ['Go', goRoot]]) };
}

function firstThatExists(paths: readonly string[]): string {
  const found = paths.find(existsSync);
  if (found) return found;
  throw new Error(`There is no executable in ${paths.map(dirname).join(' or ')}.`);
}
