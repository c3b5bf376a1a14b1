import type { DiffResult } from '../../diff/result.js';
import { hasEffects } from '../../diff/result.js';
import { diffFields, requestFields } from '../../spec/diff.js';
import { checkedFields } from '../../spec/read-fields.js';
import { omit } from '../../support/data.js';
import type { RunControls } from '../../support/operation.js';
import type { Command, Flag, Flags, Invocation } from '../command.js';
import { flagFor } from '../command.js';
import { clusterFlags, clusterOptionsFrom, controlsFrom, defaultKubeconfigs } from '../flags/cluster.js';
import { refuseInapplicable } from '../flags/inapplicable.js';
import { optionsFrom } from '../flags/options.js';
import { diffDocument } from '../output/diff-json.js';
import { diffMarkdown } from '../output/diff-markdown.js';
import { diffText } from '../output/diff-text.js';
import { jsonFlag } from '../output/json.js';
import { fleetSettingsFrom, selectionFlags } from './fleet.js';

const timeout = '15m';
const own = (name: string, extra?: Partial<Flag>): Flag => flagFor(diffFields, name, extra);

const requestFlags: Flags = {
  base: own('base'),
  head: own('head'),
  'allow-prune': own('allowPrune'),
  'fail-on': own('failOn'),
  offline: own('offline'),
  'cache-dir': own('cacheDir'),
  markdown: { type: 'bool', doc: 'Print a comment for a pull request.' },
  json: jsonFlag,
  'detailed-exitcode': { type: 'bool', doc: 'Exit with 2 when something would change.' },
  timeout: { type: 'string', default: timeout, doc: 'The deadline for the whole run.' },
  verbose: { type: 'bool', doc: 'Print each request and retry.' },
};

const flags: Flags = {
  ...omit(clusterFlags, ['namespace']),
  ...requestFlags,
  path: own('paths', { type: 'repeated' }),
  variable: own('variables', { type: 'repeated', pair: 'NAME=VALUE' }),
  kubeconfig: own('kubernetes.configPath', {
    doc: 'The kubeconfig of a cluster to read. Without it, --context or --server, no cluster is read.',
  }),
};

export const diff: Command = {
  name: 'diff',
  summary: 'Show what merging a change would add, change and delete on each cluster of this checkout.',
  flags: { ...requestFlags, ...flags },
  failureDocument: ({ errors }) => diffDocument('diff', undefined, errors),
  async run(invocation): Promise<number> {
    const { flags: given } = invocation;
    const namesCluster = ['kubeconfig', 'context', 'server'].some((name) => given[name] !== undefined);
    const ofCluster = Object.keys(clusterFlags).filter((name) => !Object.hasOwn(requestFlags, name));
    refuseInapplicable(given, [[!namesCluster, ofCluster, 'no cluster is named']]);
    const options = omit(await (namesCluster ? clusterOptionsFrom : optionsFrom)(flags, given), ['namespace']);
    const [spec, controls] = [checkedFields(diffFields, options), diffControls(invocation)];
    const { diffRepository } = await import('../../diff/diff.js');
    return report('diff', await diffRepository(spec, controls), invocation);
  },
};

export const fleetDiff: Command = {
  name: 'fleet diff',
  summary: 'Show what merging a change would do to the clusters of a fleet file. With --offline, none of them is read.',
  operand: 'FILE',
  flags: { ...requestFlags, ...selectionFlags },
  failureDocument: ({ errors }) => diffDocument('fleet diff', undefined, errors),
  async run(invocation): Promise<number> {
    const { flags: given, operand: file = '' } = invocation;
    const { selection, concurrency } = fleetSettingsFrom('diff', given);
    const [spec, controls] = [
      checkedFields(requestFields, await optionsFrom(requestFlags, given)),
      diffControls(invocation),
    ];
    const { diffFleet } = await import('../../fleet/diff.js');
    const result = await diffFleet(
      { ...spec, ...selection, file, concurrency, kubeconfigs: defaultKubeconfigs() ?? [] },
      controls,
    );
    return report('fleet diff', result, invocation);
  },
};

function diffControls(invocation: Invocation): RunControls {
  refuseInapplicable(invocation.flags, [[invocation.flags.json === true, ['markdown'], '--json is set']]);
  return controlsFrom({ ...invocation, flags: { timeout, ...invocation.flags } });
}

function report(command: string, result: DiffResult, { flags: given, terminal }: Invocation): number {
  if (given.json) terminal.printJson(diffDocument(command, result));
  else terminal.print(given.markdown ? diffMarkdown(result, terminal.reword) : diffText(result, terminal));
  if (!result.ok) return 1;
  return given['detailed-exitcode'] && result.clusters.some(hasEffects) ? 2 : 0;
}
