import { hostOf } from '../../support/address.js';
import { proxyInEnvironment } from '../../support/proxy.js';
import { shellWords } from '../../support/shell.js';
import type { Answer } from '../transport.js';
import { readSshAnswer } from './answer.js';
import { startRelay } from './proxy-relay.js';
import type { UserConfig } from './user-config.js';

/** Undefined leaves an option as it is. */
export type SshOptions = Readonly<Record<string, string | undefined>>;

/** How to connect to one server. The host key scan and Git transfers share it. */
export interface Route {
  /** The arguments for ssh. They hold the whole route, so they also work without the user's configuration. */
  argumentsWith(options: SshOptions): string[];
  answerIn(output: string): Answer;
}

/** The file with the trusted host keys, in ssh's working folder. */
export const knownHostsFile = 'ssh-known-hosts';
export const sshEnvironment: NodeJS.ProcessEnv = { SSH_ASKPASS_REQUIRE: 'never', LC_ALL: 'C' };

/**
 * Passed on the command line, so that no SSH configuration can turn on prompts or forwarding, or trust other host keys.
 */
const fixedOptions: SshOptions = {
  BatchMode: 'yes',
  LogLevel: 'INFO',
  // A multiplexed connection was verified and authenticated with other settings than ours.
  ControlPath: 'none',
  UserKnownHostsFile: knownHostsFile,
  GlobalKnownHostsFile: 'none',
  HashKnownHosts: 'no',
  CheckHostIP: 'no',
  UpdateHostKeys: 'no',
  VerifyHostKeyDNS: 'no',
  NoHostAuthenticationForLocalhost: 'no',
  ClearAllForwardings: 'yes',
  ForwardAgent: 'no',
  ForwardX11: 'no',
  PermitLocalCommand: 'no',
  RemoteCommand: 'none',
  RequestTTY: 'no',
  ServerAliveInterval: '10',
  ServerAliveCountMax: '3',
};
const carriedOptions = [
  'addressfamily',
  'bindaddress',
  'bindinterface',
  'proxyusefdpass',
  'ciphers',
  'kexalgorithms',
  'macs',
  'pubkeyacceptedalgorithms',
];

/** The route lasts until `signal` aborts. */
export async function openRoute(url: URL, config: UserConfig, signal: AbortSignal): Promise<Route> {
  const jumps = config.get('proxyjump');
  const command = jumps ? jumpCommand(jumps) : config.get('proxycommand');
  const proxy = command ? undefined : proxyInEnvironment(['ALL_PROXY', 'all_proxy'], config);
  const relay = proxy && (await startRelay(proxy, { host: config.host, port: config.port }, signal));
  const route: SshOptions = {
    ...fixedOptions,
    ...Object.fromEntries(carriedOptions.map((name) => [name, config.get(name)])),
    // An ssh that has no such option would refuse it.
    KnownHostsCommand: config.get('knownhostscommand') && 'none',
    ConnectTimeout: config.get('connecttimeout') ?? '30',
    HostKeyAlias: hostOf(url),
    HostName: relay ? '127.0.0.1' : config.host.replaceAll('%', '%%'),
    Port: String(relay?.port ?? config.port),
    ProxyCommand: command,
    ...(relay && { addressfamily: 'inet', bindaddress: undefined, bindinterface: undefined }),
  };
  return {
    argumentsWith: (options) =>
      Object.entries({ ...route, ...options }).flatMap(([name, value]) => (value ? `-o${name}=${value}` : [])),
    answerIn(output) {
      const answer = readSshAnswer(output);
      const failure = answer.kind === 'unreachable' && relay?.failure();
      return failure ? { text: failure, kind: 'unreachable' } : answer;
    },
  };
}

/** ssh's own ProxyJump would hand our -F on to the jump host, which needs the user's configuration. */
function jumpCommand(jumps: string): string {
  const hops = jumps.split(',');
  const last = hops.pop();
  const earlier = hops.length > 0 ? ['-J', hops.join(',')] : [];
  return shellWords(['ssh', '-oBatchMode=yes', ...earlier, '-W', '[%h]:%p', '--', `ssh://${last}`]);
}
