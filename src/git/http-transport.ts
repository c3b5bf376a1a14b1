import { readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import type { HttpLogin } from '../spec/git-access.js';
import { machineAuthorities, namedAuthorityFiles } from '../support/authorities.js';
import { encodeBasic } from '../support/basic-login.js';
import { FluxstrapError, messageOf } from '../support/errors.js';
import { TrustError } from './fault.js';
import { isConnecting, readHttpAnswer } from './http-answer.js';
import type { Direction, GitConfig, Transport } from './transport.js';
import type { Remote } from './types.js';
import { userNetworkConfig } from './user-settings.js';

const defaults: GitConfig = {
  // A connection that is silent for this many seconds has stalled.
  'http.lowspeedlimit': '1',
  'http.lowspeedtime': '30',
  // A larger push takes an extra request and chunked encoding, which some proxies refuse.
  'http.postbuffer': '32m',
};

/**
 * `folder` is private and lasts as long as the transport is used. The login goes with the first request, so there is no
 * 401 challenge: a fetch takes three requests (capabilities, the tip, the pack) and a push two (the refs, the pack).
 */
export async function openHttpTransport(
  remote: Remote,
  login: HttpLogin,
  folder: string,
  signal: AbortSignal,
): Promise<Transport> {
  const { certificateAuthority } = remote;
  const userConfig = await userNetworkConfig(remote.url, folder, signal);
  // Some builds of Git ignore SSL_CERT_FILE and the other variables that name authorities.
  const needsBundle = certificateAuthority || (remote.url.startsWith('https:') && namedAuthorityFiles().length > 0);
  const bundle = needsBundle && (await writeBundle(certificateAuthority ?? '', userConfig, folder));
  const { credential, authorization, secrets } = readLogin(login);
  return {
    env: {
      GIT_ALLOW_PROTOCOL: 'http:https',
      // Git shows the status, Retry-After and Location only in its trace.
      GIT_TRACE_CURL: '2',
      GIT_TRACE_CURL_NO_DATA: '1',
      ...(bundle && { GIT_SSL_CAINFO: bundle }),
    },
    idleTimeout: connectTimeout({ ...defaults, ...userConfig }),
    credential,
    configFor: (url) => ({
      ...defaults,
      ...userConfig,
      ...(bundle && { 'http.schannelusesslcainfo': 'true' }),
      ...(authorization && loginConfig(authorization, url)),
    }),
    answerIn: (output) => readHttpAnswer(output, secrets),
    loginAdvice: (access) => loginAdvice(login, access),
  };
}

/** Git's low-speed limit applies only once the request is sent. While connecting, curl would wait for five minutes. */
function connectTimeout(config: GitConfig): Transport['idleTimeout'] {
  const seconds = Number(process.env.GIT_HTTP_LOW_SPEED_TIME ?? config['http.lowspeedtime']);
  return seconds > 0 ? { milliseconds: Math.min(seconds, 300) * 1000, isWaiting: isConnecting } : undefined;
}

function loginConfig(authorization: string, url: string): GitConfig {
  if (/\p{Cc}/u.test(authorization)) {
    throw new FluxstrapError('invalid-input', {
      summary: 'The bearer token for Git holds a line break or another control character',
      remedy: 'Give the token alone, on one line.',
    });
  }
  return {
    [`http.${url}.extraheader`]: `Authorization: ${authorization}`,
    // Git would go on sending the header to whichever host it was redirected to.
    'http.followredirects': 'false',
    // Git prints the body of a 401 only after a credential helper has answered. The header above is still the login.
    'credential.helper': '!echo username=; echo password=; :',
  };
}

/** A login's description for messages, its Authorization header, and the texts to mask in Git's output. */
function readLogin(login: HttpLogin): { credential: string; authorization?: string; secrets: string[] } {
  if (login.kind === 'none') return { credential: 'no credentials', secrets: [] };
  if (login.kind === 'bearer') {
    const token = login.token.trim();
    return { credential: 'a bearer token', authorization: `Bearer ${token}`, secrets: [token] };
  }
  const { username, password } = login;
  const encoded = encodeBasic(username, password);
  const credential = `a user name ${password ? 'with a password or token' : 'without a password'} (HTTP basic)`;
  // Some hosts take a token as the user name. A short name is no token, and masking `git` would garble Git's messages.
  const secrets = [encoded, password, password && username.length < 8 ? '' : username];
  return { credential, authorization: `Basic ${encoded}`, secrets };
}

function loginAdvice(login: HttpLogin, access: Direction): string {
  if (login.kind === 'none')
    return `Set \`git.http.username\` and \`git.http.password\` to a login that may ${access}.`;
  if (access === 'write') {
    return 'Give the account, and the scopes of its token, write access to the repository. Check that it is not archived or a mirror.';
  }
  const check = 'is correct, has not expired and may read this repository.';
  return login.kind === 'bearer'
    ? `Check that \`git.http.bearerToken\` ${check} Many hosts take tokens only as the password of a basic login.`
    : `Check \`git.http.username\`, and that \`git.http.password\` ${check} Most hosts want an access token, not the account's password.`;
}

/** Git takes a single file of authorities, so ours is joined with the one that it would have used. */
async function writeBundle(authority: string, userConfig: GitConfig, folder: string): Promise<string> {
  const path = join(folder, 'authorities.pem');
  await writeFile(path, `${authority.replace(/^\uFEFF/, '')}\n${await usersAuthorities(userConfig)}`);
  return path;
}

async function usersAuthorities(userConfig: GitConfig): Promise<string> {
  const path = process.env.GIT_SSL_CAINFO || userConfig['http.sslcainfo']?.replace(/^~(?=\/)/, homedir);
  if (!path) return machineAuthorities().join('\n');
  return readFile(path, 'utf8').catch((error: unknown) => {
    throw new TrustError('invalid-input', {
      summary: `Could not read Git's certificate authorities from ${path}`,
      detail: messageOf(error),
      remedy: 'Correct GIT_SSL_CAINFO, or http.sslCAInfo in your Git configuration.',
    });
  });
}
