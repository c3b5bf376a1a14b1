import { mkdir, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { dump, loadAll } from 'js-yaml';
import { expect } from 'vitest';
import { renderComponents } from '../../src/manifests/components.js';
import { releaseFromComponents } from '../../src/manifests/recover.js';
import type { Release } from '../../src/manifests/release.js';
import { renderSync } from '../../src/manifests/sync.js';
import { coreComponents, extraComponents } from '../../src/spec/flux.js';
import { withScratch } from '../../src/support/scratch.js';
import { outputOf } from '../lab/processes.js';
import { program } from '../lab/programs.js';
import { defaults } from '../unit/manifests/fixtures.js';

/** Each preset, beside kustomize patches that do what Flux's documentation on that topic says. */

const workers = '(source|kustomize|helm)-controller';
const pod = '/spec/template/spec';
const patch = (kind: string, name: string | undefined, body: object) => ({ target: { kind, name }, patch: dump(body) });
const addArgs = (name: string | undefined, ...args: string[]) =>
  patch(
    'Deployment',
    name,
    args.map((value) => ({ op: 'add', path: `${pod}/containers/0/args/-`, value })),
  );
const merge = (name: string | undefined, template: object, metadata = {}) =>
  patch('Deployment', name, {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'any', ...metadata },
    spec: { template },
  });
const manager = (name: string | undefined, fields: object) =>
  merge(name, { spec: { containers: [{ name: 'manager', ...fields }] } });
const annotate = (name: string, annotations: object) =>
  patch('ServiceAccount', name, { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'any', annotations } });
const onRoot = (field: string, value: unknown) =>
  patch('Kustomization', 'flux-system', [{ op: 'add', path: `/spec/${field}`, value }]);

const everySize = [
  addArgs('source-controller', '--helm-cache-max-size=10', '--helm-cache-ttl=60m', '--helm-cache-purge-interval=5m'),
  merge(undefined, { metadata: { annotations: { 'cluster-autoscaler.kubernetes.io/safe-to-evict': 'true' } } }),
];
const higherLimits = manager(workers, { resources: { limits: { cpu: '2000m', memory: '2Gi' } } });

const lockdown = [
  // The documentation leaves source-watcher out.
  addArgs('(kustomize|helm|notification|image-.*)-controller|source-watcher', '--no-cross-namespace-refs=true'),
  addArgs('kustomize-controller', '--no-remote-bases=true'),
  addArgs('(kustomize|helm)-controller', '--default-service-account=default'),
  onRoot('serviceAccountName', 'kustomize-controller'),
];

function shardFolder(shard: string) {
  const drop = (target: object) => ({
    target,
    patch: dump({ $patch: 'delete', apiVersion: 'v1', kind: 'any', metadata: { name: 'any' } }),
  });
  const replace = (path: string, value: string) => ({ op: 'replace', path, value });
  const address = `source-controller-${shard}.$(RUNTIME_NAMESPACE).svc.cluster.local.`;
  return {
    resources: ['../components.yaml'],
    nameSuffix: `-${shard}`,
    commonAnnotations: { 'sharding.fluxcd.io/role': 'shard' },
    patches: [
      drop({ kind: 'Namespace|CustomResourceDefinition|ClusterRole.*|ServiceAccount|NetworkPolicy|ResourceQuota' }),
      drop({
        labelSelector: 'app.kubernetes.io/component notin (source-controller,kustomize-controller,helm-controller)',
      }),
      patch('Service', 'source-controller', [replace('/spec/selector/app', `source-controller-${shard}`)]),
      ...['source', 'kustomize', 'helm'].map((name) =>
        patch('Deployment', `${name}-controller`, [
          replace('/spec/selector/matchLabels/app', `${name}-controller-${shard}`),
          replace('/spec/template/metadata/labels/app', `${name}-controller-${shard}`),
        ]),
      ),
      patch('Deployment', 'source-controller', [
        replace(`${pod}/containers/0/args/6`, `--storage-adv-addr=${address}`),
      ]),
      addArgs(workers, `--watch-label-selector=sharding.fluxcd.io/key=${shard}`),
    ],
  };
}

/** The documentation's, with the namespace in its name and the labels that let an uninstall find it. */
function constraintRbac(components: readonly string[], version: string) {
  const labels = {
    'app.kubernetes.io/instance': 'flux-system',
    'app.kubernetes.io/part-of': 'flux',
    'app.kubernetes.io/version': version,
  };
  const head = { apiVersion: 'rbac.authorization.k8s.io/v1', metadata: { name: 'flux-scc-flux-system', labels } };
  const rule = { apiGroups: ['security.openshift.io'], resources: ['securitycontextconstraints'] };
  return [
    { ...head, kind: 'ClusterRole', rules: [{ ...rule, resourceNames: ['nonroot'], verbs: ['use'] }] },
    {
      ...head,
      kind: 'ClusterRoleBinding',
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: head.metadata.name },
      subjects: components.map((name) => ({ kind: 'ServiceAccount', name, namespace: 'flux-system' })),
    },
  ];
}

const affinity = {
  nodeAffinity: {
    requiredDuringSchedulingIgnoredDuringExecution: {
      nodeSelectorTerms: [{ matchExpressions: [{ key: 'pool', operator: 'In', values: ['system'] }] }],
    },
  },
};
const tolerations = [{ key: 'pool', operator: 'Equal', value: 'system', effect: 'NoSchedule' }];
const azure = { 'azure.workload.identity/client-id': '0123', 'azure.workload.identity/tenant-id': 'true' };
const azureLabels = { labels: { 'azure.workload.identity/use': 'true' } };
const aws = { 'eks.amazonaws.com/role-arn': 'arn:aws:iam::1:role/kms' };

export const presetCases = {
  multitenant: { presets: { multitenant: true }, patches: lockdown },
  openshift: {
    presets: { openshift: true },
    added: constraintRbac,
    patches: [
      merge(undefined, { spec: { securityContext: { $patch: 'delete' } } }),
      manager(undefined, { securityContext: { runAsUser: 65534, seccompProfile: { $patch: 'delete' } } }),
      patch(
        'Namespace',
        undefined,
        ['warn', 'warn-version'].map((name) => ({
          op: 'remove',
          path: `/metadata/labels/pod-security.kubernetes.io~1${name}`,
        })),
      ),
    ],
  },
  small: {
    presets: { size: 'small' },
    patches: [addArgs(workers, '--concurrent=4', '--requeue-dependency=15s'), ...everySize],
  },
  medium: {
    presets: { size: 'medium' },
    patches: [addArgs(workers, '--concurrent=10', '--requeue-dependency=5s'), higherLimits, ...everySize],
  },
  large: {
    presets: { size: 'large' },
    patches: [
      addArgs('(source|helm)-controller', '--concurrent=10'),
      addArgs('kustomize-controller', '--concurrent=20'),
      addArgs(workers, '--requeue-dependency=5s'),
      patch('Deployment', 'kustomize-controller', [
        { op: 'replace', path: `${pod}/volumes/0`, value: { name: 'temp', emptyDir: { medium: 'Memory' } } },
      ]),
      higherLimits,
      ...everySize,
    ],
  },
  shards: {
    presets: { shards: ['one', 'two'] },
    folders: { one: shardFolder('one'), two: shardFolder('two') },
    patches: [
      {
        target: { kind: 'Deployment', name: workers, annotationSelector: '!sharding.fluxcd.io/role' },
        patch: dump([
          { op: 'add', path: `${pod}/containers/0/args/0`, value: '--watch-label-selector=!sharding.fluxcd.io/key' },
        ]),
      },
    ],
  },
  decryptionSecret: {
    presets: { decryptionSecret: 'sops-age' },
    patches: [onRoot('decryption', { provider: 'sops', secretRef: { name: 'sops-age' } })],
  },
  controllers: {
    presets: {
      controllers: {
        all: {
          env: { HTTPS_PROXY: 'http://proxy.invalid:3128' },
          envFromSecrets: ['proxy'],
          nodeSelector: { pool: 'system' },
          tolerations: dump(tolerations),
          affinity: JSON.stringify(affinity),
        },
        source: { serviceAccountAnnotations: azure, requests: { memory: '256Mi' }, limits: { cpu: '3' } },
        kustomize: { serviceAccountAnnotations: aws, priorityClassName: 'gitops' },
        helm: { args: ['--feature-gates=OOMWatch=true'] },
      },
    },
    patches: [
      patch('Deployment', undefined, [
        {
          op: 'add',
          path: `${pod}/containers/0/env/-`,
          value: { name: 'HTTPS_PROXY', value: 'http://proxy.invalid:3128' },
        },
        { op: 'add', path: `${pod}/containers/0/envFrom`, value: [{ secretRef: { name: 'proxy' } }] },
      ]),
      merge(undefined, { spec: { nodeSelector: { pool: 'system' }, tolerations, affinity } }),
      annotate('source-controller', azure),
      merge('source-controller', { metadata: azureLabels }, azureLabels),
      manager('source-controller', { resources: { requests: { memory: '256Mi' }, limits: { cpu: '3' } } }),
      annotate('kustomize-controller', aws),
      merge('kustomize-controller', { spec: { priorityClassName: 'gitops' } }),
      addArgs('helm-controller', '--feature-gates=OOMWatch=true'),
    ],
  },
};

const crdSpecs = /^spec:\n {2}group: .*\n(?:(?: .*)?\n)*/gm;

const root = {
  namespace: 'flux-system',
  gitRepositoryName: 'flux-system',
  kustomizationName: 'flux-system',
  path: './',
};
const sync = {
  kind: 'GitRepository' as const,
  url: 'https://git.invalid/fleet',
  ref: { branch: 'main' },
  intervalMs: 60_000,
  secretName: 'git',
};

/** With every controller that the release has. Our two annotations are all that may differ. */
export async function expectSameAsPatches(release: Release, name: string) {
  const { presets, patches, folders = {}, added = () => [] } = presetCases[name];
  const components = [...coreComponents, ...extraComponents].filter((each) => release.files.has(`${each}.yaml`));
  const render = (from: Release, more = {}) => renderComponents(from, { ...defaults, components, ...more });
  const [plain, preset] = [render(release), render(release, presets)];
  // No patch reaches into the CRDs' schemas, which would take most of the time.
  const withoutSchemas = (text: string) => text.replace(crdSpecs, '');
  expect(preset.match(crdSpecs)).toEqual(plain.match(crdSpecs));

  const others = added(components, release.version).map((object) => `---\n${dump(object)}`);
  const files = {
    'components.yaml': withoutSchemas(plain),
    'others.yaml': renderSync(root, sync) + others.join(''),
    'kustomization.yaml': dump({ resources: ['components.yaml', 'others.yaml', ...Object.keys(folders)], patches }),
    ...Object.fromEntries(
      Object.entries(folders).map(([folder, each]) => [`${folder}/kustomization.yaml`, dump(each)]),
    ),
  };
  const built = await withScratch(async (scratch) => {
    for (const [path, text] of Object.entries(files)) {
      await mkdir(dirname(join(scratch, path)), { recursive: true });
      await writeFile(join(scratch, path), text);
    }
    return outputOf(await program('kustomize'), ['build', '--load-restrictor=LoadRestrictionsNone', scratch]);
  });

  const ours = byName(`${withoutSchemas(preset)}---\n${renderSync({ ...root, ...presets }, sync)}`);
  const { metadata } = ours['Deployment/kustomize-controller'];
  expect(Object.keys(metadata.annotations)).toEqual(['fluxstrap/presets']);
  delete metadata.annotations;
  for (const { spec } of Object.values(ours)) delete spec?.template?.metadata.annotations['fluxstrap/identity'];
  expect(ours).toEqual(byName(built));
  expect(render(releaseFromComponents(preset)) === plain, 'The preset can be taken back').toBe(true);
}

function byName(text: string) {
  return Object.fromEntries(
    loadAll(text).flatMap((object) => (object ? [[`${object.kind}/${object.metadata.name}`, object]] : [])),
  );
}
