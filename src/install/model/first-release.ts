import type { ClusterReader } from '../../cluster/client.js';
import { secretRef } from '../../flux/objects.js';
import type { ChartRelease } from '../../manifests/helm-install.js';
import type { KubeObject } from '../../support/kube-object.js';

/** A release that we install before Flux runs, and Helm's records of it. */

export interface FirstRelease {
  readonly release: ChartRelease;
  /** A digest of all the release's inputs. */
  readonly digest: string;
  /** Hides the values of Secrets in Helm's complaints. */
  mask(text: string): string;
}

/** The label on Helm's record of a release that we installed. Its value is the start of the digest. */
const inputsLabel = 'fluxstrap-inputs';

export function labelOfInputs({ digest }: FirstRelease): string {
  return `${inputsLabel}=${digest.slice(0, 32)}`;
}

/** Helm's records of a release, both in the namespace where `helm` makes them and in the one where Flux expects them. */
export async function recordsOf(
  cluster: ClusterReader,
  { name, namespace, storageNamespace }: ChartRelease,
): Promise<KubeObject[]> {
  const lists = [...new Set([namespace, storageNamespace])].map((home) =>
    cluster.list(secretRef('', home), { namespace: home, labelSelector: `owner=helm,name=${name}` }),
  );
  return (await Promise.all(lists)).flat();
}

/** Whether a record is of a release that we installed. A first install that failed or never ended may lack our label. */
export function isFirstInstall({ metadata: { labels = {} } }: KubeObject): boolean {
  const isUnfinished = ['pending-install', 'failed'].includes(labels.status ?? '');
  return labels.owner === 'helm' && labels.version === '1' && (inputsLabel in labels || isUnfinished);
}

/** Whether there is nothing to do: the release is as we would make it, or it is somebody else's. */
export function isInstalled(first: FirstRelease, records: readonly KubeObject[]): boolean {
  const isDone = ({ metadata: { namespace, labels = {} } }: KubeObject): boolean =>
    namespace === first.release.storageNamespace &&
    labels.status === 'deployed' &&
    `${inputsLabel}=${labels[inputsLabel]}` === labelOfInputs(first);
  return !records.every(isFirstInstall) || (records.length > 0 && records.every(isDone));
}
