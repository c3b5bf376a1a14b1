import type { Fields, RawOptions } from '../spec/field.js';
import { fieldAt } from '../spec/field.js';
import { gitConflicts, gitFields } from '../spec/git.js';
import { accessConflicts } from '../spec/git-conflicts.js';
import { kubernetesFields } from '../spec/kubernetes.js';
import { refuseProblems } from '../spec/problems.js';
import { checkedFields, readFields } from '../spec/read-fields.js';
import { connectionFields } from '../spec/spec.js';
import { isRecord, textAt, valueAt } from '../support/data.js';
import { sha256 } from '../support/digest.js';
import type { Explanation } from '../support/errors.js';
import { FluxstrapError } from '../support/errors.js';
import { withoutLogins } from '../support/logins.js';
import { pathsIn } from '../support/text-file.js';
import { optionsOf } from './attributes.js';
import { isKnown, type ObjectValue, unknown } from './plugin/value.js';

// Optional here, so that a module that has no resource yet may leave the block empty.
export const providerFields = {
  git: { type: 'group', fields: gitFields, doc: connectionFields.git.doc },
  kubernetes: { type: 'group', fields: kubernetesFields, doc: connectionFields.kubernetes.doc },
  destroyWithoutCluster: connectionFields.destroyWithoutCluster,
  strictPlan: {
    type: 'bool',
    doc: 'Fail a plan whose apply would be refused. Without it, the plan only warns.',
  },
} as const satisfies Fields;

/** The provider block: how to connect to Git and to the cluster. */
export class Connection {
  readonly #config: ObjectValue;
  readonly #usesGit: boolean;

  /** Without `usesGit`, the block's `git` is ignored, so it may be missing or unknown. */
  constructor(config: ObjectValue, { usesGit } = { usesGit: true }) {
    this.#config = usesGit ? config : { ...config, git: null };
    this.#usesGit = usesGit;
  }

  /** A resource's own `kubernetes` replaces all of the provider's, so that no credential reaches the wrong cluster. */
  forResource(values: ObjectValue, needs: { readonly usesGit: boolean }): Connection {
    const own = ['kubernetes', 'destroy_without_cluster'].map((name) => [
      name,
      values[name] ?? this.#config[name] ?? null,
    ]);
    const { git = null } = this.#config;
    const branched = isRecord(git) && values.branch ? { git: { ...(git as ObjectValue), branch: values.branch } } : {};
    return new Connection({ ...this.#config, ...Object.fromEntries(own), ...branched }, needs);
  }

  /** False while the block depends on something that this apply has yet to create. */
  get isKnown(): boolean {
    return isKnown(this.#config);
  }

  get isStrict(): boolean {
    return this.#config.strict_plan === true;
  }

  get mayReview(): boolean {
    const { git = null } = this.#config;
    return git === unknown || [unknown, 'review'].some((push) => push === valueAt(git, 'push'));
  }

  /** A name for the cluster in messages, if the block has one. Credentials in a URL are removed. */
  get clusterName(): string | undefined {
    const names = ['config_context_cluster', 'config_context', 'host', 'config_path'];
    return names.map((name) => withoutLogins(textAt(this.#config, 'kubernetes', name) ?? '')).find(Boolean);
  }

  /** The URLs for pushing and for the cluster, as far as they are set and known. */
  get gitUrls(): string[] {
    return [['url'], ['cluster', 'url']].flatMap((path) => textAt(this.#config, 'git', ...path)?.trim() ?? []);
  }

  /**
   * A module whose resource has `count = 0` fills the block with placeholders, such as a dummy key or a URL with no path.
   * So free-form strings, except for the URL's scheme, are checked only when a resource needs them.
   */
  validateWithoutResource(): void {
    const { value, problems } = readFields(providerFields, optionsOf(providerFields, this.#config));
    const hasScheme = /^\s*((https?|ssh):\/\/|$)/i.test(textAt(this.#config, 'git', 'url') ?? '');
    const mayBePlaceholder = ({ field: path = '' }: Explanation): boolean => {
      const field = fieldAt(providerFields, path);
      return path === 'git.url' ? hasScheme : field?.type === 'string' && !field.oneOf;
    };
    if (!problems.every(mayBePlaceholder)) refuseProblems(problems);
    if (problems.length === 0 && value.git && isKnown(this.#config.git ?? null))
      refuseProblems(accessConflicts(value.git));
  }

  validate(): void {
    const value = checkedFields(providerFields, optionsOf(providerFields, this.#config));
    if (value.git && isKnown(this.#config.git ?? null)) refuseProblems(gitConflicts(value.git));
  }

  /** Changes when the block points at another cluster, and not when a credential does. */
  get fingerprint(): string {
    const names = [
      'host',
      'cluster_ca_certificate',
      'config_path',
      'config_paths',
      'config_context',
      'config_context_cluster',
    ];
    const target = names.map((name) => valueAt(this.#config, 'kubernetes', name) ?? null);
    return sha256(JSON.stringify(target));
  }

  options(): RawOptions {
    const { git, kubernetes, strictPlan: _, ...others } = optionsOf(providerFields, this.#config);
    const needed = this.#usesGit ? { git, kubernetes } : { kubernetes };
    const missing = Object.entries(needed).flatMap(([name, value]) => (value === undefined ? `\`${name}\`` : []));
    if (missing.length > 0) {
      throw new FluxstrapError('invalid-input', {
        summary: `The flux provider block lacks ${missing.join(' and ')}`,
        remedy: this.#usesGit
          ? 'flux_bootstrap_git needs both: git = { url = ... } and kubernetes = { config_path = ... }. The resource may bring its own `kubernetes`.'
          : 'Set kubernetes = { config_path = ... }, there or in this block.',
      });
    }
    return { ...others, ...needed, kubernetes: isRecord(kubernetes) ? withEnvironment(kubernetes) : kubernetes };
  }
}

/** KUBECONFIG and ~/.kube/config are never read: whichever cluster they happen to name may be the wrong one. */
function withEnvironment(kubernetes: Readonly<Record<string, unknown>>): object {
  const { KUBE_CONFIG_PATH: configPath, KUBE_CONFIG_PATHS: paths } = process.env;
  const namesFiles =
    kubernetes.configPath || (Array.isArray(kubernetes.configPaths) && kubernetes.configPaths.length > 0);
  const configPaths = paths ? pathsIn(paths) : undefined;
  return { ...kubernetes, ...(namesFiles ? {} : { configPath, configPaths }), inCluster: true };
}
