import { existsSync } from 'node:fs';
import { copyFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { messageOf } from '../../src/support/errors.js';
import { licenseFiles } from '../../src/terraform/provider-files.js';
import { outputOf } from '../../test/lab/processes.js';
import { program } from '../../test/lab/programs.js';
import { licensesIn, section } from '../licenses.js';
import { cached } from './cache.js';
import type { Platform } from './platforms.js';

const version = '5.8.1';
const goModule = 'sigs.k8s.io/kustomize/kustomize/v5';

/** A folder with a static kustomize and its licences. */
export function kustomizeFor(platform: Platform): Promise<string> {
  return cached(`kustomize-${version}-static-${platform.name}`, (folder, work) => {
    console.error(`Building kustomize for ${platform.name}`);
    return build(platform, folder, work).catch((error: unknown) => {
      throw new Error(`kustomize ${version} cannot be had for ${platform.name}.\n${messageOf(error).trim()}`);
    });
  });
}

/** Go checks every module against its checksum database. */
async function build({ os, arch, suffix }: Platform, folder: string, work: string): Promise<void> {
  const go = await program('go');
  const [GOMODCACHE = '', goRoot = ''] = (await outputOf(go, ['env', 'GOMODCACHE', 'GOROOT'])).split('\n');
  const target = { GOOS: os, GOARCH: arch, CGO_ENABLED: '0', GOPATH: work, GOBIN: '', GOMODCACHE };
  const env = { ...process.env, ...target, GOMAXPROCS: undefined };
  await outputOf(go, ['install', '-trimpath', '-ldflags=-s -w', `${goModule}@v${version}`], { cwd: work, env });
  // Go puts a build for another platform in a folder of its own.
  const crossBuilt = join(work, 'bin', `${os}_${arch}`);
  const executable = join(existsSync(crossBuilt) ? crossBuilt : join(work, 'bin'), `kustomize${suffix}`);
  await copyFile(executable, join(folder, `kustomize${suffix}`));

  const linked = [...(await outputOf(go, ['version', '-m', executable])).matchAll(/^\t(?:mod|dep)\t(\S+)\t(\S+)/gm)];
  const escaped = (path: string): string => path.replace(/[A-Z]/g, (letter) => `!${letter.toLowerCase()}`);
  const modules = linked.map(([, name = '', release]) => ({
    name,
    path: join(GOMODCACHE, `${escaped(name)}@${release}`),
  }));
  const licenses = [...modules, { name: 'Go', path: goRoot }].map(({ name, path }) =>
    section(name, licensesIn(path).join('\n')),
  );
  await writeFile(join(folder, licenseFiles.kustomize), licenses.join(''));
}
