import type { ServerAccess } from '../../cluster/access.js';
import { resolveAccess } from '../../cluster/access.js';
import { ApiError } from '../../cluster/api-error.js';
import type { Cluster } from '../../cluster/client.js';
import { connect } from '../../cluster/client.js';
import { gitRepositories, kustomizations, secretRef } from '../../flux/objects.js';
import type { Snapshot } from '../../git/types.js';
import { parseObjects } from '../../manifests/objects.js';
import { versionOfComponents } from '../../manifests/recover.js';
import type { Releases } from '../../manifests/releases.js';
import type { DoctorSpec } from '../../spec/diagnosis.js';
import { componentsFile } from '../../spec/flux.js';
import type { InstallSpec } from '../../spec/install.js';
import type { KubernetesSpec } from '../../spec/kubernetes.js';
import { FluxstrapError } from '../../support/errors.js';
import { isUntrustedCertificate } from '../../support/http-faults.js';
import type { ObjectRef } from '../../support/kube-object.js';
import { filePaths, readFiles } from '../bootstrap/render/files.js';
import { guardRights } from '../guards/guards.js';
import { guardKubernetes } from '../guards/upgrade.js';
import { enforce } from '../model/finding.js';
import { deployments, instanceSelector } from '../model/parts.js';
import { lackingRights } from '../probe/probe.js';
import type { Components, Installed } from '../render/version.js';
import { wantedComponents } from '../render/version.js';
import { rightsToInstall } from '../steps/rights.js';
import type { CheckName, Checkup } from './checkup.js';

const connectionChecks = ['cluster-connection', 'cluster-trust', 'cluster-login'] as const satisfies CheckName[];

export const clusterChecks: readonly CheckName[] = ['cluster-config', ...connectionChecks];

/** Returns the cluster if it accepts our login. */
export async function checkCluster(checkup: Checkup, spec: KubernetesSpec): Promise<Cluster | undefined> {
  const { operation } = checkup;
  const access = await checkup.attempt('Reading the kubeconfig', () => resolveAccess(spec, operation));
  if (access instanceof FluxstrapError) {
    checkup.failInChain(clusterChecks, 'cluster-config', access, true);
    return undefined;
  }
  const cluster = await checkup.attempt('Logging in to the cluster', async () => {
    const connected = await connect(spec, operation);
    // Discovery needs a login but no rights. /version would answer anonymous users too.
    await connected.servedKind('', 'Namespace');
    return connected;
  });
  passAll(checkup, access);
  if (!(cluster instanceof FluxstrapError)) return cluster;

  const [broken, provesEarlier] = failedCheckOf(cluster);
  const isAnonymous = cluster.detail?.includes('"system:anonymous"');
  const remedy = isAnonymous ? 'Choose a kubeconfig user that has a login, or set `kubernetes.token`.' : cluster.remedy;
  checkup.failInChain(connectionChecks, broken, { ...cluster, remedy }, provesEarlier);
  return undefined;
}

function passAll(checkup: Checkup, { endpoint, identity }: ServerAccess): void {
  checkup.pass('cluster-config', `${endpoint.server} with ${identity}`);
  checkup.pass('cluster-connection', 'The server answers');
  if (endpoint.server.startsWith('http:')) checkup.skip('cluster-trust', 'Plain HTTP has no certificate');
  else if (endpoint.insecure) checkup.skip('cluster-trust', 'The check of the certificate is turned off');
  else checkup.pass('cluster-trust', 'The certificate is trusted');
  checkup.pass('cluster-login', 'The server accepts the login');
}

/** The check that failed, and whether the earlier ones must have passed. A login plugin fails before any request. */
function failedCheckOf(error: FluxstrapError): [(typeof connectionChecks)[number], boolean] {
  if (error instanceof ApiError)
    return [[401, 403].includes(error.status) ? 'cluster-login' : 'cluster-connection', true];
  if (isUntrustedCertificate(error.cause)) return ['cluster-trust', true];
  return [['cluster-login', 'missing-program'].includes(error.code) ? 'cluster-login' : 'cluster-connection', false];
}

/** Git's branch and the cluster, where they could be reached. */
interface Reached {
  readonly snapshot: Snapshot | undefined;
  readonly cluster: Cluster | undefined;
}

/** Gets the release that a run would choose, and asks whether the cluster can take it. */
export async function checkInstall(
  checkup: Checkup,
  spec: DoctorSpec,
  reached: Reached,
  releases: Releases,
): Promise<void> {
  const { operation } = checkup;
  const { install } = spec;
  const installed = await readInstalled(checkup, install, reached);
  const release = await checkup.attempt('Getting the Flux release', () =>
    wantedComponents({ releases, operation }, install, installed, {}),
  );
  if (release instanceof FluxstrapError) checkup.fail('flux-release', release);
  else checkup.pass('flux-release', `Flux ${release.version}`);

  checkup.skipAfterFailure(['cluster-version', 'cluster-rights'], [...clusterChecks, 'flux-release']);
  const { cluster } = reached;
  if (!cluster || release instanceof FluxstrapError) return;
  await checkup.check('cluster-version', "Asking for Kubernetes' version", async () => {
    const version = await cluster.version();
    const versions = { version: release.version, versionInGit: versionOfComponents(installed.componentsText ?? '') };
    enforce(guardKubernetes(install, versions, installed.controllers, version), operation.report);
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
  { snapshot, cluster }: Reached,
): Promise<Installed> {
  const labelSelector = instanceSelector(install.namespace);
  const files = snapshot && (await checkup.attempt("Reading Flux's files", () => readFiles(snapshot, install, [])));
  const running =
    cluster &&
    (await checkup.attempt("Looking for Flux's controllers", () => cluster.list(deployments, { labelSelector })));
  const componentsText = files instanceof FluxstrapError ? undefined : files?.get(filePaths(install).components);
  return { componentsText, controllers: running instanceof FluxstrapError ? [] : (running ?? []) };
}

/** Flux's objects before patches. The `plan` check covers those that a kustomization adds. */
function objectsOf(install: InstallSpec, { text }: Components): ObjectRef[] {
  const { namespace } = install;
  return [
    ...parseObjects(text, componentsFile),
    { ...gitRepositories, metadata: { name: install.gitRepositoryName, namespace } },
    { ...kustomizations, metadata: { name: install.kustomizationName, namespace } },
    ...(install.disableSecretCreation ? [] : [secretRef(install.secretName, namespace)]),
  ];
}
