import { createHash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { extract } from 'tar';
import { outputOf } from '../../test/lab/processes.js';
import { projectRoot } from '../files.js';
import { section } from '../licenses.js';
import { cached } from './cache.js';
import { bunVersion, hostPlatform, type Platform } from './platforms.js';

export const bunLicense: string = section(
  `Bun ${bunVersion} (MIT), the runtime`,
  'It links JavaScriptCore (LGPL-2.0) and other libraries. Their licences, and how to relink it:\n' +
    `https://github.com/oven-sh/bun/blob/bun-v${bunVersion}/LICENSE.md`,
);

/** Compiles the provider and the CLI into one executable. */
export async function compile(platform: Platform, executable: string): Promise<void> {
  const compiler = await bunFor(hostPlatform());
  const args = [
    ...['build', 'src/standalone.ts', '--compile', '--bytecode', '--minify', '--format=esm', '--splitting'],
    // Or else it would load .env and run the preloads of bunfig.toml from the user's Terraform module.
    ...['--no-compile-autoload-dotenv', '--no-compile-autoload-bunfig'],
    ...[
      `--target=bun-${platform.bun}`,
      `--compile-executable-path=${await bunFor(platform)}`,
      `--outfile=${executable}`,
    ],
  ];
  await outputOf(compiler, args, { cwd: projectRoot });
}

async function bunFor(platform: Platform): Promise<string> {
  const name = `@oven/bun-${platform.bun.replace('arm64', 'aarch64')}@${bunVersion}`;
  const folder = await cached(`bun-${bunVersion}-${platform.name}`, async (cwd, work) => {
    const file = join(work, (await outputOf('npm', ['pack', '--silent', name], { cwd: work })).trim());
    const sha512 = createHash('sha512')
      .update(await readFile(file))
      .digest('base64');
    if (sha512 !== platform.bunSha512) throw new Error(`${name} does not have the checksum that is pinned for it.`);
    await extract({ file, cwd, strip: 2 }, ['package/bin']);
  });
  return join(folder, `bun${platform.suffix}`);
}
