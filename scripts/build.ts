// Builds dist/. Programs may be running from it, so old chunks stay unless --clean is given or CI is set.
import './generate.js';
import { execFile } from 'node:child_process';
import { readdirSync, readFileSync, rmSync } from 'node:fs';
import { join, relative } from 'node:path';
import { parseArgs, promisify } from 'node:util';
import { withScratch } from '../src/support/scratch.js';
import { bundle } from './bundle.js';
import { embedRelease } from './embed-release.js';
import { projectRoot, replaceFile } from './files.js';

const { values: flags } = parseArgs({ options: { clean: { type: 'boolean' } } });
const dist = join(projectRoot, 'dist');

await embedRelease();
const [code, types] = await Promise.all([
  bundle({ cli: 'src/cli/main.ts', provider: 'src/terraform/main.ts', index: 'src/index.ts' }),
  declareTypes(),
]);
const files = new Map([...code, ...types]);
for (const [name, content] of files) replaceFile(join(dist, name), name === 'cli.js' ? asProgram(content) : content);
if (flags.clean || process.env.CI) {
  for (const name of filesUnder(dist)) if (!files.has(name)) rmSync(join(dist, name));
}

function declareTypes(): Promise<Map<string, string>> {
  return withScratch(async (out) => {
    const tsc = join(projectRoot, 'node_modules/typescript/bin/tsc');
    const project = join(projectRoot, 'scripts/tsconfig.types.json');
    await promisify(execFile)(process.execPath, [tsc, '--project', project, '--outDir', join(out, 'types')]);
    return new Map(filesUnder(out).map((name) => [name, readFileSync(join(out, name), 'utf8')]));
  });
}

function asProgram(content: string): string {
  return content.startsWith('#!') ? content : `#!/usr/bin/env node\n${content}`;
}

function filesUnder(folder: string): string[] {
  return readdirSync(folder, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => relative(folder, join(entry.parentPath, entry.name)));
}
