import { listAt, textAt, valueAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import { describeObject, groupOf, type ObjectRef } from '../support/kube-object.js';
import { remember } from '../support/remember.js';
import { unlessAbsent } from './api-error.js';
import type { Transport } from './transport.js';

export interface Kind {
  readonly apiVersion: string;
  readonly kind: string;
}

/** Maps kinds to URL paths. Each method gives undefined when discovery does not know the kind. */
export interface Resources {
  /** In one namespace, or in all if none is given. */
  listPath(kind: Kind, namespace?: string): Promise<string | undefined>;
  /** The path of the collection that holds an object, and the object's own. */
  locate(ref: ObjectRef): Promise<(Resource & { collection: string; path: string }) | undefined>;
  servedKind(group: string, kind: string): Promise<Kind | undefined>;
  kinds(): Promise<ServedKind[]>;
}

/** A kind that can be listed, at its preferred version. */
export interface ServedKind extends Kind {
  readonly namespaced: boolean;
  readonly apiVersions: readonly string[];
}

interface Resource {
  readonly plural: string;
  readonly namespaced: boolean;
}

/** The kinds that most runs touch, by group. Their paths need no discovery. */
const wellKnown: Readonly<Record<string, { namespaced?: string[]; clusterWide?: string[] }>> = {
  '': {
    namespaced: ['ConfigMap', 'Event', 'Pod', 'ResourceQuota', 'Secret', 'Service', 'ServiceAccount'],
    clusterWide: ['Namespace', 'Node'],
  },
  apps: { namespaced: ['Deployment', 'ReplicaSet'] },
  'coordination.k8s.io': { namespaced: ['Lease'] },
  'apiextensions.k8s.io': { clusterWide: ['CustomResourceDefinition'] },
  'networking.k8s.io': { namespaced: ['NetworkPolicy'] },
  'rbac.authorization.k8s.io': {
    namespaced: ['Role', 'RoleBinding'],
    clusterWide: ['ClusterRole', 'ClusterRoleBinding'],
  },
  'source.toolkit.fluxcd.io': {
    namespaced: ['Bucket', 'ExternalArtifact', 'GitRepository', 'HelmChart', 'HelmRepository', 'OCIRepository'],
  },
  'source.extensions.fluxcd.io': { namespaced: ['ArtifactGenerator'] },
  'kustomize.toolkit.fluxcd.io': { namespaced: ['Kustomization'] },
  'helm.toolkit.fluxcd.io': { namespaced: ['HelmRelease'] },
  'notification.toolkit.fluxcd.io': { namespaced: ['Alert', 'Provider', 'Receiver'] },
  'image.toolkit.fluxcd.io': { namespaced: ['ImagePolicy', 'ImageRepository', 'ImageUpdateAutomation'] },
};

export function createResources(transport: Transport): Resources {
  // Only kinds that exist are cached, because this run may still install the others.
  const found = new Map<string, Resource>();
  const asking = new Map<string, Promise<unknown>>();
  const read = (path: string): Promise<unknown> =>
    remember(asking, path, () =>
      unlessAbsent(transport.request({ action: `discover ${path}`, path })).finally(() => asking.delete(path)),
    );
  const discover = async ({ apiVersion, kind }: Kind): Promise<Resource | undefined> => {
    const item = listAt(await read(rootOf(apiVersion)), 'resources').find(
      (resource) => textAt(resource, 'kind') === kind && !textAt(resource, 'name')?.includes('/'),
    );
    const plural = textAt(item, 'name');
    const resource = plural ? { plural, namespaced: valueAt(item, 'namespaced') === true } : undefined;
    if (resource) found.set(`${apiVersion}/${kind}`, resource);
    return resource;
  };
  const resolve = async (kind: Kind): Promise<Resource | undefined> =>
    knownResource(kind) ?? found.get(`${kind.apiVersion}/${kind.kind}`) ?? discover(kind);

  return {
    async listPath(kind, namespace) {
      const resource = await resolve(kind);
      return resource && collectionPath(kind, resource, namespace);
    },
    async locate(ref) {
      const resource = await resolve(ref);
      if (!resource) return undefined;
      if (resource.namespaced && !ref.metadata.namespace) {
        const remedy = 'Set its metadata.namespace.';
        throw new FluxstrapError('invalid-input', { summary: `${describeObject(ref)} has no namespace`, remedy });
      }
      const collection = collectionPath(ref, resource, ref.metadata.namespace);
      const path = `${collection}/${segment(ref.metadata.name, `name for a ${ref.kind}`)}`;
      return { ...resource, collection, path };
    },
    async kinds() {
      const groups = listAt(await read('/apis'), 'groups');
      // An aggregated API that is down would hold the run up, and stores nothing in the cluster.
      const services = listAt(
        await read('/apis/apiregistration.k8s.io/v1/apiservices').catch(() => undefined),
        'items',
      );
      const aggregated = new Set(
        services.flatMap((each) => (valueAt(each, 'spec', 'service') ? textAt(each, 'spec', 'group') : [])),
      );
      const versions = groups
        .filter((group) => !aggregated.has(textAt(group, 'name')))
        .flatMap((group) => listAt(group, 'versions').flatMap((version) => textAt(version, 'groupVersion') ?? []));
      const lists = await Promise.all(
        ['v1', ...versions].map(async (apiVersion) =>
          listAt(await read(rootOf(apiVersion)), 'resources').flatMap((resource) => {
            const [plural = '/', kind = ''] = [textAt(resource, 'name'), textAt(resource, 'kind')];
            if (plural.includes('/') || !listAt(resource, 'verbs').includes('list')) return [];
            const namespaced = valueAt(resource, 'namespaced') === true;
            found.set(`${apiVersion}/${kind}`, { plural, namespaced });
            return { apiVersion, kind, namespaced };
          }),
        ),
      );
      // A group lists its preferred version first.
      const kinds = new Map<string, ServedKind & { apiVersions: string[] }>();
      for (const kind of lists.flat())
        remember(kinds, `${groupOf(kind)} ${kind.kind}`, () => ({ ...kind, apiVersions: [] })).apiVersions.push(
          kind.apiVersion,
        );
      return [...kinds.values()];
    },
    async servedKind(group, kind) {
      const reply = group ? await read(`/apis/${segment(group, 'API group')}`) : undefined;
      // The group's preferred version may lack a kind that its other versions have.
      const versions = [valueAt(reply, 'preferredVersion'), ...listAt(reply, 'versions')];
      for (const apiVersion of new Set(group ? versions.map((item) => textAt(item, 'groupVersion')) : ['v1'])) {
        if (apiVersion && (await discover({ apiVersion, kind }))) return { apiVersion, kind };
      }
      return undefined;
    },
  };
}

function knownResource({ apiVersion, kind }: Kind): Resource | undefined {
  const group = wellKnown[groupOf({ apiVersion })];
  const namespaced = group?.namespaced?.includes(kind) ?? false;
  if (!namespaced && !group?.clusterWide?.includes(kind)) return undefined;
  return { plural: `${kind.toLowerCase().replace(/y$/, 'ie')}s`, namespaced };
}

function collectionPath({ apiVersion }: Kind, { plural, namespaced }: Resource, namespace?: string): string {
  const scope = namespaced && namespace ? `/namespaces/${segment(namespace, 'namespace')}` : '';
  return `${rootOf(apiVersion)}${scope}/${plural}`;
}

function rootOf(apiVersion: string): string {
  const group = groupOf({ apiVersion });
  const version = segment(group ? apiVersion.slice(group.length + 1) : apiVersion, 'API version');
  return group ? `/apis/${segment(group, 'API group')}/${version}` : `/api/${version}`;
}

/** An empty or dotted name would address a whole collection or namespace in place of one object. */
function segment(text: string, what: string): string {
  if (text && !/^\.\.?$|[/%]/.test(text)) return encodeURIComponent(text);
  throw new FluxstrapError('invalid-input', {
    summary: `${JSON.stringify(text)} is not a valid ${what}`,
    remedy: 'It cannot be empty, "." or "..", or hold "/" or "%".',
  });
}
