import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { type ApiFront, startApiFront } from './api-front.js';
import { type ChartServer, type ChartServerOptions, startChartServer } from './chart-server.js';
import { type Cluster, type ClusterOptions, openCluster } from './cluster.js';
import { type ControlPlane, startControlPlane } from './control-plane.js';
import { type Etcd, startEtcd } from './etcd.js';
import { type FakeGithub, startFakeGithub } from './fake-github.js';
import { type FakeGitlab, startFakeGitlab } from './fake-gitlab.js';
import { type GitServer, type GitServerOptions, startGitServer } from './git-server.js';
import { type Gitea, startGitea } from './gitea.js';
import { type ObjectStore, startObjectStore } from './object-store.js';
import { type Registry, type RegistryOptions, startRegistry } from './registry.js';
import { borrowControlPlane, returnControlPlane, sharedFolder } from './shared-control-plane.js';
import { type SshServer, type SshServerOptions, startSshServer } from './ssh-server.js';
import { createWorkspace, type Workspace, type WorkspaceOptions } from './terraform.js';

export type { ApiFront } from './api-front.js';
export type { Cluster } from './cluster.js';
export { eventually } from './eventually.js';
export type { GitServer } from './git-server.js';
export type { LabHost } from './host.js';
export type { Registry } from './registry.js';
export type { Repository } from './repository.js';
export type { Workspace } from './terraform.js';

export interface Lab {
  /** A temporary folder that goes with the lab. Tests may put their own files in it. */
  readonly dir: string;
  cluster(options?: ClusterOptions): Promise<Cluster>;
  /** All that it has started. */
  clusters(): Cluster[];
  apiFront(cluster: Cluster): Promise<ApiFront>;
  gitServer(options?: GitServerOptions): Promise<GitServer>;
  sshServer(options?: SshServerOptions): Promise<SshServer>;
  registry(options?: RegistryOptions): Promise<Registry>;
  chartServer(options?: ChartServerOptions): Promise<ChartServer>;
  objectStore(): Promise<ObjectStore>;
  gitea(): Promise<Gitea>;
  github(): Promise<FakeGithub>;
  gitlab(): Promise<FakeGitlab>;
  workspace(options: WorkspaceOptions): Promise<Workspace>;
  /** Stops everything that the lab started, and removes its files. */
  stop(): Promise<void>;
}

interface Part {
  stop(): Promise<void>;
}

/** Real servers on loopback. Nothing runs until it is asked for. */
export async function startLab(): Promise<Lab> {
  const dir = await mkdtemp(join(tmpdir(), 'fluxstrap-lab-'));
  const parts: Promise<Part>[] = [];
  const clusters: Cluster[] = [];
  const borrowed: ControlPlane[] = [];
  let etcd: Promise<Etcd> | undefined;

  const own = <T extends Part>(part: Promise<T>): Promise<T> => {
    parts.push(part);
    return part;
  };
  const newControlPlane = async (clusterDir: string, { auditsReads }: ClusterOptions): Promise<ControlPlane> => {
    const folder = sharedFolder();
    // The audit policy is fixed when the API server starts.
    if (folder && !auditsReads) {
      const controlPlane = await borrowControlPlane(folder);
      borrowed.push(controlPlane);
      return controlPlane;
    }
    etcd ??= own(startEtcd(dir));
    return own(startControlPlane(clusterDir, (await etcd).url, auditsReads));
  };
  const newCluster = async (options: ClusterOptions = {}) => {
    const clusterDir = await mkdtemp(join(dir, 'cluster-'));
    const opened = await openCluster(clusterDir, await newControlPlane(clusterDir, options), options);
    clusters.push(opened.cluster);
    return opened;
  };

  return {
    dir,
    cluster: async (options) => (await own(newCluster(options))).cluster,
    clusters: () => [...clusters],
    apiFront: (cluster) => own(startApiFront(cluster)),
    gitServer: (options) => own(startGitServer(options)),
    sshServer: (options) => own(startSshServer(dir, options)),
    registry: (options) => own(startRegistry(dir, options)),
    chartServer: (options) => own(startChartServer(dir, options)),
    objectStore: () => own(startObjectStore(dir)),
    gitea: () => own(startGitea()),
    github: () => own(startFakeGithub(dir)),
    gitlab: () => own(startFakeGitlab(dir)),
    workspace: (options) => own(mkdtemp(join(dir, 'workspace-')).then((root) => createWorkspace(root, options))),
    async stop() {
      // A cluster that is still starting adds parts meanwhile.
      while (parts.length > 0) {
        // A part that failed to start has told its caller, and has cleaned up after itself.
        const started = await Promise.allSettled(parts.splice(0));
        await Promise.all(started.map((part) => part.status === 'fulfilled' && part.value.stop()));
      }
      // Last, so that nothing of this lab writes to them any more.
      await Promise.all(borrowed.splice(0).map(returnControlPlane));
      await rm(dir, { recursive: true, force: true, maxRetries: 5 });
    },
  };
}
