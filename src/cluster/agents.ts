import type { Agent } from 'node:http';
import { isIP } from 'node:net';
import { checkServerIdentity, type SecureContext } from 'node:tls';
import { createAgent } from '../support/agent.js';
import { trustContext } from '../support/authorities.js';
import { FluxstrapError, messageOf } from '../support/errors.js';
import { chooseProxy } from '../support/proxy.js';
import { remember } from '../support/remember.js';
import type { ServerAccess } from './access.js';
import type { Credential } from './credential.js';

/**
 * In milliseconds. It is short, since hundreds of installs may be waiting for one push or for Flux, each with a pool of its
 * own. It must outlast the pause between two renewals of a run's lease, or each of those would cost a TLS handshake.
 */
const idleSocketTimeoutMs = 2000;

/** A pool of connections for each client certificate, since a connection cannot change its certificate. */
export function createAgents(
  { endpoint, identity }: ServerAccess,
  signal: AbortSignal,
): (credential: Credential) => Agent {
  const { ca, insecure, serverName } = endpoint;
  const url = new URL(endpoint.server);
  const proxy = chooseProxy(url, endpoint.proxyUrl);
  const agents = new Map<string | undefined, Agent>();

  const contextFor = ({ cert, key }: Credential): SecureContext => {
    try {
      if (cert && !key) throw new Error('The certificate has no key.');
      return trustContext({ ca, cert, key });
    } catch (error) {
      throw new FluxstrapError('cluster-login', {
        summary: `Cannot log in to ${endpoint.server} with ${identity}`,
        detail: messageOf(error),
        remedy: 'Give a client certificate and its own key, both as PEM and without a passphrase.',
      });
    }
  };
  return (credential) =>
    remember(agents, credential.cert, () =>
      createAgent(url, {
        signal,
        proxy,
        idleSocketTimeoutMs,
        tls: {
          secureContext: contextFor(credential),
          rejectUnauthorized: !insecure,
          ...(serverName && {
            // TLS has no way to ask for a server by IP address.
            servername: isIP(serverName) ? '' : serverName,
            checkServerIdentity: (_, certificate) => checkServerIdentity(serverName, certificate),
          }),
        },
      }),
    );
}
