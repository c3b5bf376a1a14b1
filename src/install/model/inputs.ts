import { differences } from '../../cluster/compare.js';
import { canonical, settingsOf } from '../../flux/fields.js';
import { distinctObjects, pathOf, secretRef, sourceOf } from '../../flux/objects.js';
import { sameOrigin } from '../../flux/source/origin.js';
import type { InstallSpec } from '../../spec/install.js';
import { sha256 } from '../../support/digest.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import type { Facts, Live } from './facts.js';
import type { Install, SyncedInstall } from './install.js';
import { isSynced } from './install.js';
import type { WantedSecret } from './secret.js';
import { afterWriting, isCurrent, variablesRef, withoutDroppedKeys } from './secret.js';

/** The inputs of Flux that a run changes itself: the root's source and path, the variables, and the given Secrets. */

type Observed = Pick<Facts, 'spec' | 'install' | 'live'>;

const selectsFiles = /^spec\.(ignore|sparseCheckout|recurseSubmodules|include|layerSelector)\b/;

export function liveSources(live: Live): KubeObject[] {
  return distinctObjects(live.roots.flatMap((root) => live.find(sourceOf(root)) ?? []));
}

/** Whether a live root is about to get other files, for another reason than a commit. */
export function changesFiles(install: Install, live: Live): boolean {
  if (!isSynced(install)) return false;
  const { root, source } = install;
  const differs = (current: KubeObject): boolean =>
    !sameOrigin(current, source) || differences(source, current).some(({ path }) => selectsFiles.test(path));
  return liveSources(live).some(differs) || live.roots.some((each) => pathOf(each) !== pathOf(root));
}

/** The live objects whose readers are about to get other content. */
export function changingInputs(facts: Observed): ObjectRef[] {
  const { install, live } = facts;
  const written = givenData(facts).filter((wanted) => !isCurrent(wanted, live.find(wanted.ref)));
  return [...(changesFiles(install, live) ? liveSources(live) : []), ...written.map(({ ref }) => ref)];
}

/** All that a run may have changed, whether or not this one does. */
export function allInputs(facts: Observed): ObjectRef[] {
  return [...liveSources(facts.live), ...givenData(facts).map(({ ref }) => ref)];
}

/** The Secrets of `secrets`, and the ConfigMap of the variables. */
export function givenData({ spec, install, live }: Observed): WantedSecret[] {
  return configuredData(spec.install, install).map((wanted) => withoutDroppedKeys(wanted, live));
}

export function configuredData(spec: InstallSpec, { root }: Install): WantedSecret[] {
  const { secrets = {}, variables, namespace } = spec;
  const secretNamespace = root?.metadata.namespace ?? namespace;
  return [
    ...Object.entries(secrets).map(([name, data]) => ({ ref: secretRef(name, secretNamespace), data })),
    ...(variables && root ? [{ ref: variablesRef(root), data: variables }] : []),
  ];
}

/** A digest of the inputs as a live root has them now. */
export function liveInputs(facts: Observed, root: KubeObject): string {
  const { find } = facts.live;
  return digestOf(
    root,
    find(sourceOf(root)),
    givenData(facts).map(({ ref }) => find(ref)),
  );
}

/** The same, as they will be after the run. */
export function wantedInputs(facts: Observed, { root, source }: SyncedInstall): string {
  const written = givenData(facts).map((wanted) => {
    const found = facts.live.find(wanted.ref);
    return isCurrent(wanted, found) ? found : afterWriting(wanted, found);
  });
  return digestOf(root, source, written);
}

/** Whoever may read the root must not be able to guess a Secret, so only its version counts. */
function digestOf(
  root: KubeObject,
  source: KubeObject | undefined,
  configs: readonly (KubeObject | undefined)[],
): string {
  const contents = configs.map((each) =>
    each?.kind === 'Secret' ? (each.metadata.resourceVersion ?? 'new') : each?.data,
  );
  return sha256(canonical([pathOf(root), source && settingsOf(source), contents]));
}
