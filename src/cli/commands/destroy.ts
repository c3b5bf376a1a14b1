import type { Destroyed } from '../../install/engine.js';
import { resolveDirectDestroy } from '../../spec/direct.js';
import { resolveSpec } from '../../spec/spec.js';
import { objectsOfSteps } from '../../support/steps.js';
import { type Command, type Flags, type Invocation, option } from '../command.js';
import { bootstrapGitFlags, bootstrapGitOptionsFrom } from '../flags/bootstrap-git.js';
import { clusterFlags, clusterOptionsFrom, controlsFrom } from '../flags/cluster.js';
import { commandDocument, jsonFlag } from '../output/json.js';
import { confirmDestroy, silentFlag, withoutQuestions } from '../prompts.js';

/** The flags that a direct install takes too. */
const commonFlags: Flags = {
  ...clusterFlags,
  path: option('path'),
  silent: silentFlag,
  'on-destroy': option('onDestroy'),
  'keep-namespace': option('keepNamespace'),
  'destroy-without-cluster': option('destroyWithoutCluster'),
  'dry-run': { type: 'bool', doc: 'Only list what would be removed.' },
  json: jsonFlag,
};

const flags: Flags = { ...commonFlags, ...bootstrapGitFlags, 'delete-git-manifests': option('deleteGitManifests') };

export const destroy: Command = {
  name: 'destroy',
  summary:
    'Retire a cluster: remove Flux, its files in Git and its deploy key. Without --url, retire a direct install.',
  flags,
  failureDocument: (run) =>
    commandDocument('destroy', run, { dry_run: run.isOn('dry-run'), result: 'failed', steps: [], deletions: [] }),
  async run(invocation: Invocation): Promise<void> {
    const { terminal, flags: given } = invocation;
    const controls = controlsFrom(invocation);
    // Any flag about Git means a bootstrap, so that a forgotten --url is an error.
    const spec = Object.keys(given).every((name) => Object.hasOwn(commonFlags, name))
      ? resolveDirectDestroy(await clusterOptionsFrom(commonFlags, given))
      : resolveSpec(await bootstrapGitOptionsFrom(flags, withoutQuestions(invocation)));
    const subject = spec.git ? `the Flux of ./${spec.install.syncFolder}` : `the Flux in ${spec.install.namespace}`;
    const { withEngine } = await import('../../install/engine.js');
    const isDryRun = given['dry-run'] === true;
    const { steps, deletions } = await withEngine(async (engine) => {
      if (isDryRun || !given.silent) {
        const planned = await engine.planDestroy(spec, controls);
        if (!given.json) terminal.print(destroyText(planned));
        if (isDryRun || planned.steps.length === 0) return planned;
        await confirmDestroy(invocation, subject, planned.deletions.length);
        return engine.destroy(spec, controls, { confirmed: planned.deletions });
      }
      return engine.destroy(spec, controls);
    });
    const result = steps.length === 0 ? 'unchanged' : isDryRun ? 'would-change' : 'changed';
    const facts = { dry_run: isDryRun, result, steps, deletions };
    if (given.json) terminal.printJson(commandDocument('destroy', { warnings: terminal.warnings }, facts));
  },
};

function destroyText({ steps, deletions }: Destroyed): string {
  const workloads = new Set(deletions);
  const sections = Object.entries({
    'Workloads to delete:': deletions,
    'In the cluster:': objectsOfSteps(steps, 'delete').filter((object) => !workloads.has(object)),
    'In Git:': objectsOfSteps(steps, 'commit', 'propose'),
    'At the Git host:': objectsOfSteps(steps, 'remove-deploy-key', 'open-pull-request', 'close-pull-request'),
  }).filter(([, names]) => names.length > 0);
  return (
    sections.map(([title, names]) => [title, ...names.map((name) => `- ${name}`)].join('\n')).join('\n\n') ||
    'There is nothing to destroy.'
  );
}
