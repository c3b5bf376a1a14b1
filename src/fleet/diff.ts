import { realpath } from 'node:fs/promises';
import { dirname, relative, resolve, sep } from 'node:path';
import type { Planned } from '../diff/diff.js';
import { runDiff } from '../diff/diff.js';
import type { DiffResult } from '../diff/result.js';
import type { Target } from '../diff/targets.js';
import { findTargets, targetAt } from '../diff/targets.js';
import type { MergeRequest } from '../git/local/request.js';
import type { RequestSpec } from '../spec/diff.js';
import { variablesName } from '../spec/flux.js';
import { guardOf } from '../spec/guard.js';
import type { KubernetesSpec } from '../spec/kubernetes.js';
import { FluxstrapError } from '../support/errors.js';
import type { RunControls } from '../support/operation.js';
import { decodeText, readIfReadable } from '../support/text-file.js';
import type { Member } from './load.js';
import { loadFleet } from './load.js';
import type { ReadTrusted } from './references.js';
import type { Selection } from './selection.js';

export interface FleetDiffSpec extends RequestSpec, Selection {
  readonly file: string;
  /** The kubeconfig files for clusters that name none. */
  readonly kubeconfigs: readonly string[];
  readonly concurrency?: number | undefined;
}

/**
 * Checks a merge on the clusters of a fleet file. That file names programs to run and logins to send, and may lie in the
 * checkout. So whatever the request changes there is read as the base has it.
 */
export function diffFleet(spec: FleetDiffSpec, controls: RunControls): Promise<DiffResult> {
  const plan = async (request: MergeRequest): Promise<Planned[]> => {
    const [readTrusted, found] = await Promise.all([trustedReader(request), findTargets(request)]);
    const bytes = await readTrusted(resolve(spec.file));
    const needs = (option: string): boolean =>
      option === 'variables' || (!spec.offline && option.startsWith('kubernetes'));
    const waves = await loadFleet(spec.file, { ...spec, gates: false, needs, readTrusted }, bytes && decodeText(bytes));
    const planning = waves
      .flatMap(({ clusters }) => clusters)
      .map(async (member) => {
        const kubernetes = spec.offline ? undefined : member.spec.kubernetes;
        if (kubernetes) await refuseChangedLogin(kubernetes, readTrusted);
        return { candidates: [targetOfMember(member, found)], kubernetes };
      });
    return Promise.all(planning);
  };
  return runDiff(spec, controls, plan, spec.concurrency);
}

function targetOfMember({ name, spec }: Member, found: readonly Target[]): Target {
  const { syncFolder, namespace, kustomizationName: rootName, gitRepositoryName: sourceName, variables } = spec.install;
  const target =
    found.find(({ path }) => path === syncFolder) ??
    targetAt(syncFolder, { namespace, rootName, sourceName, hasVariables: variables !== undefined });
  const metadata = { name: variablesName, namespace: target.root.metadata.namespace };
  const known = variables ? [{ apiVersion: 'v1', kind: 'ConfigMap', metadata, data: variables }] : [];
  return { ...target, name, guard: guardOf(spec.install), known: [...target.known, ...known] };
}

/** Gives the base's content for a file that the request changes, and undefined for a file that may be read from the disk. */
async function trustedReader(request: MergeRequest): Promise<ReadTrusted> {
  const { top, base } = request;
  const untrusted = await request.untrusted();
  // The top has its links resolved, but a link within the checkout may be the request's.
  const start = await realpath('.');
  return async (path) => {
    const inside = relative(top, resolve(start, relative('.', path))).replaceAll(sep, '/');
    const names = inside.split('/');
    const isChanged = (part: string): boolean =>
      untrusted.some(
        ({ entries }, _, __, entry = entries.get(part)) =>
          entry && entry.type !== 'folder' && entry.id !== base.entries.get(part)?.id,
      );
    if (!names.some((_, index) => isChanged(names.slice(0, index + 1).join('/')))) return undefined;
    const content = (await base.read([inside])).get(inside);
    if (content) return content;
    throw new FluxstrapError('refused', {
      summary: `${inside} comes with the request, and so cannot be trusted`,
      remedy: 'Merge that file first, or keep it outside the repository.',
    });
  };
}

/** Other programs read these files from the disk. */
async function refuseChangedLogin(
  { configPath, configPaths = [], exec }: KubernetesSpec,
  readTrusted: ReadTrusted,
): Promise<void> {
  const kubeconfigs = configPath ? [configPath] : configPaths;
  // A kubeconfig names files beside itself, and a plugin's arguments name them from the working folder.
  const named = kubeconfigs.flatMap((file) =>
    (readIfReadable(file).match(/(?<![^\s"'=[,])[\w./-]{1,200}(?![^\s"'\],])/g) ?? []).flatMap((word) => [
      resolve(dirname(file), word),
      word,
    ]),
  );
  for (const path of new Set([...kubeconfigs, ...named, ...(exec ? [exec.command, ...(exec.args ?? [])] : [])])) {
    if (!(await readTrusted(resolve(path)))) continue;
    throw new FluxstrapError('refused', {
      summary: `The request changes ${path}, which is used to log in to a cluster`,
      remedy: 'Merge that change by itself, or check this one with `offline`.',
    });
  }
}
