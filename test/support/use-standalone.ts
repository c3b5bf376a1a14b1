import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { projectRoot } from '../../scripts/files.js';
import { hostPlatform } from '../../scripts/release/platforms.js';
import { version } from '../../src/support/version.js';
import { outputOf } from '../lab/processes.js';

/** The global set-up of `npm run test:standalone`: the tests get the standalone build as their CLI and provider. */
export async function setup() {
  const out = await mkdtemp(join(tmpdir(), 'fluxstrap-standalone-'));
  const { name } = hostPlatform();
  const release = ['--import=tsx', 'scripts/release/main.ts', `--platform=${name}`, `--out=${out}`];
  await outputOf(process.execPath, release, { cwd: projectRoot });
  await outputOf('unzip', ['-q', join(out, 'cli', `fluxstrap_${version}_${name}.zip`), '-d', out]);
  process.env.FLUXSTRAP_LAB_STANDALONE = join(out, 'fluxstrap');
  return () => rm(out, { recursive: true });
}
