import type { FluxstrapError } from '../support/errors.js';
import { GitFault, TrustError } from './fault.js';

/** The stages of a fetch, in order. `trust` is the check of the server's certificate or host key. */
export const fetchLinks = ['name', 'connection', 'trust', 'login', 'read'] as const;

export type FetchLink = (typeof fetchLinks)[number];

export interface BrokenLink {
  readonly link: FetchLink;
  /** Whether the failure shows that the earlier stages work. A local failure does not. */
  readonly provesEarlier: boolean;
}

/**
 * Finds the stage at which a fetch from `host` failed. We do no DNS lookup, since only the transport knows its proxies
 * and aliases.
 */
export function brokenLink(error: FluxstrapError, host: string): BrokenLink {
  if (error instanceof GitFault) return placeFault(error, host);
  if (error.field === 'git.branch') return { link: 'read', provesEarlier: true };
  if (/\.ssh\.(privateKey|password)$/.test(error.field ?? '') || error.code.startsWith('host')) {
    return { link: 'login', provesEarlier: false };
  }
  const isOfTrust = error instanceof TrustError || error.field?.endsWith('.knownHosts');
  return { link: isOfTrust ? 'trust' : 'connection', provesEarlier: false };
}

/** The patterns match the output of git, curl and ssh, which `detail` quotes. */
function placeFault({ kind, status, detail = '' }: GitFault, host: string): BrokenLink {
  const at = (link: FetchLink): BrokenLink => ({ link, provesEarlier: true });
  switch (kind) {
    case 'certificate':
    case 'host-key':
      return at('trust');
    case 'denied':
      return at(status === 401 || /Permission denied \(|Too many authentication/.test(detail) ? 'login' : 'read');
    case 'unreachable':
    case 'transient':
    case 'proxy':
      if (/Could(n't| not) resolve/.test(detail)) return at('name');
      if (/wrong version number|unexpected TLS packet/.test(detail)) return at('trust');
      // If the connection to a proxy failed, we do not know whether the host's name resolves.
      return { link: 'connection', provesEarlier: dialledHost(detail) === host.toLowerCase() };
    default:
      return /Unable to negotiate/.test(detail) ? at('connection') : at('read');
  }
}

function dialledHost(detail: string): string | undefined {
  return /connect to (?:host )?(\S+) port \d+\b(?! via)/.exec(detail)?.[1]?.toLowerCase();
}
