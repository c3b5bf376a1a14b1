import { countRequests, readWrites, type Write } from './audit.js';
import type { Identity } from './certificates.js';
import type { ControlPlane } from './control-plane.js';
import type { Connection, KubeApi, Manifest } from './kube-api.js';
import { parseManifests, untilDefined } from './manifests.js';
import { outputOf } from './processes.js';
import { program } from './programs.js';
import { removePods } from './stand-in/pods.js';
import { startStandIn } from './stand-in/start.js';

export interface ClusterOptions {
  /** Whether the stand-in for Flux's controllers and the kubelet runs. It does by default. */
  readonly controllers?: boolean;
  /** Whether `requestCount` includes reads. */
  readonly auditsReads?: boolean;
}

/** `token` and `kubeconfig` belong to the user `admin`. The methods act as the user `lab`. */
export interface Cluster extends Connection, Pick<KubeApi, 'get' | 'list' | 'patch' | 'delete'> {
  /** Holds the logs of the stand-in and of real controllers. */
  readonly dir: string;
  /** The path of a kubeconfig whose one context is `lab`. */
  readonly kubeconfig: string;
  /** The token of the user `nobody`, who has no rights until a test binds a role to it. */
  readonly nobodyToken: string;
  /** The group `system:masters` may do anything. */
  clientCertificate(user: string, groups?: readonly string[]): Identity;
  /** Forced server-side apply, in the given order, waiting for each CRD. The field manager is `lab` by default. */
  apply(objects: string | object | readonly object[], options?: { readonly fieldManager?: string }): Promise<void>;
  /** Returns the standard output, and throws if kubectl fails. */
  kubectl(...args: string[]): Promise<string>;
  /** Every write so far by the code under test. With `all`, those of the users `lab` and `stand-in` too. */
  writes(options?: { readonly all?: boolean }): Promise<Write[]>;
  /** How many requests the code under test has made so far. */
  requestCount(): Promise<number>;
  /** Replaces the cluster with an empty one that has the same address and credentials. */
  rebuild(): Promise<void>;
  /** Restarts the API server, which cuts every watch. `whileDown` runs while connections are refused. */
  restart(whileDown?: () => Promise<unknown>): Promise<void>;
  /** Stops the stand-in and removes its pods. Statuses and finalizers stay as they are. */
  stopControllers(): Promise<void>;
  startControllers(): Promise<void>;
  /** Connections are refused from then on. */
  stop(): Promise<void>;
}

interface OpenCluster {
  readonly cluster: Cluster;
  /** Stops the stand-in, and leaves the control plane running. */
  stop(): Promise<void>;
}

/** Adds the stand-in to a control plane. The caller stops or passes on the control plane afterwards. */
export async function openCluster(
  dir: string,
  controlPlane: ControlPlane,
  options: ClusterOptions = {},
): Promise<OpenCluster> {
  const { credentials, api, auditLog } = controlPlane;
  let stopStandIn: (() => Promise<void>) | undefined;

  const startControllers = async (): Promise<void> => {
    stopStandIn ??= await startStandIn(dir, credentials);
  };
  const killStandIn = async (): Promise<void> => {
    await stopStandIn?.();
    stopStandIn = undefined;
  };
  if (options.controllers ?? true) await startControllers();

  const cluster: Cluster = {
    ...credentials.connection('admin'),
    dir,
    kubeconfig: credentials.kubeconfig('admin'),
    nobodyToken: credentials.connection('nobody').token,
    clientCertificate: credentials.authority.clientCertificate,
    get: api.get,
    list: api.list,
    patch: api.patch,
    delete: api.delete,
    async apply(objects, { fieldManager = 'lab' } = {}) {
      for (const object of typeof objects === 'string' ? parseManifests(objects) : ([objects].flat() as Manifest[])) {
        await api.applyAs(fieldManager, object);
        await untilDefined(api, [object]);
      }
    },
    kubectl: async (...args) =>
      outputOf(await program('kubectl'), args, { env: { HOME: dir, KUBECONFIG: credentials.kubeconfig('lab') } }),
    writes: async ({ all = false } = {}) =>
      (await readWrites(auditLog)).filter(({ user }) => all || (user !== 'lab' && user !== 'stand-in')),
    requestCount: () => countRequests(auditLog),
    async rebuild() {
      const hadControllers = stopStandIn !== undefined;
      await killStandIn();
      await controlPlane.rebuild();
      if (hadControllers) await startControllers();
    },
    restart: controlPlane.restart,
    startControllers,
    async stopControllers() {
      await killStandIn();
      await removePods(api);
    },
    stop: async () => void (await Promise.all([killStandIn(), controlPlane.stop()])),
  };
  return { cluster, stop: killStandIn };
}
