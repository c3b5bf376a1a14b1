// Builds the standalone provider and CLI. See docs/guides/installing.md for what comes out.
import { readdirSync } from 'node:fs';
import { cp, readFile, rm, writeFile } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { messageOf } from '../../src/support/errors.js';
import { withScratch } from '../../src/support/scratch.js';
import { version } from '../../src/support/version.js';
import { licenseFiles, providerName } from '../../src/terraform/provider-files.js';
import { embedRelease } from '../embed-release.js';
import { projectRoot } from '../files.js';
import { sign, writeChecksums, writeZip } from './archives.js';
import { bunLicense, compile } from './compile.js';
import { kustomizeFor } from './kustomize.js';
import { withLinuxRuntime } from './linux.js';
import { type Platform, platformNamed, platforms } from './platforms.js';

const registryManifest = { version: 1, metadata: { protocol_versions: ['6.0'] } };
const parts = ['provider', 'cli'];

await withScratch(release).catch((error: unknown) => {
  console.error(messageOf(error));
  process.exitCode = 1;
});

async function release(scratch: string): Promise<void> {
  const { values: flags } = parseArgs({
    options: { platform: { type: 'string', multiple: true }, key: { type: 'string' }, out: { type: 'string' } },
  });
  const chosen = new Set(flags.platform?.map(platformNamed) ?? platforms);
  if (!(await embedRelease())) throw new Error('A release must have Flux embedded.');
  const license = join(scratch, licenseFiles.fluxstrap);
  await writeFile(license, (await readFile(join(projectRoot, 'dist', licenseFiles.fluxstrap), 'utf8')) + bunLicense);
  // A bad key or a missing kustomize should not have to wait for the other platforms.
  if (flags.key) await sign(license, flags.key);
  for (const platform of chosen) await kustomizeFor(platform);

  for (const platform of chosen) await pack(platform, scratch, license);
  for (const part of parts) {
    const stem = join(scratch, part, `${part === 'cli' ? 'fluxstrap' : providerName}_${version}`);
    if (part !== 'cli') await writeFile(`${stem}_manifest.json`, `${JSON.stringify(registryManifest)}\n`);
    await writeChecksums(`${stem}_SHA256SUMS`);
    if (flags.key) await sign(`${stem}_SHA256SUMS`, flags.key);
  }

  const out = resolve(flags.out ?? join(projectRoot, 'release'));
  for (const part of parts) {
    await rm(join(out, part), { recursive: true, force: true });
    await cp(join(scratch, part), join(out, part), { recursive: true });
    for (const name of readdirSync(join(out, part))) console.log(join(out, part, name));
  }
}

async function pack(platform: Platform, scratch: string, license: string): Promise<void> {
  const { name, os, suffix } = platform;
  console.error(`Compiling for ${name}`);
  const executable = join(scratch, `fluxstrap${suffix}`);
  await compile(platform, executable);
  const kustomize = await kustomizeFor(platform);
  const { launcher = executable, files = {} } =
    os === 'linux' ? await withLinuxRuntime(platform, executable, scratch) : {};
  const companions = {
    ...files,
    ...Object.fromEntries(readdirSync(kustomize).map((file) => [file, join(kustomize, file)])),
    [licenseFiles.fluxstrap]: license,
  };
  const zip = (part: string, stem: string, entry: string): Promise<void> =>
    writeZip(join(scratch, part, `${stem}_${version}_${name}.zip`), { [`${entry}${suffix}`]: launcher, ...companions });
  await Promise.all([
    zip('provider', providerName, `${providerName}_v${version}`),
    zip('cli', 'fluxstrap', 'fluxstrap'),
  ]);
}
