import type { Approved } from '../../install/engine.js';
import { checkedFields } from '../../spec/read-fields.js';
import { approveFields } from '../../spec/spec.js';
import { counted } from '../../support/wording.js';
import type { Command, Flags, Invocation } from '../command.js';
import { flagFor } from '../command.js';
import { clusterFlags, clusterOptionsFrom, controlsFrom } from '../flags/cluster.js';
import { commandDocument, jsonFlag } from '../output/json.js';
import { confirm, silentFlag } from '../prompts.js';

const flags: Flags = {
  'dry-run': flagFor(approveFields, 'dryRun'),
  silent: silentFlag,
  json: jsonFlag,
  ...clusterFlags,
};

export const approve: Command = {
  name: 'approve',
  summary: 'Let through what the deletion guard holds. PATTERN is Kind/namespace/name, or several with commas between.',
  operand: 'PATTERN',
  flags,
  optionNames: { objects: 'PATTERN' },
  failureDocument: (run) => commandDocument('approve', run, { dry_run: run.isOn('dry-run'), held: [], deletions: [] }),
  async run(invocation: Invocation): Promise<void> {
    const { terminal, flags: given, operand = '' } = invocation;
    const controls = controlsFrom(invocation);
    const spec = checkedFields(approveFields, {
      ...(await clusterOptionsFrom(flags, given)),
      objects: operand.split(','),
    });
    const { withEngine } = await import('../../install/engine.js');
    const result = await withEngine(async (engine) => {
      const planned = await engine.approve({ ...spec, dryRun: true }, controls);
      if (!given.json) terminal.print(approvalText(planned));
      if (spec.dryRun) return planned;
      const question = `Approve this, and lose ${counted(planned.deletions.length, 'object')}?`;
      if (!given.silent) await confirm(invocation, question, 'Nothing was approved');
      await engine.approve(spec, controls, planned.deletions);
      terminal.show({ type: 'done', message: 'Flux has made the change' });
      return planned;
    });
    if (given.json)
      terminal.printJson(commandDocument('approve', terminal, { dry_run: spec.dryRun === true, ...result }));
  },
};

function approvalText({ held, deletions }: Approved): string {
  const section = (title: string, lines: readonly string[]): string =>
    [title, ...lines.map((line) => `- ${line}`)].join('\n');
  return [section('Held:', held), section('An approval deletes, at most:', deletions)].join('\n\n');
}
