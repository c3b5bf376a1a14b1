import type { RawOptions } from '../../spec/field.js';
import { cleanPath } from '../../spec/repository-path.js';
import { type Flags, type FlagValues, option } from '../command.js';
import { clusterFlags, clusterOptionsFrom } from './cluster.js';
import { presetFlags } from './presets.js';

/** The flags of every `bootstrap` command. */
export const installFlags: Flags = {
  branch: option('git.branch'),
  path: option('path'),
  'move-from': option('moveFrom'),
  'secret-name': option('secretName'),
  'disable-secret-creation': option('disableSecretCreation'),
  interval: option('interval'),
  'recurse-submodules': option('recurseSubmodules'),
  'sparse-checkout': option('sparseCheckout'),
  'git-repository-name': option('gitRepositoryName'),
  'kustomization-name': option('kustomizationName'),
  'kustomization-override': option('kustomizationOverride', { isFile: true }),
  'hand-edits': option('handEdits'),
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
  ...presetFlags,
  'extra-file': option('extraFiles', { type: 'repeated', pair: 'NAME=FILE', isFile: true }),
  variable: option('variables', { type: 'repeated', pair: 'NAME=VALUE' }),
  'secret-file': option('secrets', { type: 'repeated', pair: 'NAME/KEY=FILE', isFile: true, isBinary: true }),
  push: option('git.push'),
  'install-first': option('installFirst'),
  'health-check': option('healthCheck'),
  'wait-for': option('waitFor'),
  'allow-unsupported-kubernetes': option('allowUnsupportedKubernetes'),
  'allow-prune': option('allowPrune'),
  'self-protection': option('selfProtection'),
  'deletion-guard': option('deletionGuard'),
  'deletion-guard-kinds': option('deletionGuardKinds'),
  'deletion-guard-exempt': option('deletionGuardExempt'),
  'change-over': option('changeOver'),
  force: option('force'),
  'author-name': option('git.authorName'),
  'author-email': option('git.authorEmail'),
  'commit-message-template': option('git.commitMessageTemplate'),
  'commit-message-appendix': option('git.commitMessageAppendix'),
  'gpg-key-ring': option('git.gpgKeyRing'),
  'gpg-passphrase': option('git.gpgPassphrase'),
  'gpg-key-id': option('git.gpgKeyId'),
  'ssh-signing-key-file': option('git.sshSigningKey', { isFile: true }),
  'ssh-signing-password': option('git.sshSigningPassword'),
  'ssh-signing-passphrase': option('git.sshSigningPassword', { doc: 'Another name for --ssh-signing-password.' }),
  'ssh-signing-reuse-private-key': option('git.sshSigningReusePrivateKey'),
  'retry-max-attempts': option('git.retry.maxAttempts'),
  'retry-min-backoff': option('git.retry.minBackoff'),
  'retry-max-backoff': option('git.retry.maxBackoff'),
  ...clusterFlags,
};

export async function installOptionsFrom(flags: Flags, values: FlagValues): Promise<RawOptions> {
  const options = await clusterOptionsFrom(flags, values);
  options.git ??= {};
  if (typeof options.path === 'string') options.path = cleanPath(options.path);
  return options;
}
