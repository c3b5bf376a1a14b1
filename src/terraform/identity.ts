import { installFields } from '../spec/install.js';
import { kubernetesFields } from '../spec/kubernetes.js';
import { isRecord, mapValues, textAt, valueAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { parseJson } from '../support/json.js';
import { attributesOf } from './attributes.js';
import type { Attributes } from './plugin/types.js';
import { type ObjectValue, unknown, type Value } from './plugin/value.js';

/** How an import names an install: by ID, or by identity. */

export interface ImportTarget {
  readonly namespace: string | undefined;
  /** The resource's own connection, or null to use the provider's. */
  readonly kubernetes: Value;
  /** The resource's own branch. Only an ID can name one. */
  readonly branch?: string | undefined;
}

// Terraform prints an identity, so it names a cluster only through a kubeconfig.
const clusterAttributes: Attributes = {
  config_path: {
    type: 'string',
    optional: true,
    description:
      "The kubeconfig file, for a resource with its own `kubernetes`. If the identity has only a namespace, the provider's cluster is used.",
  },
  config_paths: { type: ['list', 'string'], optional: true, description: kubernetesFields.configPaths.doc },
  config_context: { type: 'string', optional: true, description: kubernetesFields.configContext.doc },
  config_context_cluster: { type: 'string', optional: true, description: kubernetesFields.configContextCluster.doc },
  config_context_auth_info: { type: 'string', optional: true, description: kubernetesFields.configContextAuthInfo.doc },
};

export const identityAttributes: Attributes = {
  namespace: {
    type: 'string',
    optional: true,
    description: `Flux's namespace; ${installFields.namespace.default} if unset.`,
  },
  ...clusterAttributes,
};

export function identityOf({ namespace = null, kubernetes }: ObjectValue): ObjectValue {
  const own = (name: string): Value =>
    kubernetes === unknown ? unknown : ((valueAt(kubernetes, name) ?? null) as Value);
  return { namespace, ...mapValues(clusterAttributes, (_, name) => own(name)) };
}

export function importTarget(target: string | ObjectValue): ImportTarget {
  if (typeof target === 'string') return parseId(target);
  const { namespace: _, ...kubernetes } = target;
  const hasOwn = Object.values(kubernetes).some((value) => value !== null);
  return { namespace: textAt(target, 'namespace'), kubernetes: hasOwn ? kubernetes : null };
}

/** A namespace, or a JSON object that also has the resource's own `kubernetes` or `branch`. */
function parseId(id: string): ImportTarget {
  if (!id.trimStart().startsWith('{')) return { namespace: id, kubernetes: null };
  const data = parseJson(id);
  const kubernetes = valueAt(data, 'kubernetes') ?? null;
  const names = Object.keys(attributesOf(kubernetesFields, { computeDefaults: false }));
  const holdsOnly = (value: unknown, known: readonly string[]): boolean =>
    isRecord(value) && Object.keys(value).every((name) => known.includes(name));
  if (holdsOnly(data, ['namespace', 'kubernetes', 'branch']) && (kubernetes === null || holdsOnly(kubernetes, names))) {
    return { namespace: textAt(data, 'namespace'), kubernetes: kubernetes as Value, branch: textAt(data, 'branch') };
  }
  throw new FluxstrapError('invalid-input', {
    summary: 'The ID to import is not valid',
    remedy: `Give the namespace, or jsonencode({ namespace = "flux-system", branch = "main", kubernetes = { ... } }) with any of ${names.join(', ')}.`,
  });
}
