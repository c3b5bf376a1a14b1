import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { kubeconfigFor } from '../credentials.js';
import type { KubeApi } from '../kube-api.js';
import { type Port, reservePort } from '../ports.js';
import { type Daemon, startDaemon } from '../processes.js';
import { type Controller, flagOf, type Runtime } from './pods.js';
import type { StandInSettings } from './start.js';

/** The lab's own come after the Deployment's, and so override them. */
const loopbackArgs = ['--metrics-addr=0', '--health-addr=127.0.0.1:0', '--events-addr='];
const restartMs = 1000;
const maxStarts = 100;

/**
 * Runs the executables in `folder` for as long as their pods exist, with the pod's arguments and a token of its
 * ServiceAccount, and with every address on loopback.
 */
export function runRealControllers(folder: string, api: KubeApi, { dir, connection }: StandInSettings): Runtime {
  const artifactPorts = new Map<string, Promise<Port>>();

  const addressOf = async (key: string): Promise<string> => {
    const port = artifactPorts.get(key) ?? reservePort();
    artifactPorts.set(key, port);
    return `127.0.0.1:${(await port).number}`;
  };

  const launch = async (controller: Controller): Promise<Daemon> => {
    const { name, namespace, deployment, serviceAccount } = controller;
    const token = await tokenOf(api, namespace, serviceAccount);
    const home = await mkdtemp(join(dir, `${name}-`));
    const kubeconfig = join(home, 'kubeconfig');
    await writeFile(kubeconfig, kubeconfigFor(serviceAccount, { ...connection, token }), { mode: 0o600 });
    const args = [
      ...controller.args.map((arg) => arg.replaceAll('$(RUNTIME_NAMESPACE)', namespace)),
      ...loopbackArgs,
      // Outside a pod it cannot find the lease's namespace.
      '--enable-leader-election=false',
    ];
    // A shard's two controllers share a selector, and so an address. That of an earlier stand-in may linger in a status.
    const selector = flagOf(controller, 'watch-label-selector') ?? '';
    const key = `${namespace}/${selector.startsWith('!') ? '' : selector}`;
    const [artifacts, generated] = await Promise.all([addressOf(key), addressOf(`${key} generated`)]);
    if (name === 'source-controller' || name === 'source-watcher') {
      const storage = await mkdtemp(join(home, 'storage-'));
      // The readers tell source-watcher's artifacts by their host's name, and then put the address from `env` in its place.
      const [address, advertised] =
        name === 'source-watcher' ? [generated, 'source-watcher.localhost'] : [artifacts, artifacts];
      args.push(`--storage-path=${storage}`, `--storage-addr=${address}`, `--storage-adv-addr=${advertised}`);
    }
    const env = {
      PATH: process.env.PATH,
      // The Git server tells their requests from the flux CLI's by this, as both use go-git.
      GO_GIT_USER_AGENT_EXTRA: 'lab-controller',
      HOME: home,
      TMPDIR: home,
      KUBECONFIG: kubeconfig,
      RUNTIME_NAMESPACE: namespace,
      SOURCE_CONTROLLER_LOCALHOST: artifacts,
      SOURCE_WATCHER_LOCALHOST: generated,
    };
    return startDaemon(join(folder, name), args, { env, log: join(dir, `${namespace}.${deployment}.log`) });
  };

  /** As a kubelet does, it starts the program again after an exit, or if its account was not there yet. */
  const supervise = async (controller: Controller, stopped: Promise<'stopped'>): Promise<void> => {
    for (let starts = 0; starts < maxStarts; starts++) {
      const daemon = await launch(controller).catch(console.error);
      const pause = Promise.resolve(daemon?.ended).then(() => sleep(restartMs));
      if ((await Promise.race([stopped, pause])) === 'stopped') return daemon?.stop();
    }
  };

  // During a rollout the new pod starts before the old one ends, and both would want the same port.
  const latest = new Map<string, () => Promise<void>>();
  return {
    start(controller) {
      const key = `${controller.namespace}/${controller.deployment}`;
      let askToStop: (reason: 'stopped') => void;
      const stopped = new Promise<'stopped'>((resolve) => {
        askToStop = resolve;
      });
      const ended = Promise.resolve(latest.get(key)?.()).then(() => supervise(controller, stopped));
      const stop = (): Promise<void> => {
        askToStop('stopped');
        return ended;
      };
      latest.set(key, stop);
      return stop;
    },
  };
}

async function tokenOf(api: KubeApi, namespace: string, account: string): Promise<string> {
  const request = { apiVersion: 'authentication.k8s.io/v1', kind: 'TokenRequest', spec: { expirationSeconds: 86_400 } };
  return (await api.post(`/api/v1/namespaces/${namespace}/serviceaccounts/${account}/token`, request)).status.token;
}
