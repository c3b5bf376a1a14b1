import { join } from 'node:path';
import { reservePort } from './ports.js';
import { startDaemon } from './processes.js';
import { program } from './programs.js';

export interface Etcd {
  readonly url: string;
  stop(): Promise<void>;
}

/** One store for many clusters. It trades durability for speed. */
export async function startEtcd(dir: string): Promise<Etcd> {
  const command = await program('etcd');
  const [client, peer] = await Promise.all([reservePort(), reservePort()]);
  const url = `http://127.0.0.1:${client.number}`;
  const peerUrl = `http://127.0.0.1:${peer.number}`;
  const args = [
    `--data-dir=${join(dir, 'etcd')}`,
    `--listen-client-urls=${url}`,
    `--advertise-client-urls=${url}`,
    `--listen-peer-urls=${peerUrl}`,
    `--initial-advertise-peer-urls=${peerUrl}`,
    `--initial-cluster=default=${peerUrl}`,
    '--unsafe-no-fsync',
    '--quota-backend-bytes=8000000000',
    '--logger=zap',
    '--log-level=error',
  ];
  // etcd 3.4 refuses to start on Arm without this.
  const env = process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : {};
  const daemon = startDaemon(command, args, { env, log: join(dir, 'etcd.log') });
  const stop = async (): Promise<void> => {
    await daemon.stop();
    client.release();
    peer.release();
  };
  try {
    await daemon.until(async () => (await (await fetch(`${url}/health`)).text()).includes('true'));
  } catch (error) {
    await stop();
    throw error;
  }
  return { url, stop };
}
