import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fetchRelease } from '../src/manifests/fetch-release.js';
import { releaseFromComponents } from '../src/manifests/recover.js';
import type { Release } from '../src/manifests/release.js';
import { openSite } from '../src/manifests/release-site.js';
import type { ReleaseSource } from '../src/manifests/releases.js';
import { coreComponents, defaultFluxVersion, extraComponents } from '../src/spec/flux.js';
import { messageOf } from '../src/support/errors.js';
import { runOperation } from '../src/support/operation.js';
import { program } from '../test/lab/programs.js';
import { projectRoot, readIfPresent, replaceFile } from './files.js';

const folder = join(projectRoot, 'src/manifests');
const components = [...coreComponents, ...extraComponents].join(',');

/** Writes the default Flux release as a module, unless it is current: from a flux CLI of that version, else by download. */
export async function embedRelease(
  source: ReleaseSource = {},
  target = join(folder, 'embedded-release.generated.js'),
): Promise<void> {
  const stamp = `// Flux ${defaultFluxVersion} manifests, by the Flux authors (Apache-2.0). Inputs: ${digest()}\n`;
  if (readIfPresent(target)?.startsWith(stamp)) return;

  const { version, files } = await program('flux').then(releaseFromCli, (error) => downloadInstead(error, source));
  if (version !== defaultFluxVersion) {
    throw new Error(`The flux CLI is Flux ${version}; the build needs ${defaultFluxVersion}.`);
  }
  const module = `export const release = { version: ${JSON.stringify(version)}, files: new Map(${JSON.stringify([...files])}) };\n`;
  replaceFile(target, stamp + module);
}

/** The release that a flux CLI carries, with every component. */
export function releaseFromCli(flux: string): Release {
  const args = ['install', '--export', '--namespace=flux-system', `--components=${components}`];
  return releaseFromComponents(execFileSync(flux, args, { encoding: 'utf8', maxBuffer: 2 ** 26 }));
}

async function downloadInstead(whyNoCli: unknown, { mirror, cacheDir }: ReleaseSource): Promise<Release> {
  try {
    return await runOperation({ timeout: 120_000 }, (operation) =>
      fetchRelease(defaultFluxVersion, openSite(mirror), cacheDir, operation),
    );
  } catch (error) {
    const summary = `The build needs Flux ${defaultFluxVersion}, from a flux CLI of that version or by download.`;
    throw new Error(`${summary}\n${messageOf(whyNoCli)}`, { cause: error });
  }
}

/** The module also depends on the code that recovers it. */
function digest(): string {
  const hash = createHash('sha256').update(components);
  const sources = readdirSync(folder).filter((name) => name.endsWith('.ts'));
  for (const name of sources.sort()) hash.update(readFileSync(join(folder, name)));
  return hash.digest('hex').slice(0, 16);
}
