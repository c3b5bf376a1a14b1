import { resolve } from 'node:path';
import { promisify } from 'node:util';
import { type Server, ServerCredentials } from '@grpc/grpc-js';
import { messageOf } from '../../support/errors.js';
import { createScratch } from '../../support/scratch.js';
import { createIdentity } from './certificate.js';
import { log } from './log.js';

// macOS cuts a socket's path off at 103 bytes, and other characters may mean something in a URI or the handshake.
const usableSocketPath = /^[\w./+-]{1,103}$/;

/** Starts listening, and gives the line that tells Terraform where, and which certificate to trust. */
export async function listen(server: Server, clientCertificate: string | undefined): Promise<string> {
  const { credentials, certificate } = secure(clientCertificate);
  const bind = (address: string): Promise<number> => promisify(server.bindAsync).call(server, address, credentials);
  const socket = process.platform === 'win32' ? undefined : await bindSocket(bind);
  const address = socket ? `unix|${socket}` : `tcp|127.0.0.1:${await bind('127.0.0.1:0')}`;
  // Terraform's base64 decoder refuses padding.
  return `1|6|${address}|grpc|${certificate.toString('base64').replaceAll('=', '')}\n`;
}

/** Terraform sends no certificate when `TF_DISABLE_PLUGIN_TLS` is set, and then speaks without TLS. */
function secure(clientCertificate: string | undefined): { credentials: ServerCredentials; certificate: Buffer } {
  if (!clientCertificate) return { credentials: ServerCredentials.createInsecure(), certificate: Buffer.alloc(0) };
  const { certificate, privateKey } = createIdentity();
  const pair = { cert_chain: Buffer.from(certificate.toString()), private_key: Buffer.from(privateKey) };
  return {
    credentials: ServerCredentials.createSsl(Buffer.from(clientCertificate), [pair], true),
    certificate: certificate.raw,
  };
}

/** Gives undefined where the temporary folder cannot hold a socket. The socket's folder goes when the process exits. */
async function bindSocket(bind: (address: string) => Promise<number>): Promise<string | undefined> {
  try {
    const path = resolve(createScratch().path, 'plugin');
    if (!usableSocketPath.test(path)) throw new Error(`${path} is too long or has special characters`);
    await bind(`unix:${path}`);
    return path;
  } catch (error) {
    log('debug', `Listening on a loopback port instead of a socket: ${messageOf(error)}`);
    return undefined;
  }
}
