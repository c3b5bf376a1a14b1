// Writes schemas/fleet.schema.json from the declarations of the options.
import { join } from 'node:path';
import { projectRoot, replaceFile } from './files.js';
import { fleetSchema } from './fleet-schema.js';

replaceFile(join(projectRoot, 'schemas/fleet.schema.json'), JSON.stringify(fleetSchema()));
