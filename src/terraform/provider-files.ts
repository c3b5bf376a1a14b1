import { existsSync } from 'node:fs';
import { copyFile, cp, readFile, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { FluxstrapError, messageOf } from '../support/errors.js';
import { executablePath, runtimeFolder } from '../support/executable.js';
import { version } from '../support/version.js';

/** Writes the provider's package into an empty folder. */
export type WriteProvider = (folder: string) => Promise<void>;

export const providerName = 'terraform-provider-flux';
export const licenseFiles = {
  fluxstrap: 'LICENSE.fluxstrap',
  kustomize: 'LICENSE.kustomize',
  glibc: 'LICENSE.glibc',
} as const;

const chunkImport = /"\.\/(chunk-[A-Z0-9]+\.js)"/g;

/**
 * Terraform starts a provider by a path with forward slashes, which cmd.exe takes for options unless the path is quoted.
 * Go quotes a path that holds a space, hence the name on Windows (golang/go#17149).
 */
function launcherFor(system: NodeJS.Platform): [name: string, content: string] {
  return system === 'win32'
    ? [`${providerName}_on node.cmd`, '@node "%~dp0provider.js" %*\r\n']
    : [providerName, "#!/usr/bin/env node\nimport './provider.js';\n"];
}

/** The provider for Node. Only imported chunks are copied: `distDir` also holds the CLI, and maybe old chunks. */
export async function nodeProvider(
  distDir: string,
  system: NodeJS.Platform = process.platform,
): Promise<WriteProvider> {
  const files = new Map([launcherFor(system), ['package.json', '{ "type": "module" }\n']]);
  const names = new Set(['provider.js', licenseFiles.fluxstrap]);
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
  return async (folder) => {
    for (const [name, content] of files) {
      await writeFile(join(folder, name), content, { mode: content.startsWith('#!') ? 0o755 : 0o644 });
    }
  };
}

/** The compiled executable is the provider too. With its companion files, it has the checksum of the provider's zip. */
export function standaloneProvider(): WriteProvider {
  const suffix = process.platform === 'win32' ? '.exe' : '';
  const beside = (name: string): string => join(dirname(executablePath()), name);
  const companions = [`kustomize${suffix}`, runtimeFolder, ...Object.values(licenseFiles)].filter((name) =>
    existsSync(beside(name)),
  );
  return async (folder) => {
    await copyFile(executablePath(), join(folder, `${providerName}_v${version}${suffix}`));
    for (const name of companions) await cp(beside(name), join(folder, name), { recursive: true, dereference: true });
  };
}
