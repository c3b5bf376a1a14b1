import type { Cluster } from '../../cluster/client.js';
import type { Snapshot } from '../../git/types.js';
import { parseObjects } from '../../manifests/objects.js';
import type { Releases } from '../../manifests/releases.js';
import type { DoctorSpec } from '../../spec/diagnosis.js';
import { componentsFile } from '../../spec/flux.js';
import type { InstallSpec } from '../../spec/install.js';
import { FluxstrapError } from '../../support/errors.js';
import type { KubeObject, ObjectRef } from '../../support/kube-object.js';
import { guardKubernetes } from '../guards/kubernetes-version.js';
import { guardRights } from '../guards/rights.js';
import { enforce } from '../model/finding.js';
import { deployments, gitRepositories, instanceSelector, kustomizations, secretRef } from '../model/flux-objects.js';
import { lackingRights } from '../observe/probe.js';
import { rightsToInstall } from '../plan/rights.js';
import { type Files, filePaths, readFiles } from '../render/files.js';
import { type Components, wantedComponents } from '../render/version.js';
import type { Checkup } from './checkup.js';
import { clusterChecks } from './cluster-checks.js';

/** The ends that could be reached. */
interface Ends {
  readonly snapshot: Snapshot | undefined;
  readonly cluster: Cluster | undefined;
}

/** Gets the release that a run would choose, and asks whether the cluster can take it. */
export async function checkInstall(checkup: Checkup, spec: DoctorSpec, ends: Ends, releases: Releases): Promise<void> {
  const { operation } = checkup;
  const { install } = spec;
  const { existing, controllers } = await readInstalled(checkup, install, ends);
  const installed = { componentsText: existing.get(filePaths(install).components), controllers };
  const release = await checkup.attempt('Getting the Flux release', () =>
    wantedComponents({ releases, operation }, install, installed, {}),
  );
  if (release instanceof FluxstrapError) checkup.fail('flux-release', release);
  else checkup.pass('flux-release', `Flux ${release.version}`);

  checkup.skipAfterFailure(['cluster-version', 'cluster-rights'], [...clusterChecks, 'flux-release']);
  const { cluster } = ends;
  if (!cluster || release instanceof FluxstrapError) return;
  await checkup.check('cluster-version', "Asking for Kubernetes' version", async () => {
    const version = await cluster.version();
    enforce(guardKubernetes(install, { version: release.version, existing }, controllers, version), operation.report);
    return `Kubernetes ${version}`;
  });
  await checkup.check('cluster-rights', 'Asking for our rights', async () => {
    enforce(guardRights(await lackingRights(cluster, rightsToInstall(objectsOf(install, release))), cluster.server));
    return 'The user may install Flux';
  });
}

/** What is installed only steers the choice of a release. Where it cannot be read, another check says why. */
async function readInstalled(
  checkup: Checkup,
  install: InstallSpec,
  { snapshot, cluster }: Ends,
): Promise<{ readonly existing: Files; readonly controllers: readonly KubeObject[] }> {
  const labelSelector = instanceSelector(install.namespace);
  const files = snapshot && (await checkup.attempt("Reading Flux's files", () => readFiles(snapshot, install, [])));
  const running =
    cluster &&
    (await checkup.attempt("Looking for Flux's controllers", () => cluster.list(deployments, { labelSelector })));
  return {
    existing: !files || files instanceof FluxstrapError ? new Map() : files,
    controllers: !running || running instanceof FluxstrapError ? [] : running,
  };
}

/** Before patches. The plan asks about those that a kustomization adds. */
function objectsOf(install: InstallSpec, { text }: Components): ObjectRef[] {
  const { namespace } = install;
  return [
    ...parseObjects(text, componentsFile),
    { ...gitRepositories, metadata: { name: install.gitRepositoryName, namespace } },
    { ...kustomizations, metadata: { name: install.kustomizationName, namespace } },
    ...(install.disableSecretCreation ? [] : [secretRef(install.secretName, namespace)]),
  ];
}
