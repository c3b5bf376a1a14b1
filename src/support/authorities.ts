import { readdirSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { createSecureContext, rootCertificates, type SecureContext, type SecureContextOptions } from 'node:tls';
import { remember } from './remember.js';
import { readIfReadable } from './text-file.js';

const systemBundles = ['/etc/ssl/certs/ca-certificates.crt', '/etc/pki/tls/certs/ca-bundle.crt', '/etc/ssl/cert.pem'];
/** Parsing some hundred certificates takes tens of milliseconds, and a fleet opens hundreds of agents. */
const machineContexts = new Map<string, SecureContext>();

/** As in Go, every certificate in `ca` is a trust anchor, root or not. Without `ca`, the machine's authorities are used. */
export function trustContext({ ca, cert, key }: Pick<SecureContextOptions, 'ca' | 'cert' | 'key'> = {}): SecureContext {
  const create = (): SecureContext =>
    createSecureContext({ ca: ca ?? machineAuthorities(), cert, key, allowPartialTrustChain: true });
  return ca || cert ? create() : remember(machineContexts, namedAuthorityFiles().join(delimiter), create);
}

/** The authorities that kubectl or Node would trust on this machine, as PEM. Like them, we skip unreadable files. */
export function machineAuthorities(): string[] {
  const system = systemBundles.map(readIfReadable).find(Boolean) ?? '';
  const texts = [...namedAuthorityFiles().map(readIfReadable), system, ...rootCertificates];
  const certificates = texts.flatMap(
    (text) => text.match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g) ?? [],
  );
  // Node and the system have mostly the same ones, with other line lengths, and every Git command parses them all.
  return [...new Map(certificates.map((pem) => [pem.replace(/\s/g, ''), pem])).values()];
}

export function namedAuthorityFiles(): string[] {
  const { SSL_CERT_FILE = '', SSL_CERT_DIR = '', NODE_EXTRA_CA_CERTS = '' } = process.env;
  const filesIn = (folder: string): string[] => {
    try {
      return readdirSync(folder).map((name) => join(folder, name));
    } catch {
      return [];
    }
  };
  return [SSL_CERT_FILE, NODE_EXTRA_CA_CERTS, ...SSL_CERT_DIR.split(delimiter).flatMap(filesIn)].filter(Boolean);
}
