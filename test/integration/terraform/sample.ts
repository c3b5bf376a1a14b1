import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { bundle } from '../../../scripts/bundle.js';
import { replaceFile } from '../../../scripts/files.js';

export const requirements = (more = '') => `terraform {
  required_providers {
    flux = { source = "fluxstrap/flux" }
    ${more}
  }
}
`;

/** Builds the sample provider the way the real one is built. */
export async function buildSample(distDir: string) {
  const files = await bundle({ provider: 'test/integration/terraform/sample-main.ts' });
  for (const [name, content] of files) replaceFile(join(distDir, name), content);
}

export function readJournal(path: string) {
  const lines = readFileSync(path, { encoding: 'utf8', flag: 'a+' }).split('\n');
  return lines.slice(0, -1).map((line) => JSON.parse(line));
}
