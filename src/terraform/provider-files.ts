import { existsSync } from 'node:fs';
import { copyFile, readFile, writeFile } from 'node:fs/promises';
import { dirname, extname, join } from 'node:path';
import { FluxstrapError, messageOf } from '../support/errors.js';
import { version } from '../support/version.js';

/** Writes the provider's package into an empty folder. */
export type WriteProvider = (folder: string) => Promise<void>;

export const providerName = 'terraform-provider-flux';
export const licenseFiles = { fluxstrap: 'LICENSE.fluxstrap', kustomize: 'LICENSE.kustomize' } as const;

const chunkImport = /"\.\/(chunk-[A-Z0-9]+\.js)"/g;

// Every platform gets the same files, so that one checksum in a lock file suits a whole team.
// Terraform runs the first name; on Windows, starting a name without an extension finds the .cmd beside it.
const launchers: Readonly<Record<string, string>> = {
  [providerName]: "#!/usr/bin/env node\nimport './provider.js';\n",
  [`${providerName}.cmd`]: '@node "%~dp0provider.js" %*\r\n',
  'package.json': '{ "type": "module" }\n',
};

/** The form that runs on Node. It follows the imports, because `distDir` also holds the CLI, and maybe old chunks. */
export async function nodeProvider(distDir: string): Promise<WriteProvider> {
  const files = new Map(Object.entries(launchers));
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

/** The compiled executable is the provider too. With what came beside it, it has the checksum of the provider's zip. */
export function standaloneProvider(executable: string): WriteProvider {
  const suffix = extname(executable) === '.exe' ? '.exe' : '';
  const beside = (name: string): string => join(dirname(executable), name);
  const companions = [`kustomize${suffix}`, ...Object.values(licenseFiles)].filter((name) => existsSync(beside(name)));
  return async (folder) => {
    await copyFile(executable, join(folder, `${providerName}_v${version}${suffix}`));
    for (const name of companions) await copyFile(beside(name), join(folder, name));
  };
}
