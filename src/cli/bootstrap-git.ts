import { cleanPath } from '../spec/repository-path.js';
import { resolveSpec } from '../spec/spec.js';
import { clusterFlags, clusterOptionsFrom, controlsFrom } from './cluster-flags.js';
import { type Command, type Flags, type Invocation, option } from './command.js';
import { deployKeyPrompt } from './deploy-key.js';
import { addLogin, loginFlags } from './git-login.js';
import { signingFlags } from './signing-flags.js';

const flags: Flags = {
  url: option('git.url'),
  branch: option('git.branch'),
  path: option('path'),
  ...loginFlags,
  'secret-name': option('secretName'),
  'disable-secret-creation': option('disableSecretCreation'),
  interval: option('interval'),
  'recurse-submodules': option('recurseSubmodules'),
  'git-repository-name': option('gitRepositoryName'),
  'kustomization-name': option('kustomizationName'),
  'kustomization-override': option('kustomizationOverride', { isFile: true }),
  version: option('version', { short: 'v' }),
  'embedded-manifests': option('embeddedManifests'),
  'release-mirror': option('releaseMirror'),
  'cache-dir': option('cacheDir'),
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
  'extra-file': option('extraFiles', { type: 'repeated', pair: 'NAME=FILE', isFile: true }),
  variable: option('variables', { type: 'repeated', pair: 'NAME=VALUE' }),
  'secret-file': option('secrets', { type: 'repeated', pair: 'NAME/KEY=FILE', isFile: true }),
  push: option('git.push'),
  'health-check': option('healthCheck'),
  force: option('force'),
  'author-name': option('git.authorName'),
  'author-email': option('git.authorEmail'),
  'commit-message-template': option('git.commitMessageTemplate'),
  'commit-message-appendix': option('git.commitMessageAppendix'),
  ...signingFlags,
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
    const onDeployKey = await deployKeyPrompt(invocation);
    const { withEngine } = await import('../bootstrap/engine.js');
    await withEngine((engine) => engine.converge(spec, { ...controls, onDeployKey }));
  },
};
