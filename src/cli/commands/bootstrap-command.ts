import { resultOfConverging, resultOfDryRun } from '../../fleet/actions.js';
import type { ClusterResult } from '../../fleet/outcome.js';
import type { Converged, DryRun } from '../../install/engine.js';
import type { AnySpec } from '../../spec/direct.js';
import type { RunControls } from '../../support/operation.js';
import { counted } from '../../support/wording.js';
import type { Command, Flags, Invocation } from '../command.js';
import { controlsFrom } from '../flags/cluster.js';
import { refuseInapplicable } from '../flags/inapplicable.js';
import { commandDocument, jsonFlag } from '../output/json.js';
import { withoutQuestions } from '../prompts.js';

interface Bootstrap extends Pick<Command, 'name' | 'summary' | 'flags' | 'optionNames'> {
  readonly readSpec: (invocation: Invocation) => Promise<AnySpec>;
  /** For a command that may generate a key which the user has to add to the repository. */
  readonly deployKeyPrompt?: (invocation: Invocation) => Promise<RunControls['onDeployKey']>;
}

const outputFlags: Flags = {
  'dry-run': { type: 'bool', doc: 'Check everything and show what would change, but write nothing.' },
  'detailed-exitcode': { type: 'bool', doc: 'With --dry-run, exit with 2 when something would change.' },
  json: jsonFlag,
};

/** Every key of the JSON document, in order, with its value for a failed run. */
const noFacts = {
  dry_run: false,
  result: 'failed',
  healthy: null,
  version: null,
  revision: null,
  pushed: null,
  review: null,
  objects: [],
  steps: [],
  deletions: [],
  files: null,
  summary: null,
  diff: null,
} as const;

/** Builds a command that installs Flux, and adds --dry-run, --json and --detailed-exitcode to it. */
export function bootstrapCommand({ name, flags, readSpec, deployKeyPrompt, ...described }: Bootstrap): Command {
  return {
    ...described,
    name,
    flags: { ...flags, ...outputFlags },
    async run(invocation): Promise<number> {
      const { flags: given, terminal } = invocation;
      refuseInapplicable(given, [[!given['dry-run'], ['detailed-exitcode'], 'it needs --dry-run']]);
      const limits = controlsFrom(invocation);
      const spec = await readSpec(withoutQuestions(invocation));
      const controls = { ...limits, onDeployKey: await deployKeyPrompt?.(invocation) };
      const { withEngine } = await import('../../install/engine.js');
      const outcome = await withEngine<DryRun | Converged>((engine) =>
        given['dry-run'] ? engine.dryRun(spec, controls) : engine.converge(spec, controls),
      );
      const facts = 'contents' in outcome ? await dryRunFacts(outcome, spec, invocation) : resultOfConverging(outcome);
      const warnings = terminal.warnings;
      if (given.json) terminal.printJson(commandDocument(name, { warnings }, { ...noFacts, ...facts }));
      return given['detailed-exitcode'] && facts.result === 'would-change' ? 2 : 0;
    },
    failureDocument: (run) =>
      commandDocument(name, run, { ...noFacts, dry_run: run.isOn('dry-run'), deletions: run.deletions }),
  };
}

type DryRunFacts = ClusterResult & { readonly dry_run: true; readonly summary: readonly string[] };

/** Also prints the diff, unless --json puts it in the document. */
async function dryRunFacts(dryRun: DryRun, spec: AnySpec, { flags, terminal }: Invocation): Promise<DryRunFacts> {
  const { dryRunDiff, plainText } = await import('../diff/dry-run-diff.js');
  const { summarise } = await import('../../install/engine.js');
  const { contents, files, objects } = dryRun;
  const lines = dryRunDiff(dryRun);
  const summary = spec.git ? summarise(spec.install, contents.before, contents.after) : dryRun.changes;
  const facts = resultOfDryRun(dryRun);
  if (!flags.json) {
    const fileCount = spec.git ? `${counted(files.length, 'file')} and ` : '';
    const counts = fileCount + counted(objects.length, 'object');
    const verdict = `Dry run: ${facts.result === 'unchanged' ? 'nothing' : counts} would change.`;
    const painted = lines.map(({ text, colour }) => (colour ? terminal.paint(colour, text) : text));
    terminal.print([...painted, terminal.paint('bold', verdict), ...summary].join('\n'));
  }
  return { ...facts, dry_run: true, summary, diff: plainText(lines) };
}
