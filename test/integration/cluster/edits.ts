import type { Manifest } from '../../lab/kube-api.js';
import type { Random } from '../../support/random.js';

type Node = Record<string, unknown>;

/** Valid fields that Flux's manifests lack, by the name of the map that takes them. Many are zeros or defaults. */
const additions: Record<string, Node> = {
  metadata: { annotations: { note: '' }, labels: { protocol: 'TCP' } },
  labels: { team: 'a', empty: '' },
  spec: {
    replicas: 0,
    paused: false,
    hostNetwork: true,
    automountServiceAccountToken: false,
    strategy: {},
    tolerations: [{ operator: 'Exists' }],
    affinity: {},
    nodeSelector: {},
    ingress: [],
    sessionAffinity: 'ClientIP',
  },
  containers: {
    command: ['run'],
    workingDir: '',
    tty: true,
    resources: {},
    env: [],
    imagePullPolicy: '',
    envFrom: [{ secretRef: { name: 'a', optional: false } }],
  },
  securityContext: { privileged: false, runAsUser: 0, runAsGroup: 0 },
  limits: { cpu: '1', memory: '1024Mi', 'ephemeral-storage': 0 },
  ports: { protocol: 'UDP', targetPort: 0, endPort: 65_000 },
  fieldRef: { apiVersion: 'v1' },
  emptyDir: { medium: 'Memory', sizeLimit: '1000M' },
  rules: { resourceNames: [''] },
  from: { podSelector: {}, namespaceSelector: { matchLabels: {} } },
  volumeMounts: { readOnly: true, subPath: '' },
};

/** A copy with one or two random changes, which need not be valid. */
export function edited(object: Manifest, random: Random): Manifest {
  const copy = structuredClone(object);
  for (let edits = random.integer(1, 2); edits > 0; edits--) {
    const [name, node] = random.pick([...nodesOf(copy, '')]);
    const extras = Object.entries(additions[name] ?? {});
    const keys = Object.keys(node).filter((key) => !isIdentity(name, key));
    if (Array.isArray(node)) editList(node, random);
    else if (extras.length > 0 && random.chance())
      Object.assign(node, structuredClone(Object.fromEntries([random.pick(extras)])));
    else if (keys.length > 0) editField(node, random.pick(keys), random);
  }
  return copy;
}

function isIdentity(parent: string, key: string) {
  return /^(\.(apiVersion|kind|metadata|status)|metadata\.(name|namespace|uid|resourceVersion|managedFields))$/.test(
    `${parent}.${key}`,
  );
}

function* nodesOf(value: unknown, name: string): Iterable<[string, Node]> {
  if (typeof value !== 'object' || value === null || name === 'managedFields' || name === 'status') return;
  yield [name, value as Node];
  for (const [key, item] of Object.entries(value)) yield* nodesOf(item, Array.isArray(value) ? name : key);
}

function editList(list: unknown[], random: Random) {
  const at = random.integer(0, list.length - 1);
  const item = list[at];
  const another =
    typeof item === 'object' ? { ...structuredClone(item), ...(item && 'name' in item && { name: 'extra' }) } : 'extra';
  random.pick([
    () => list.splice(at, 1),
    () => list.reverse(),
    () => list.splice(at, 0, another),
    () => list.splice(0),
  ])();
}

function editField(node: Node, key: string, random: Random) {
  const value = node[key];
  const others: Record<string, unknown[]> = {
    string: ['', String(value).replace(/\d+|$/, '2')],
    number: [0, Number(value) + 1],
    boolean: [!value],
    object: [Array.isArray(value) ? [] : {}],
  };
  if (random.chance(0.3)) delete node[key];
  else node[key] = random.pick([null, ...(others[typeof value] ?? [])]);
}
