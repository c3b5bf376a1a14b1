import { resolveStatus, statusFields } from '../../spec/diagnosis.js';
import type { Command, Flags, Invocation } from '../command.js';
import { flagFor } from '../command.js';
import { clusterFlags, clusterOptionsFrom, controlsFrom } from '../flags/cluster.js';
import { statusDocument, statusText } from '../output/status.js';

const timeout = '1m';
const exitCodes = { healthy: 0, unhealthy: 2, absent: 3 };

const flags: Flags = {
  json: { type: 'bool', doc: 'Print one JSON document in place of the text.' },
  'wait-for': flagFor(statusFields, 'waitFor'),
  ...clusterFlags,
  timeout: { type: 'string', default: timeout, doc: 'The deadline for the whole run.' },
};

export const status: Command = {
  name: 'status',
  summary: "Show Flux's version and health, and the tree of what it syncs.",
  flags,
  failureDocument: statusDocument,
  async run(invocation: Invocation): Promise<number> {
    const { terminal, flags: given } = invocation;
    const controls = controlsFrom({ ...invocation, flags: { timeout, ...given } });
    const spec = resolveStatus(await clusterOptionsFrom(flags, given));
    const { withEngine } = await import('../../install/engine.js');
    const found = await withEngine((engine) => engine.clusterStatus(spec, controls));
    if (given.json) terminal.printJson(statusDocument({ warnings: terminal.warnings }, found));
    else terminal.print(statusText(found, terminal));
    return exitCodes[found.health];
  },
};
