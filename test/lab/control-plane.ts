import { randomUUID } from 'node:crypto';
import { truncate } from 'node:fs/promises';
import { join } from 'node:path';
import { type Credentials, writeCredentials } from './credentials.js';
import { restoreSnapshot, type Snapshot, takeSnapshot } from './etcd-snapshot.js';
import { eventually } from './eventually.js';
import { connectTo, type KubeApi } from './kube-api.js';
import { startApiServer, startControllerManager } from './kube-daemons.js';
import { reservePort } from './ports.js';
import type { Daemon } from './processes.js';

/** kube-apiserver and kube-controller-manager, at one address and with one set of credentials. */
export interface ControlPlane {
  readonly credentials: Credentials;
  /** Acts as the user `lab`. */
  readonly api: KubeApi;
  readonly auditLog: string;
  /** False after `stop`, and while the API server restarts. */
  isRunning(): boolean;
  /** Keeps the stored objects. `whileDown` runs while connections are refused. */
  restart(whileDown?: () => Promise<unknown>): Promise<void>;
  /** Starts over with an empty store, so that even the system's namespaces get new UIDs. */
  rebuild(): Promise<void>;
  /** Brings back the objects of the last start from an empty store, and no others, while the API server keeps running. */
  reset(): Promise<void>;
  stop(): Promise<void>;
}

export async function startControlPlane(dir: string, etcdUrl: string, auditsReads = false): Promise<ControlPlane> {
  const port = await reservePort();
  const credentials = await writeCredentials(dir, `https://127.0.0.1:${port.number}`);
  const api = connectTo(credentials.connection('lab'), 'lab');
  const auditLog = join(dir, 'audit.log');
  const servedGroups = async (): Promise<string> => JSON.stringify((await api.get('/apis'))?.groups);

  let etcdPrefix: string;
  let initial: { snapshot: Snapshot; groups: string };
  let server: Daemon | undefined;
  let manager: Daemon | undefined;
  let stopped: Promise<void> | undefined;

  const boot = async (): Promise<void> => {
    const options = { dir, port: port.number, etcdUrl, etcdPrefix, auditLog, auditsReads, credentials, api };
    server = await startApiServer(options);
    manager = await startControllerManager(dir, credentials);
  };
  const bootEmpty = async (): Promise<void> => {
    etcdPrefix = `/${randomUUID()}`;
    await boot();
    initial = { snapshot: await takeSnapshot(etcdUrl, etcdPrefix), groups: await servedGroups() };
  };
  const shutDown = async (): Promise<void> => {
    const daemons = [manager, server];
    [manager, server] = [undefined, undefined];
    await Promise.all(daemons.map((daemon) => daemon?.stop()));
  };
  const stop = async (): Promise<void> => {
    await shutDown();
    api.close();
    port.release();
  };
  await bootEmpty().catch((error) => stop().then(() => Promise.reject(error)));

  return {
    credentials,
    api,
    auditLog,
    isRunning: () => server !== undefined,
    async restart(whileDown) {
      await shutDown();
      try {
        await whileDown?.();
      } finally {
        await boot();
      }
    },
    async rebuild() {
      await shutDown();
      await truncate(auditLog);
      await bootEmpty();
    },
    async reset() {
      // Its queues and its graph of owners are about the objects that go now.
      await manager?.stop();
      // The API server may write again while it learns of the deletions, such as the APIService of a CRD.
      await eventually(async () => {
        const changes = await restoreSnapshot(initial.snapshot);
        return changes === 0 && (await servedGroups()) === initial.groups;
      });
      await truncate(auditLog);
      manager = await startControllerManager(dir, credentials);
    },
    stop: () => (stopped ??= stop()),
  };
}
