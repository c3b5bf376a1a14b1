import {
  type DirectSpec,
  directConflicts,
  directFields,
  directInstallFields,
  resolveDirectSpec,
} from '../spec/direct.js';
import { isVersion } from '../spec/flux.js';
import { refuseProblems } from '../spec/problems.js';
import { checkedFields } from '../spec/read-fields.js';
import { givesLogin } from '../spec/sync.js';
import { textAt } from '../support/data.js';
import { optionsOf, withDefaults } from './attributes.js';
import { isImported } from './imported.js';
import type { ResourceKind } from './kind.js';
import type { Stored } from './plugin/types.js';
import { isKnown, type ObjectValue } from './plugin/value.js';
import { overrideField, ownFields, resourceAttributes, secretsWoVersion } from './resource-schema.js';
import { storedOptions } from './state.js';

const fields = {
  ...directInstallFields,
  kubernetes: ownFields.kubernetes,
  destroyWithoutCluster: overrideField(directFields.destroyWithoutCluster),
  secretsWoVersion: secretsWoVersion('the write-only attributes'),
  timeouts: ownFields.timeouts,
} as const;

/** The resource flux_install. */
export const directInstall: ResourceKind<DirectSpec> = {
  typeName: 'flux_install',
  description:
    'Installs Flux in a cluster with no commit, and has it sync a Git repository, an OCI artifact or a bucket.',
  fields,
  attributes: resourceAttributes(fields),
  usesGit: false,
  withDefaults: (values) => withDefaults(fields, values),
  check(config) {
    const value = checkedFields(fields, optionsOf(fields, config));
    if (isKnown(config)) refuseProblems(directConflicts(value));
  },
  resolve: resolveDirectSpec,
  specOfConfig: (connection, config) =>
    resolveDirectSpec({ ...connection.options(), ...optionsOf(directInstallFields, config) }),
  specOfState(connection, stored) {
    const options = storedOptions(directInstallFields, { ...stored, state: withVersionToCompare(stored) });
    return resolveDirectSpec({ ...connection.options(), ...options }, { unreadLogin: stored.memory.login });
  },
  subject: (values, { clusterName }) =>
    [textAt(values, 'namespace'), clusterName].filter((part) => part !== undefined).join(' in '),
  keepsIdentity: () => true,
  remember: ({ sync }): Stored['memory'] => (sync?.secretName && givesLogin(sync) ? { login: sync.secretName } : {}),
  async preview({ spec, prior }) {
    // An import cannot tell whether fluxstrap or the user wrote the Secret.
    const login = spec?.sync && (givesLogin(spec.sync) || isImported(prior)) ? spec.sync.secretName : undefined;
    // The login is write-only, so adding or removing it changes no attribute.
    const forcesUpdate = !spec || login !== prior?.memory.login;
    return { attributes: {}, memory: prior?.memory ?? {}, forcesUpdate, warnings: [] };
  },
};

/** With `version` unset, an upgrade by somebody else is not drift, but a downgrade is. */
function withVersionToCompare({ state, memory }: Stored): ObjectValue {
  const version = textAt(state, 'version') ?? '';
  return memory.versionWas === 'unset' && isVersion(version) ? { ...state, version: `>=${version}` } : state;
}
