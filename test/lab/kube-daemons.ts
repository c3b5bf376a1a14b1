import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { auditPolicy } from './audit.js';
import type { Credentials } from './credentials.js';
import type { KubeApi } from './kube-api.js';
import { type Daemon, startDaemon } from './processes.js';
import { program } from './programs.js';

export interface ApiServerOptions {
  readonly dir: string;
  readonly port: number;
  readonly etcdUrl: string;
  /** Where in etcd this cluster lives. A new prefix is an empty cluster. */
  readonly etcdPrefix: string;
  readonly auditLog: string;
  readonly auditsReads: boolean;
  readonly credentials: Credentials;
  readonly api: KubeApi;
}

// Most of a start is spent allocating, so collecting less often saves processor time.
const env = { GOGC: '400', GOMEMLIMIT: '700MiB' };

// Flux has no use for these API groups, and each costs start-up time and memory.
const unusedGroups = ['certificates', 'flowcontrol.apiserver', 'node', 'resource', 'storage'];

/** The API server creates these just after it reports ready. */
const systemObjects = [
  ...['default', 'kube-system', 'kube-public', 'kube-node-lease'].map((name) => `/api/v1/namespaces/${name}`),
  '/api/v1/namespaces/default/services/kubernetes',
];

export async function startApiServer(options: ApiServerOptions): Promise<Daemon> {
  const { dir, api } = options;
  const policyFile = join(dir, 'audit-policy.json');
  await writeFile(policyFile, JSON.stringify(auditPolicy(options.auditsReads)));
  const log = join(dir, 'kube-apiserver.log');
  const server = startDaemon(await program('kube-apiserver'), serverFlags(options, policyFile), { env, log });
  try {
    await server.until(async () => {
      const isReady = (await api.open('/readyz')).resume().statusCode === 200;
      return isReady && !(await Promise.all(systemObjects.map(api.get))).includes(undefined);
    });
  } catch (error) {
    await server.stop();
    throw error;
  }
  return server;
}

/** The two controllers that make deletion real. Nothing waits for them: they catch up on what was deleted meanwhile. */
export async function startControllerManager(dir: string, credentials: Credentials): Promise<Daemon> {
  const log = join(dir, 'kube-controller-manager.log');
  return startDaemon(await program('kube-controller-manager'), managerFlags(credentials), { env, log });
}

function serverFlags(options: ApiServerOptions, policyFile: string): string[] {
  return [
    ...options.credentials.serverFlags,
    `--secure-port=${options.port}`,
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    '--endpoint-reconciler-type=none',
    '--service-cluster-ip-range=10.96.0.0/16',
    '--service-account-issuer=https://localhost',
    '--authorization-mode=RBAC',
    `--etcd-servers=${options.etcdUrl}`,
    `--etcd-prefix=${options.etcdPrefix}`,
    // Compaction is for the whole store, which other clusters share, and it would expire the server's own watches.
    '--etcd-compaction-interval=0',
    '--etcd-count-metric-poll-period=0',
    '--etcd-db-metric-poll-interval=0',
    `--audit-policy-file=${policyFile}`,
    `--audit-log-path=${options.auditLog}`,
    '--profiling=false',
    '--enable-priority-and-fairness=false',
    '--watch-cache=false',
    `--runtime-config=${unusedGroups.map((group) => `${group}.k8s.io/v1=false`).join(',')}`,
    // These depend on the groups above, or on controllers that do not run here.
    '--disable-admission-plugins=ServiceAccount,RuntimeClass,DefaultStorageClass,PersistentVolumeClaimResize',
  ];
}

function managerFlags(credentials: Credentials): string[] {
  return [
    `--kubeconfig=${credentials.kubeconfig('system:kube-controller-manager')}`,
    '--controllers=namespace-controller,garbage-collector-controller',
    '--secure-port=0',
    '--leader-elect=false',
    '--kube-api-qps=1000',
    '--kube-api-burst=1000',
  ];
}
