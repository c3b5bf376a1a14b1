import { findInstall } from '../../../src/install/bootstrap/observe/build.js';
import { rootPolicy } from '../../../src/install/bootstrap/plan/protection.js';
import { guessFiles } from '../../../src/install/bootstrap/render/draft.js';
import { liveOf } from '../../../src/install/observe/live.js';
import { parseObjects } from '../../../src/manifests/objects.js';
import { resolveSpec } from '../../../src/spec/spec.js';
import { twoControllers } from '../../support/components.js';

/** Plain facts for the table tests: a healthy install, and what a case changes of it. */

export const base = {
  kubernetes: { host: 'https://cluster.invalid', token: 'token' },
  git: { url: 'https://git.invalid/fleet.git', http: { username: 'deploy', password: 'old' } },
  path: 'clusters/prod',
  components: twoControllers,
};

export const encoded = (data) =>
  Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value).toString('base64')]));
export const idOf = ({ apiVersion, kind, metadata }) =>
  [metadata.namespace ?? '', metadata.name, apiVersion.split('/').slice(0, -1).join(), kind].join('_');
export const ownedBy = (name) => ({
  'kustomize.toolkit.fluxcd.io/name': name,
  'kustomize.toolkit.fluxcd.io/namespace': 'flux-system',
});
export const ready = { observedGeneration: 1, conditions: [{ type: 'Ready', status: 'True' }] };

export async function rendered({ git, ...options } = {}) {
  const spec = resolveSpec({ ...base, ...options, git: { ...base.git, ...git } });
  const files = await guessFiles(spec);
  const objects = [...files].flatMap(([path, text]) => (path.includes('gotk-') ? parseObjects(text, path) : []));
  return { spec, files, install: findInstall(objects, spec.install) };
}

/** As the API server and the controllers leave an install. Objects are keyed by `Kind/name`. */
export function running({ objects, root }) {
  const live = objects.map((wanted) => {
    const object = JSON.parse(JSON.stringify(wanted));
    const labels = { ...object.metadata.labels, ...ownedBy(root.metadata.name) };
    Object.assign(object.metadata, { labels, generation: 1, uid: idOf(object) });
    const mark = 'kustomize.toolkit.fluxcd.io/prune';
    object.metadata.annotations = { ...object.metadata.annotations, [mark]: 'disabled' };
    const fieldsV1 = { 'f:metadata': { 'f:annotations': { [`f:${mark}`]: {} } } };
    object.metadata.managedFields = [{ manager: 'fluxstrap-protection', operation: 'Apply', fieldsV1 }];
    const replicas = { replicas: 1, updatedReplicas: 1, availableReplicas: 1 };
    const inventory = { entries: objects.map((each) => ({ id: idOf(each), v: 'v1' })) };
    object.status = structuredClone({ ...ready, ...replicas, ...(wanted === root && { inventory }) });
    return object;
  });
  const metadata = { name: 'flux-system', namespace: 'flux-system' };
  live.push({ apiVersion: 'v1', kind: 'Secret', metadata, data: encoded(base.git.http) });
  return Object.fromEntries(live.map((object) => [`${object.kind}/${object.metadata.name}`, object]));
}

/** `was` are the options of the last run, `inGit` those that the files are from, and `edit` changes the cluster. */
export async function factsOf({ options = {}, was = {}, inGit = was, edit = () => {}, empty = false, ...others } = {}) {
  const [now, last, former] = await Promise.all([options, was, inGit].map(rendered));
  const cluster = empty ? {} : running(last.install);
  edit(cluster);
  const hasPolicy = !empty && now.spec.delivery.isImmediate;
  const objects = [...Object.values(cluster), ...(hasPolicy ? rootPolicy(now.spec.install, now.install.root, []) : [])];
  const ofKind = (kind) => objects.filter((object) => object.kind === kind);
  const instance = {
    namespace: 'flux-system',
    controllers: ofKind('Deployment'),
    kustomizations: ofKind('Kustomization'),
  };
  const existing = empty ? new Map() : former.files;
  const files = new Map([...now.files].filter(([path, text]) => existing.get(path) !== text));
  return {
    spec: now.spec,
    server: 'https://cluster.invalid',
    version: 'v2.8.8',
    versionInGit: empty ? undefined : 'v2.8.8',
    draft: { files, message: 'Update', version: 'v2.8.8', existing, wanted: now.files, handEdits: [] },
    former: empty ? undefined : former.install,
    committed: now.install,
    install: now.install,
    live: liveOf(objects, instance, now.install, now.install.objects),
    ssh: undefined,
    canShowKey: false,
    atHost: { deployKeys: [] },
    droppedKeys: [],
    proposedDeletions: [],
    related: [],
    ...others,
  };
}

export const sshKey = (name) => ({ publicLine: `ssh-ed25519 ${name}`, forFlux: { identity: `private ${name}` } });
export const sshFacts = (origin, more = {}) => ({
  origin,
  key: sshKey(origin),
  replacesKey: false,
  hostKeys: [{ publicLine: 'ssh-ed25519 AAAA' }],
  ...more,
});
export const withDeployKey = (type = 'github') => ({
  git: {
    url: 'https://git.invalid/platform/fleet.git',
    host: { type, token: 'token' },
    cluster: { deployKey: 'read-only', url: 'ssh://git@git.invalid/platform/fleet' },
  },
});
