import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { type AddressInfo, createServer, type Server, type Socket } from 'node:net';

export interface Port {
  readonly number: number;
  release(): void;
}

/**
 * A TCP port for a program that cannot pick its own. It lies below the range that the kernel hands out, and
 * holding the UDP port of the same number keeps other labs off it, even while the program restarts.
 */
export async function reservePort(): Promise<Port> {
  for (let attempt = 1; ; attempt++) {
    const number = randomInt(20_000, 32_000);
    const claim = createSocket('udp4').unref();
    try {
      await once(claim.bind(number, '127.0.0.1'), 'listening');
      const probe = createServer();
      await once(probe.listen(number, '127.0.0.1'), 'listening');
      await once(probe.close(), 'close');
      return { number, release: () => void claim.close() };
    } catch (error) {
      claim.close();
      if (attempt === 100) throw error;
    }
  }
}

/** Serves on a free loopback port. `close` also cuts the connections that are still open. */
export async function listenOnLoopback(server: Server): Promise<{ port: number; close(): Promise<void> }> {
  const sockets = new Set<Socket>();
  server.on('connection', (socket) => sockets.add(socket.once('close', () => sockets.delete(socket))));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    port: (server.address() as AddressInfo).port,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const socket of sockets) socket.destroy();
      await closed;
    },
  };
}
