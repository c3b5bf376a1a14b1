// Generates the TypeScript for the plugin protocol, unless it is current.
import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { withScratch } from '../src/support/scratch.js';
import { projectRoot, readIfPresent, replaceFile } from './files.js';

const folder = join(projectRoot, 'src/terraform/plugin');
const output = join(folder, 'protocol.generated.ts');
const buf = join(projectRoot, 'node_modules/@bufbuild/buf');
const generator = join(projectRoot, 'node_modules/@bufbuild/protoc-gen-es');

const inputs = [join(folder, 'protocol.proto'), join(generator, 'package.json'), fileURLToPath(import.meta.url)];
const digest = createHash('sha256');
for (const input of inputs) digest.update(readFileSync(input));
const stamp = `// Inputs: ${digest.digest('hex')}\n`;

if (!readIfPresent(output)?.startsWith(stamp)) {
  await withScratch(async (out) => {
    const plugin = { local: [process.execPath, join(generator, 'bin/protoc-gen-es')], out, opt: 'target=ts' };
    const template = JSON.stringify({ version: 'v2', plugins: [plugin] });
    execFileSync(process.execPath, [join(buf, 'bin/buf'), 'generate', '--template', template], {
      cwd: folder,
      stdio: 'inherit',
    });
    replaceFile(output, stamp + readFileSync(join(out, 'protocol_pb.ts'), 'utf8'));
  });
}
