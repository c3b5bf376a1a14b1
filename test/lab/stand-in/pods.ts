import { createHash } from 'node:crypto';
import type { KubeApi, Manifest } from '../kube-api.js';

/** Names the Deployment that a pod was made for. An owner reference would have the pod collected with no grace. */
const deploymentAnnotation = 'stand-in.lab/deployment';

export const controllerNames = [
  'source-controller',
  'kustomize-controller',
  'helm-controller',
  'source-watcher',
] as const;
export type ControllerName = (typeof controllerNames)[number];

export interface Controller {
  readonly name: ControllerName;
  readonly namespace: string;
  readonly watchesAllNamespaces: boolean;
  /** A shard has one of its own. */
  readonly deployment: string;
  readonly serviceAccount: string;
  readonly args: readonly string[];
}

/** What runs inside the controllers' pods. */
export interface Runtime {
  /** Returns the function that stops the controller, after which it writes nothing more. */
  start(controller: Controller): () => Promise<void>;
}

/** The one pod that stands for a Deployment's replicas. A changed template gives another name. */
export function podFor({ metadata, spec: { template } }: Manifest): Manifest {
  const hash = createHash('sha256').update(metadata.uid).update(JSON.stringify(template)).digest('hex');
  return {
    apiVersion: 'v1',
    kind: 'Pod',
    metadata: {
      name: `${metadata.name}-${hash.slice(0, 10)}`,
      namespace: metadata.namespace,
      labels: template.metadata.labels,
      annotations: { ...template.metadata.annotations, [deploymentAnnotation]: metadata.name },
    },
    spec: template.spec,
  };
}

/** The key of a pod's Deployment, or undefined for a pod that the stand-in did not make. */
export function deploymentKeyOf({ metadata }: Manifest): string | undefined {
  const name = metadata.annotations?.[deploymentAnnotation];
  return name && `${metadata.namespace}/${name}`;
}

export function podPath({ metadata }: Manifest): string {
  return `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;
}

/** Recognises a controller by its label or its image, since a kustomization may change either, or the name. */
export function controllerIn(pod: Manifest): Controller | undefined {
  const { namespace = '', labels } = pod.metadata;
  const containers: { image: string; args?: string[] }[] = pod.spec.containers;
  const name = controllerNames.find(
    (candidate) => labels?.app === candidate || containers.some(({ image }) => image.includes(`/${candidate}`)),
  );
  const args = containers[0]?.args ?? [];
  const scope = args.findLast((arg) => arg.startsWith('--watch-all-namespaces'));
  return (
    name && {
      name,
      namespace,
      watchesAllNamespaces: scope !== '--watch-all-namespaces=false',
      deployment: pod.metadata.annotations[deploymentAnnotation],
      serviceAccount: pod.spec.serviceAccountName ?? 'default',
      args,
    }
  );
}

/** The last value of a `--name=value` argument. */
export function flagOf(controller: Controller | undefined, name: string): string | undefined {
  return controller?.args.findLast((arg) => arg.startsWith(`--${name}=`))?.slice(name.length + 3);
}

/** For when the stand-in has stopped: nothing else would ever remove its pods. */
export async function removePods(api: KubeApi): Promise<void> {
  const pods = (await api.list('/api/v1/pods')).filter(deploymentKeyOf);
  await Promise.all(pods.map((pod) => api.delete(podPath(pod))));
}
