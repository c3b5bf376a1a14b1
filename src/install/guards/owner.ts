import { fieldChanges } from '../../cluster/compare.js';
import { crds, isKind, ownerLabels, pathOf } from '../../flux/objects.js';
import { sameLocation } from '../../flux/source/origin.js';
import { allComponents } from '../../spec/flux.js';
import type { FluxstrapError } from '../../support/errors.js';
import type { KubeObject } from '../../support/kube-object.js';
import { describeObject, objectId } from '../../support/kube-object.js';
import { firstLines, firstNames } from '../../support/wording.js';
import { directMarks, isDirect } from '../model/annotations.js';
import type { Facts } from '../model/facts.js';
import type { Finding } from '../model/finding.js';
import { refusal, unlessForced } from '../model/finding.js';
import { fluxManager, hasOurManagedBy, managedByOthers } from '../model/managers.js';
import { labelOf } from '../model/parts.js';
import type { PriorRun } from '../model/prior.js';
import { settingsRef } from '../model/record.js';

const maxListed = 15;
const bookkeeping = [...Object.keys(directMarks), ...ownerLabels];
/** What `sync` and `git` are there to set. */
const syncFields = /^spec\.(url|ref|path|sourceRef|interval)\b/;

const methods = {
  install: { state: 'is a direct install', resource: 'flux_install', destroy: 'fluxstrap destroy without --url' },
  bootstrap: {
    state: 'was bootstrapped, and syncs itself from Git',
    resource: 'flux_bootstrap_git',
    destroy: 'fluxstrap destroy with --url',
  },
};

/** Refuses a cluster that was installed by the other method, unless the user has asked for a change-over. */
export function* guardChangeOver(
  method: keyof typeof methods,
  { spec, server }: Pick<Facts, 'spec' | 'server'>,
  prior: PriorRun,
  action: 'converge' | 'destroy',
): Iterable<Finding> {
  if (!spec.install.changeOver && !prior.changesOver) yield wrongMethodError(method, server, action);
}

/** `method` is the one that the cluster was installed with. */
export function wrongMethodError(
  method: keyof typeof methods,
  server: string,
  action: 'converge' | 'import' | 'destroy',
): Finding {
  const { state, resource, destroy } = methods[method];
  const remedies = {
    converge: 'To change it over, set `changeOver`, or in Terraform use a moved block.',
    import: `If it is, import it as a ${resource}, or in a fleet file with method: ${method}.`,
    destroy: `If it is, use ${destroy}, fleet destroy with method: ${method}, or destroy its ${resource}.`,
  };
  return refusal({
    summary: `The Flux on ${server} ${state}`,
    remedy: `Check that this is the right cluster. ${remedies[action]}`,
  });
}

/** A change-over must leave Flux as it runs: a patch that was not carried over would be lost, and restart it. */
export function* guardFluxUnchanged({ spec, install, live }: Facts, patchesOption: string): Iterable<Finding> {
  const lines = install.objects.flatMap((wanted) => {
    const found = live.find(wanted);
    if (!found || isKind(wanted, crds) || objectId(wanted) === objectId(settingsRef(spec.install.namespace))) return [];
    const isSync = wanted === install.root || wanted === install.source;
    const mayChange = (path: string, isLost: boolean): boolean =>
      bookkeeping.some((key) => path.endsWith(key)) ||
      path === 'metadata.annotations' ||
      (isSync && syncFields.test(path)) ||
      (isSync &&
        /^spec\.(secretRef|provider)/.test(path) &&
        !(isLost && isDirect(wanted) && sameLocation(wanted, found)));
    const paths = fieldChanges(wanted, withFluxFieldsAsOurs(found))
      .filter((change) => !mayChange(change.path, change.wanted === undefined))
      .map(({ path }) => path);
    return paths.length > 0 ? `${describeObject(wanted)}: ${firstNames(paths, 3)}` : [];
  });
  const wantedIds = new Set(install.objects.map(objectId));
  // A controller that stays in Git would be pruned, with its CRDs, once Flux's files are deleted.
  const leftOut = live.controllers.filter(
    (each) => !wantedIds.has(objectId(each)) && allComponents.some((name) => name === each.metadata.name),
  );
  lines.unshift(
    ...leftOut.map((each) => `${describeObject(each)}: it is not in \`components\``),
    ...(install.root ? [] : live.roots).map((root) => `${describeObject(root)}: without \`sync\`, it is deleted`),
  );
  if (lines.length === 0) return;
  const explanation = {
    summary: 'The change-over would also change Flux itself',
    detail: firstLines(lines, maxListed),
  };
  const remedy = `Set the \`version\` and the options that it runs with, and carry its patches over to \`${patchesOption}\`. To change both at once, set \`force\`.`;
  yield unlessForced(spec.install, { ...explanation, remedy });
}

/** The object as if we had applied all that kustomize-controller has. */
function withFluxFieldsAsOurs(object: KubeObject): KubeObject {
  const managedFields = object.metadata.managedFields?.map((entry) =>
    entry.manager === fluxManager ? { ...entry, manager: 'flux' } : entry,
  );
  return { ...object, metadata: { ...object.metadata, managedFields } };
}

/** Refuses a Flux that another tool manages, unless it is to be taken over. */
export function* guardTakeover({ spec, install, live, server }: Facts): Iterable<Finding> {
  const [foreign] = managedByOthers(install, live);
  if (foreign) {
    yield unlessForced(spec.install, {
      summary: `Flux on this cluster is managed by ${labelOf(foreign, 'managedBy')}`,
      detail: `${describeObject(foreign)} on ${server} says so. Two managers would undo each other's work.`,
      remedy: 'Check that this is the right cluster. To take the install over, stop the other manager and set `force`.',
    });
  }
}

export function guardPath(roots: readonly KubeObject[], path: string, server: string, advice = ''): FluxstrapError[] {
  const other = roots.find((root) => pathOf(root) !== path);
  if (!other) return [];
  return [
    refusal({
      summary: `This cluster syncs ./${pathOf(other)}, not ./${path}`,
      detail: `${describeObject(other)} on ${server} says so. Pointed at another path, Flux prunes all that the new one lacks.`,
      remedy: `Check that this is the right cluster. ${advice}`.trim(),
      field: 'path',
    }),
  ];
}

/** Refuses to import or remove a Flux that Helm or Flux Operator manages, even with `force`: they would recreate it. */
export function* guardManager(controllers: readonly KubeObject[]): Iterable<Finding> {
  const managers = controllers.filter((each) => !hasOurManagedBy(each)).map((each) => labelOf(each, 'managedBy'));
  const manager = managers.find((name) => name === 'Helm' || name === 'flux-operator');
  if (!manager) return;
  yield refusal({
    summary: `Flux on this cluster is managed by ${manager}`,
    remedy: `Check that this is the right cluster. Use ${manager}, or first take the install over by bootstrapping with \`force\`.`,
  });
}
