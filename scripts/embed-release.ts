import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, readdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { releaseFromComponents } from '../src/manifests/recover.js';
import { coreComponents, defaultFluxVersion, extraComponents } from '../src/spec/flux.js';
import { program } from '../test/lab/programs.js';

const folder = new URL('../src/manifests/', import.meta.url);
const target = new URL('embedded-release.generated.js', folder);

/** Writes the default Flux release as a module, from a flux CLI of that version, unless it is current. */
export async function embedRelease(): Promise<void> {
  const components = [...coreComponents, ...extraComponents].join(',');
  const stamp = `// Flux ${defaultFluxVersion} manifests, by the Flux authors (Apache-2.0). Inputs: ${digest(components)}\n`;
  if (existsSync(target) && readFileSync(target, 'utf8').startsWith(stamp)) return;

  const flux = await program('flux');
  const args = ['install', '--export', '--namespace=flux-system', `--components=${components}`];
  const { version, files } = releaseFromComponents(execFileSync(flux, args, { encoding: 'utf8', maxBuffer: 2 ** 26 }));
  if (version !== defaultFluxVersion)
    throw new Error(`${flux} is Flux ${version}; the build needs ${defaultFluxVersion}.`);

  const module = `export const release = { version: ${JSON.stringify(version)}, files: new Map(${JSON.stringify([...files])}) };\n`;
  // Tests in other processes may be importing the module, and must never see half of it.
  const draft = new URL(`${process.pid}.generated.tmp`, folder);
  writeFileSync(draft, stamp + module);
  renameSync(draft, target);
}

/** The module also depends on the code that recovers it. */
function digest(components: string): string {
  const hash = createHash('sha256').update(components);
  const sources = readdirSync(folder).filter((name) => name.endsWith('.ts'));
  for (const name of sources.sort()) hash.update(readFileSync(new URL(name, folder)));
  return hash.digest('hex').slice(0, 16);
}
