import type { ClusterReader } from '../../cluster/client.js';
import { sourceOf } from '../../flux/objects.js';
import { secretRefOf } from '../../flux/source/origin.js';
import type { DirectSpec } from '../../spec/direct.js';
import { directInstallFields } from '../../spec/direct.js';
import { readFields } from '../../spec/read-fields.js';
import { textAt } from '../../support/data.js';
import { parseJson } from '../../support/json.js';
import { guardManager, wrongMethodError } from '../guards/owner.js';
import { enforce } from '../model/finding.js';
import { isBootstrapped } from '../model/managers.js';
import { instanceSelector, runningVersion } from '../model/parts.js';
import { settingsRef } from '../model/record.js';
import { findRoots } from '../model/roots.js';
import { getServed, nothingToImport, readInstance, readVariables } from '../observe/cluster.js';
import type { Discovered } from '../render/settings.js';
import { componentSettings, type Settings } from '../render/settings.js';

/** Beside the controllers, these show how Flux was installed. */
const settingKinds = [
  { apiVersion: 'networking.k8s.io/v1', kind: 'NetworkPolicy' },
  { apiVersion: 'v1', kind: 'ServiceAccount' },
  { apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'ClusterRole' },
];

/** The options that our last run recorded. After `flux install`, they are inferred from the live objects. */
export async function discoverDirect(spec: DirectSpec, cluster: ClusterReader): Promise<Discovered> {
  const { namespace } = spec.install;
  const [instance, stored] = await Promise.all([readInstance(cluster, namespace), cluster.get(settingsRef(namespace))]);
  const { controllers } = instance;
  const roots = findRoots(instance);
  enforce([
    ...guardManager(controllers),
    ...(isBootstrapped(controllers, roots) ? [wrongMethodError('bootstrap', cluster.server, 'import')] : []),
  ]);
  const given = parseJson(textAt(stored, 'data', 'settings') ?? '');
  const labelSelector = instanceSelector(namespace);
  const shown = async (): Promise<Settings | undefined> => {
    const lists = await Promise.all(settingKinds.map((kind) => cluster.list(kind, { labelSelector })));
    return componentSettings([...(instance.home ? [instance.home] : []), ...controllers, ...lists.flat()]);
  };
  const settings = given === undefined ? await shown() : readFields(directInstallFields, given).value;
  if (!settings) throw await nothingToImport(cluster, `No Flux runs in the namespace ${namespace}`);
  const variables = roots[0] && given !== undefined ? await readVariables(cluster, roots[0]) : undefined;
  const install = {
    ...(settings as Discovered['install']),
    namespace,
    version: runningVersion(controllers),
    variables,
  };
  const source = install.sync && roots[0] && (await getServed(cluster, sourceOf(roots[0])));
  const login = source ? secretRefOf(source)?.metadata.name : undefined;
  return { install, login, git: { url: undefined, branch: undefined, provider: undefined } };
}
