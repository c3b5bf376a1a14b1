// Writes the reference pages and the fleet file's schema from the declarations of the options.
import { join } from 'node:path';
import { projectRoot, replaceFile } from '../files.js';
import { cliPage } from './cli.js';
import { fleetSchema } from './fleet-schema.js';
import { providerPages } from './provider.js';

const files = {
  ...providerPages(),
  'docs/guides/cli.md': cliPage(),
  'schemas/fleet.schema.json': JSON.stringify(fleetSchema()),
};
for (const [path, content] of Object.entries(files)) replaceFile(join(projectRoot, path), content);
