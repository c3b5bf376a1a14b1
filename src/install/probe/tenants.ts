import { unlessForbidden } from '../../cluster/api-error.js';
import type { ClusterReader } from '../../cluster/client.js';
import { crds, distinctObjects, isKind, isTerminating, kindOfCrd } from '../../flux/objects.js';
import { presetsIn } from '../../manifests/presets/record.js';
import { listAt, textAt, valueAt } from '../../support/data.js';
import { groupOf, type KubeObject, objectId } from '../../support/kube-object.js';
import { defaultAccountOf, deniesCrossNamespace, selectorOf, watches } from '../model/controller-flags.js';
import type { Facts, TenantLoss } from '../model/facts.js';
import { componentOf } from '../model/install.js';
import { labelOf } from '../model/parts.js';

/** The fields of `spec` that --no-cross-namespace-refs applies to. Each holds a reference or a list of them. */
const referenceFields: Readonly<Record<string, readonly string[]>> = {
  Kustomization: ['sourceRef'],
  HelmRelease: ['chartRef', 'chart.spec.sourceRef'],
  Alert: ['eventSources'],
  Receiver: ['resources'],
  ImagePolicy: ['imageRepositoryRef'],
  ImageUpdateAutomation: ['sourceRef'],
  ArtifactGenerator: ['sources'],
};
const impersonating = ['Kustomization', 'HelmRelease'];

/** The Flux objects that `multitenant` or a change of shards would break. If neither changes, it makes no request. */
export async function findTenantLosses(cluster: ClusterReader, facts: Facts): Promise<TenantLoss[]> {
  const { install, live } = facts;
  const remaining = controllersAfter(facts);
  const perComponent = [...new Set(install.controllers.map(componentOf))].map(async (component) => {
    const isOfIt = (controller: KubeObject): boolean => componentOf(controller) === component;
    const [before, after] = [live.controllers.filter(isOfIt), remaining.filter(isOfIt)];
    if (before.length === 0 || policyOf(before) === policyOf(after)) return [];
    return (await objectsOf(cluster, component, facts)).flatMap((object) => {
      const [former, next] = [before, after].map((controllers) => controllers.find((each) => watches(each, object)));
      return former ? [...lossesOf(object, former, next)] : [];
    });
  });
  const losses = (await Promise.all(perComponent)).flat();
  if (!losses.some(({ loses }) => loses === 'rights')) return losses;
  const bound = await accountsWithRoles(cluster);
  // With a kubeconfig, the account is one of the remote cluster.
  return losses.map((loss) =>
    loss.loses === 'rights' && valueAt(loss.object, 'spec', 'kubeConfig') === undefined
      ? { ...loss, hasRole: bound.has(`${loss.object.metadata.namespace}/${loss.account}`) }
      : loss,
  );
}

/** A running controller that is not among ours stays, unless `shards` made it: the user may keep shards elsewhere. */
function controllersAfter({ install, live }: Facts): KubeObject[] {
  const { shards = [] } = presetsIn(live.controllers);
  const isOurShard = (each: KubeObject): boolean =>
    shards.some((shard) => each.metadata.name === `${componentOf(each)}-${shard}`);
  return distinctObjects([...live.controllers.filter((each) => !isOurShard(each)), ...install.controllers]);
}

function policyOf(controllers: readonly KubeObject[]): string {
  const policies = controllers.map((each) =>
    [selectorOf(each), defaultAccountOf(each), deniesCrossNamespace(each)].join(),
  );
  return policies.sort().join('\n');
}

/** The live objects of a controller's kinds, and the install's own objects of those kinds. */
async function objectsOf(cluster: ClusterReader, component: string, { install, live }: Facts): Promise<KubeObject[]> {
  const definitions = install.objects.filter((each) => isKind(each, crds) && labelOf(each, 'component') === component);
  const retired = new Set(live.formerRoots.map(objectId));
  const lists = definitions.map(async (crd) => {
    const defined = kindOfCrd(crd);
    const kind = await cluster.servedKind(groupOf(defined), defined.kind);
    if (!kind) return [];
    const found = (await cluster.list(kind)).filter((each) => !isTerminating(each) && !retired.has(objectId(each)));
    return distinctObjects([...found, ...install.objects.filter((each) => isKind(each, kind))]);
  });
  return (await Promise.all(lists)).flat();
}

function* lossesOf(object: KubeObject, former: KubeObject, next: KubeObject | undefined): Iterable<TenantLoss> {
  if (!next) {
    yield { object, loses: 'controller' };
    return;
  }
  const account = defaultAccountOf(next);
  const namesNone = impersonating.includes(object.kind) && !textAt(object, 'spec', 'serviceAccountName');
  if (namesNone && account && account !== defaultAccountOf(former))
    yield { object, loses: 'rights', account, hasRole: false };
  const references = deniesCrossNamespace(next) && !deniesCrossNamespace(former) ? foreignReferences(object) : [];
  if (references.length > 0) yield { object, loses: 'references', references };
}

function foreignReferences(object: KubeObject): string[] {
  const references = (referenceFields[object.kind] ?? []).flatMap((field) =>
    valueAt(object, 'spec', ...field.split('.')),
  );
  return references.flatMap((reference) => {
    const [kind = 'ImageRepository', namespace, name] = ['kind', 'namespace', 'name'].map((key) =>
      textAt(reference, key),
    );
    return namespace && namespace !== object.metadata.namespace ? `${kind} ${namespace}/${name}` : [];
  });
}

/** The service accounts that have a role, as `namespace/name`. Empty if we may not read the bindings. */
async function accountsWithRoles(cluster: ClusterReader): Promise<Set<string>> {
  const lists = ['RoleBinding', 'ClusterRoleBinding'].map(
    async (kind) => (await unlessForbidden(cluster.list({ apiVersion: 'rbac.authorization.k8s.io/v1', kind }))) ?? [],
  );
  const accounts = (await Promise.all(lists)).flat().flatMap((binding) =>
    listAt(binding, 'subjects')
      .filter((subject) => textAt(subject, 'kind') === 'ServiceAccount')
      .map((subject) => `${textAt(subject, 'namespace') ?? binding.metadata.namespace}/${textAt(subject, 'name')}`),
  );
  return new Set(accounts);
}
