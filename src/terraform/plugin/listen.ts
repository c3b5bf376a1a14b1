import { once } from 'node:events';
import { createSecureServer, createServer, type Http2Server } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { resolve } from 'node:path';
import { messageOf } from '../../support/errors.js';
import { createScratch } from '../../support/scratch.js';
import { createIdentity } from './certificate.js';
import { type Service, serveProcedures, serverOptions } from './grpc.js';
import { log } from './log.js';

// macOS cuts a socket's path off at 103 bytes, and other characters may mean something in a URI or the handshake.
const usableSocketPath = /^[\w./+-]{1,103}$/;

/** Starts listening, and returns the handshake line that tells Terraform the address and the certificate to trust. */
export async function listen(service: Service, clientCertificate: string | undefined): Promise<string> {
  const { server, certificate } = createServerFor(clientCertificate);
  serveProcedures(server, service);
  const socket = process.platform === 'win32' ? undefined : await bindSocket(server);
  if (!socket) await once(server.listen({ host: '127.0.0.1', port: 0 }), 'listening');
  const address = socket ? `unix|${socket}` : `tcp|127.0.0.1:${(server.address() as AddressInfo).port}`;
  // Terraform's base64 decoder refuses padding.
  return `1|6|${address}|grpc|${certificate.toString('base64').replaceAll('=', '')}\n`;
}

/** Terraform sends no certificate when `TF_DISABLE_PLUGIN_TLS` is set, and then speaks without TLS. */
function createServerFor(clientCertificate: string | undefined): { server: Http2Server; certificate: Buffer } {
  if (!clientCertificate) return { server: createServer(serverOptions), certificate: Buffer.alloc(0) };
  const { certificate, privateKey: key } = createIdentity();
  const tls = { cert: certificate.toString(), key, ca: clientCertificate, requestCert: true, rejectUnauthorized: true };
  return { server: createSecureServer({ ...serverOptions, ...tls }), certificate: certificate.raw };
}

/** Returns undefined if the temporary folder cannot hold a socket. The socket's folder is removed at exit. */
async function bindSocket(server: Http2Server): Promise<string | undefined> {
  try {
    const path = resolve(createScratch().path, 'plugin');
    if (!usableSocketPath.test(path)) throw new Error(`${path} is too long or has special characters`);
    await once(server.listen({ path }), 'listening');
    return path;
  } catch (error) {
    log('debug', `Listening on a loopback port instead of a socket: ${messageOf(error)}`);
    return undefined;
  }
}
