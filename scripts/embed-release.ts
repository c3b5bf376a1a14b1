import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { renderComponents } from '../src/manifests/components.js';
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
const components = [...coreComponents, ...extraComponents];
const cliDefaults = {
  namespace: 'flux-system',
  registry: 'ghcr.io/fluxcd',
  watchAllNamespaces: true,
  networkPolicy: true,
  logLevel: 'info',
  clusterDomain: 'cluster.local',
  tolerationKeys: [],
};

/**
 * Writes the default Flux release as a module, unless it is current: from a flux CLI of that version, else by
 * download. False if there is neither, which leaves the product to download it.
 */
export async function embedRelease(
  source: ReleaseSource = {},
  target = join(folder, 'embedded-release.generated.js'),
): Promise<boolean> {
  const stamp = `// Flux ${defaultFluxVersion} manifests, by the Flux authors (Apache-2.0). Inputs: ${digest()}\n`;
  if (readIfPresent(target)?.startsWith(stamp)) return true;

  const release = await program('flux').then(releaseFromCli, () => download(source));
  if (!release) {
    replaceFile(target, 'export const release = undefined;\n');
    return false;
  }
  const { version, files } = release;
  if (version !== defaultFluxVersion) {
    throw new Error(`The flux CLI is Flux ${version}; the build needs ${defaultFluxVersion}.`);
  }
  const module = `export const release = { version: ${JSON.stringify(version)}, files: new Map(${JSON.stringify([...files])}) };\n`;
  replaceFile(target, stamp + module);
  return true;
}

/** The release that a flux CLI carries, with every component. */
export function releaseFromCli(flux: string): Release {
  const args = ['install', '--export', '--namespace=flux-system', `--components=${components.join()}`];
  return releaseFromComponents(execFileSync(flux, args, { encoding: 'utf8', maxBuffer: 2 ** 26 }));
}

async function download({ mirror, cacheDir }: ReleaseSource): Promise<Release | undefined> {
  try {
    const release = await runOperation({ timeout: 30_000 }, (operation) =>
      fetchRelease(defaultFluxVersion, openSite(mirror), cacheDir, operation),
    );
    // By way of what the CLI prints, so that every build has the same bytes.
    return releaseFromComponents(renderComponents(release, { ...cliDefaults, components }));
  } catch (error) {
    console.warn(
      `This build embeds no Flux release, so fluxstrap will download ${defaultFluxVersion} when it runs.\n` +
        `To embed it, put a flux CLI of that version on PATH and build again. The download failed:\n${messageOf(error)}`,
    );
    return undefined;
  }
}

/** The module also depends on the code that recovers it. */
function digest(): string {
  const hash = createHash('sha256').update(components.join());
  const sources = readdirSync(folder).filter((name) => name.endsWith('.ts'));
  for (const name of sources.sort()) hash.update(readFileSync(join(folder, name)));
  return hash.digest('hex').slice(0, 16);
}
