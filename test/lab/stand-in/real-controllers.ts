import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { type Port, reservePort } from '../ports.js';
import { type Daemon, startDaemon } from '../processes.js';
import type { Controller, Runtime } from './pods.js';
import type { StandInSettings } from './start.js';

/** Runs the executables in `folder` for as long as their pods exist, with every address on loopback. */
export function runRealControllers(folder: string, { dir, kubeconfig }: StandInSettings): Runtime {
  const artifactPorts = new Map<string, Promise<Port>>();

  const launch = async ({ name, namespace, watchesAllNamespaces }: Controller): Promise<Daemon> => {
    const artifactPort = artifactPorts.get(namespace) ?? reservePort();
    artifactPorts.set(namespace, artifactPort);
    const artifacts = `127.0.0.1:${(await artifactPort).number}`;
    const home = await mkdtemp(join(dir, `${name}-`));
    const args = [`--watch-all-namespaces=${watchesAllNamespaces}`, '--metrics-addr=0', '--health-addr=127.0.0.1:0'];
    if (name === 'source-controller') {
      const storage = await mkdtemp(join(home, 'storage-'));
      args.push(`--storage-path=${storage}`, `--storage-addr=${artifacts}`, `--storage-adv-addr=${artifacts}`);
    }
    const env = {
      PATH: process.env.PATH,
      HOME: home,
      TMPDIR: home,
      KUBECONFIG: kubeconfig,
      RUNTIME_NAMESPACE: namespace,
      SOURCE_CONTROLLER_LOCALHOST: artifacts,
    };
    return startDaemon(join(folder, name), args, { env, log: join(dir, `${namespace}.${name}.log`) });
  };

  // During a rollout the new pod starts before the old one ends, and both would want the same port.
  const latest = new Map<string, Promise<Daemon>>();
  return {
    start(controller) {
      const key = `${controller.namespace}/${controller.name}`;
      const daemon = Promise.resolve(latest.get(key))
        .then((previous) => previous?.stop())
        .then(() => launch(controller));
      latest.set(key, daemon);
      return async () => (await daemon).stop();
    },
  };
}
