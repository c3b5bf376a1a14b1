import { cleanPath } from '../spec/repository-path.js';
import { bootstrapFields, resolveSpec } from '../spec/spec.js';
import { FluxstrapError } from '../support/errors.js';
import { clusterFlags, clusterOptionsFrom, controlsFrom } from './cluster-flags.js';
import { type Command, type Flag, type Flags, flagFor, type Invocation } from './command.js';
import { type Options, setOption } from './options.js';

const option = (path: string, extra?: Partial<Flag>): Flag => flagFor(bootstrapFields, path, extra);

const sshFlags: Flags = {
  'private-key-file': { type: 'string', doc: 'The SSH key to push with, and for the cluster.' },
  'ssh-hostname': { type: 'string', doc: "The host and port for the cluster's SSH URL." },
  'ssh-hostkey-algos': { type: 'list', doc: 'The host key algorithms to accept.' },
  'ssh-key-algorithm': { type: 'string', doc: 'The kind of key to generate.' },
  'ssh-ecdsa-curve': { type: 'string', doc: 'The curve of a generated ECDSA key.' },
  'ssh-rsa-bits': { type: 'number', doc: 'The size of a generated RSA key.' },
};

const flags: Flags = {
  url: option('git.url'),
  branch: option('git.branch'),
  path: option('path'),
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
  'secret-name': option('secretName'),
  'disable-secret-creation': option('disableSecretCreation'),
  interval: option('interval'),
  'recurse-submodules': option('recurseSubmodules'),
  'git-repository-name': option('gitRepositoryName'),
  'kustomization-name': option('kustomizationName'),
  'kustomization-override': option('kustomizationOverride', { isFile: true }),
  version: option('version', { short: 'v' }),
  manifests: option('manifestsPath'),
  components: option('components'),
  'components-extra': option('componentsExtra'),
  registry: option('registry'),
  'registry-creds': option('registryCredentials'),
  'image-pull-secret': option('imagePullSecret'),
  'watch-all-namespaces': option('watchAllNamespaces'),
  'network-policy': option('networkPolicy'),
  'log-level': option('logLevel'),
  'cluster-domain': option('clusterDomain'),
  'toleration-keys': option('tolerationKeys'),
  'health-check': option('healthCheck'),
  force: option('force'),
  'author-name': option('git.authorName'),
  'author-email': option('git.authorEmail'),
  'commit-message-appendix': option('git.commitMessageAppendix'),
  'gpg-key-ring': option('git.gpgKeyRing'),
  'gpg-passphrase': option('git.gpgPassphrase'),
  'gpg-key-id': option('git.gpgKeyId'),
  'retry-max-attempts': option('git.retry.maxAttempts'),
  'retry-min-backoff': option('git.retry.minBackoff'),
  'retry-max-backoff': option('git.retry.maxBackoff'),
  ...clusterFlags,
};

export const bootstrapGit: Command = {
  name: 'bootstrap git',
  summary: 'Install, update or repair Flux, from any Git server.',
  flags,
  async run(invocation: Invocation): Promise<void> {
    const controls = controlsFrom(invocation);
    const options = await clusterOptionsFrom(flags, invocation.flags);
    options.git ??= {};
    if (typeof options.path === 'string') options.path = cleanPath(options.path);
    await addLogin(options, invocation);
    const spec = resolveSpec(options);
    const { withEngine } = await import('../bootstrap/engine.js');
    await withEngine((engine) => engine.converge(spec, controls));
  },
};

async function addLogin(options: Options, { flags: given, terminal, signal }: Invocation): Promise<void> {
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
