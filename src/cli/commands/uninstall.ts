import { resolveUninstall, uninstallFields } from '../../spec/spec.js';
import { type Command, type Flags, flagFor, type Invocation } from '../command.js';
import { clusterFlags, clusterOptionsFrom, controlsFrom } from '../flags/cluster.js';
import { confirm, silentFlag } from '../prompts.js';

const flags: Flags = {
  'keep-namespace': flagFor(uninstallFields, 'keepNamespace'),
  path: flagFor(uninstallFields, 'path'),
  'dry-run': flagFor(uninstallFields, 'dryRun'),
  silent: silentFlag,
  ...clusterFlags,
};

export const uninstall: Command = {
  name: 'uninstall',
  summary: 'Remove Flux from a cluster. Workloads keep running, and Git is left alone.',
  flags,
  async run(invocation: Invocation): Promise<void> {
    const { terminal } = invocation;
    const controls = controlsFrom(invocation);
    const spec = resolveUninstall(await clusterOptionsFrom(flags, invocation.flags));
    if (!spec.dryRun && !invocation.flags.silent) {
      const question = `Remove the Flux in ${spec.namespace}, with its custom resources?`;
      await confirm(invocation, question, 'Nothing was uninstalled');
    }
    const { withEngine } = await import('../../install/engine.js');
    const removed = await withEngine((engine) => engine.uninstall(spec, controls));
    if (!spec.dryRun) return;
    terminal.show({ type: 'done', message: `Would delete ${removed.length} objects` });
    for (const name of removed) terminal.print(name);
  },
};
