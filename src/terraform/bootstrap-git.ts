import { FolderClaims } from '../spec/claims.js';
import { gitFields } from '../spec/git.js';
import { installConflicts, installFields } from '../spec/install.js';
import { refuseProblems } from '../spec/problems.js';
import { checkedFields } from '../spec/read-fields.js';
import { cleanPath } from '../spec/repository-path.js';
import { resolveSpec, type Spec } from '../spec/spec.js';
import { omit, textAt } from '../support/data.js';
import { optionsOf, withDefaults } from './attributes.js';
import { isImportedByIdentity } from './imported.js';
import type { ResourceKind } from './kind.js';
import { overrideOf, rememberOverrides } from './overrides.js';
import { previewFiles } from './plan-files.js';
import { isKnown, type ObjectValue, type Value } from './plugin/value.js';
import { output, ownFields, resourceAttributes, secretsWoVersion } from './resource-schema.js';
import { storedOptions } from './state.js';

const { timeouts, ...clusterFields } = ownFields;
const fields = {
  ...installFields,
  branch: {
    ...omit(gitFields.branch, ['default']),
    doc: "The branch that this cluster syncs, in place of the provider's `git.branch`.",
  },
  ...clusterFields,
  repositoryFilesFormat: {
    type: 'string',
    oneOf: ['text', 'digest'],
    default: 'text',
    doc: "What repository_files holds: each file's `text`, or its SHA-256 `digest`, which keeps plans short.",
  },
  secretsWoVersion: secretsWoVersion('secrets_wo and registry_credentials_wo'),
  timeouts,
} as const;

/** The resource flux_bootstrap_git. */
export function bootstrapGit(): ResourceKind<Spec> {
  const claims = new FolderClaims();
  return {
    typeName: 'flux_bootstrap_git',
    description: 'Commits Flux to a Git repository, installs it in a cluster and keeps it installed.',
    fields,
    attributes: resourceAttributes(fields, ['git_repository_name', 'kustomization_name', 'kustomization_override'], {
      repository_files: output(
        ['map', 'string'],
        "The text or the digest of Flux's files, by their path in the repository.",
      ),
      review_url: output(
        'string',
        'The pull request, or else the side branch, in which the last apply left a change for review.',
      ),
    }),
    usesGit: true,
    withDefaults: withDefaultNames,
    check(config) {
      const value = checkedFields(fields, optionsOf(fields, config));
      if (isKnown(config)) refuseProblems(installConflicts(value));
    },
    resolve: resolveSpec,
    specOfConfig: (connection, config) =>
      resolveSpec({ ...connection.options(), ...optionsOf(installFields, withDefaults(installFields, config)) }),
    specOfState(connection, stored) {
      const state = { ...stored.state, kustomization_override: overrideOf(stored) ?? null };
      return resolveSpec({ ...connection.options(), ...storedOptions(installFields, { ...stored, state }) });
    },
    subject: (values) => cleanPath(textAt(values, 'path') ?? '', textAt(values, 'namespace') ?? ''),
    // fluxcd/flux declares no identity, so with Terraform 1.12 and 1.13 it cannot open a state that has one.
    keepsIdentity: isImportedByIdentity,
    remember: (_spec, config, planned) => rememberOverrides(config, planned),
    preview(request) {
      if (request.spec) claims.claim(request.spec, 'another flux_bootstrap_git');
      return previewFiles(request);
    },
  };
}

function withDefaultNames(values: ObjectValue): ObjectValue {
  const filled = withDefaults(fields, values);
  const named = (name: string): Value => filled[name] ?? filled.namespace ?? null;
  return {
    ...filled,
    git_repository_name: named('git_repository_name'),
    kustomization_name: named('kustomization_name'),
  };
}
