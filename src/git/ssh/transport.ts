import type { SshLogin } from '../../spec/git-access.js';
import { shellWords } from '../../support/shell.js';
import { TrustError } from '../fault.js';
import type { Answer, Direction, Transport } from '../transport.js';
import { emptyConfigFile } from '../transport.js';
import type { HostTrust, Remote } from '../types.js';
import { loadLoginKey, plainText } from './keys.js';
import { algorithmsFor, formatKnownHosts } from './known-hosts.js';
import { fingerprintOf } from './public-key.js';
import { knownHostsFile, openRoute, type SshOptions, sshEnvironment } from './route.js';
import { UserConfig } from './user-config.js';

const identityFile = 'ssh-identity';
const onlyOurKey: SshOptions = {
  IdentityFile: identityFile,
  IdentitiesOnly: 'yes',
  IdentityAgent: 'none',
  PreferredAuthentications: 'publickey',
};
const origins: Readonly<Record<HostTrust['origin'], string>> = {
  pin: 'Pinned',
  cluster: "In the cluster's Secret",
  user: 'In your known_hosts',
  scan: 'Seen earlier in this run',
};

/** The transport lasts until `signal` aborts. */
export async function openSshTransport(remote: Remote, login: SshLogin, signal: AbortSignal): Promise<Transport> {
  const { hostTrust } = remote;
  if (!hostTrust) throw new TypeError('An SSH remote needs host keys');
  const key = login.key && (await loadLoginKey(login.key));
  const algorithms = offeredAlgorithms(remote.url, hostTrust, login);
  const url = new URL(remote.url);
  const config = await UserConfig.read(url, signal);
  const keys = key ? [`the key ${fingerprintOf(key.publicLine)}`] : await config.describeKeys(signal);
  const route = await openRoute(url, config, signal);
  const options = route.argumentsWith({
    StrictHostKeyChecking: 'yes',
    HostKeyAlgorithms: algorithms.join(','),
    ...(key && onlyOurKey),
  });
  return {
    env: {
      ...sshEnvironment,
      GIT_ALLOW_PROTOCOL: 'ssh',
      GIT_SSH_VARIANT: 'ssh',
      // The IdentityFile lines of a configuration would be offered beside ours, whatever IdentitiesOnly says.
      GIT_SSH_COMMAND: shellWords(['ssh', ...(key ? ['-F', emptyConfigFile] : []), ...options]),
    },
    files: {
      [knownHostsFile]: formatKnownHosts('*', hostTrust.keys),
      ...(key && { [identityFile]: plainText(key.key) }),
    },
    credential: `the user ${JSON.stringify(decodeURIComponent(url.username))} with ${keys.join(', ') || 'no key'} (SSH)`,
    configFor: () => ({}),
    answerIn(output) {
      const answer = route.answerIn(output);
      return answer.kind === 'host-key' ? explainHostKey(answer, hostTrust, login) : answer;
    },
    loginAdvice: (access) => loginAdvice(login, keys.length > 0, access),
  };
}

function offeredAlgorithms(url: string, trust: HostTrust, login: SshLogin): string[] {
  const algorithms = algorithmsFor(trust.keys, login.hostKeyAlgorithms);
  if (algorithms.length > 0) return algorithms;
  throw new TrustError('invalid-input', {
    summary: `None of the trusted host keys of ${url} is of an accepted type`,
    detail: describeTrust(trust),
    remedy: `Add its algorithm to \`git.ssh.hostkeyAlgos\`, or pin a key of an accepted type in ${pinField(login)}.`,
  });
}

/** ssh's own warning names our scratch file, and advises to edit that. */
function explainHostKey(answer: Answer, trust: HostTrust, login: SshLogin): Answer {
  const [, type, fingerprint] =
    /for the (\S+) key sent by the remote host is\s+(SHA256:[\w+/]+)/.exec(answer.text) ?? [];
  const words = answer.text.split('\n').filter((line) => !line.startsWith('@'));
  const shown = fingerprint ? `The server now shows: ${type} ${fingerprint}` : words.join('\n');
  return {
    kind: 'host-key',
    text: `${describeTrust(trust)}\n${shown}`,
    remedy: `Somebody may be posing as the server. If its operator confirms the new key, pin it in ${pinField(login)}; ssh-keyscan prints the lines.`,
  };
}

export function describeTrust({ keys, origin }: HostTrust): string {
  const trusted = keys.filter(({ marker }) => marker !== '@revoked');
  return `${origins[origin]}: ${trusted.map(({ publicLine }) => fingerprintOf(publicLine)).join(', ')}`;
}

function pinField({ pin }: SshLogin): string {
  return `\`${pin?.group ?? 'git.ssh'}.knownHosts\``;
}

function loginAdvice({ key }: SshLogin, hasKeys: boolean, access: Direction): string {
  if (!hasKeys) {
    return 'There is no SSH credential: no key is set, no agent holds one, and ssh has no key file. Set `git.ssh.privateKey`, or add a key to an agent and set SSH_AUTH_SOCK.';
  }
  if (access === 'write') return 'Give the key write access to the repository; a deploy key is read-only by default.';
  const check =
    'Check the user, and that the public key is a deploy key of this repository or belongs to an account that may read it.';
  return key ? check : `${check} A key file with a passphrase must be in the agent, or set as \`git.ssh.privateKey\`.`;
}
