import { FluxstrapError } from '../support/errors.js';
import { type Flags, type Invocation, option } from './command.js';
import { type Options, setOption } from './options.js';

const sshFlags: Flags = {
  'private-key-file': { type: 'string', doc: 'The SSH key to push with, and for the cluster.' },
  'ssh-hostname': { type: 'string', doc: "The host and port for the cluster's SSH URL." },
  'ssh-hostkey-algos': { type: 'list', doc: 'The host key algorithms to accept.' },
  'ssh-key-algorithm': { type: 'string', doc: 'The kind of key to generate.' },
  'ssh-ecdsa-curve': { type: 'string', doc: 'The curve of a generated ECDSA key.' },
  'ssh-rsa-bits': { type: 'number', doc: 'The size of a generated RSA key.' },
};

export const loginFlags: Flags = {
  'token-auth': { type: 'bool', doc: 'Let the cluster fetch over HTTPS with the password, in place of SSH.' },
  username: option('git.http.username', { short: 'u', isManual: true }),
  password: option('git.http.password', {
    short: 'p',
    isManual: true,
    doc: 'The password or token; else GIT_PASSWORD, else asked for.',
  }),
  'with-bearer-token': { type: 'bool', doc: 'Send the password as a bearer token. Implies --token-auth.' },
  'allow-insecure-http': option('git.http.allowInsecureHttp'),
  'ca-file': option('git.http.certificateAuthority', { isFile: true }),
  ...sshFlags,
  silent: { type: 'bool', short: 's', doc: 'Ask nothing.' },
};

export async function addLogin(options: Options, { flags: given, terminal, signal }: Invocation): Promise<void> {
  if (!given.url) return;
  const sshFlag = Object.keys(sshFlags).find((name) => given[name] !== undefined);
  if (sshFlag || !(given['token-auth'] || given['with-bearer-token'])) {
    throw new FluxstrapError('invalid-input', {
      summary: `${sshFlag ? `--${sshFlag}` : 'A run without --token-auth'} needs SSH, which this version does not support`,
      remedy: 'Use an https URL and --token-auth.',
    });
  }
  const password =
    given.password ||
    process.env.GIT_PASSWORD ||
    (given.silent ? undefined : await terminal.ask('Git password or token:', { signal, secret: true }));
  if (!password) {
    throw new FluxstrapError('invalid-input', {
      summary: '--token-auth needs a password or token',
      remedy: 'Set GIT_PASSWORD, or pass --password.',
    });
  }
  setOption(options, 'git.http.username', given.username);
  setOption(options, given['with-bearer-token'] ? 'git.http.bearerToken' : 'git.http.password', password);
}
