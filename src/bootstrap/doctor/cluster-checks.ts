import type { ServerAccess } from '../../cluster/access.js';
import { resolveAccess } from '../../cluster/access.js';
import { ApiError } from '../../cluster/api-error.js';
import { type Cluster, connect } from '../../cluster/client.js';
import type { KubernetesSpec } from '../../spec/kubernetes.js';
import { FluxstrapError } from '../../support/errors.js';
import { isUntrustedCertificate } from '../../support/http-faults.js';
import type { CheckName, Checkup } from './checkup.js';

const wireChecks = ['cluster-connection', 'cluster-trust', 'cluster-login'] as const satisfies CheckName[];

export const clusterChecks: readonly CheckName[] = ['cluster-config', ...wireChecks];

/** Gives the cluster if it takes our login. */
export async function checkCluster(checkup: Checkup, spec: KubernetesSpec): Promise<Cluster | undefined> {
  const { operation } = checkup;
  const access = await checkup.attempt('Reading the kubeconfig', () => resolveAccess(spec, operation));
  if (access instanceof FluxstrapError) {
    checkup.fail('cluster-config', access);
    checkup.skipAfterFailure(wireChecks, ['cluster-config']);
    return undefined;
  }
  const cluster = await checkup.attempt('Logging in to the cluster', async () => {
    const connected = await connect(spec, operation);
    // Every user may discover kinds, and no stranger. The version would be told to either.
    await connected.servedKind('', 'Namespace');
    return connected;
  });
  passAll(checkup, access);
  if (!(cluster instanceof FluxstrapError)) return cluster;

  const [broken, provesEarlier] = place(cluster);
  const isAnonymous = cluster.detail?.includes('"system:anonymous"');
  const remedy = isAnonymous ? 'Choose a kubeconfig user that has a login, or set `kubernetes.token`.' : cluster.remedy;
  checkup.fail(broken, { ...cluster, remedy });
  const index = wireChecks.indexOf(broken);
  checkup.skipAfterFailure(
    [...(provesEarlier ? [] : wireChecks.slice(0, index)), ...wireChecks.slice(index + 1)],
    [broken],
  );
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

/** The broken link, and whether the failure shows that the earlier ones hold. A login plugin fails before any request. */
function place(error: FluxstrapError): [(typeof wireChecks)[number], boolean] {
  if (error instanceof ApiError)
    return [[401, 403].includes(error.status) ? 'cluster-login' : 'cluster-connection', true];
  if (isUntrustedCertificate(error.cause)) return ['cluster-trust', true];
  return [['cluster-login', 'missing-program'].includes(error.code) ? 'cluster-login' : 'cluster-connection', false];
}
