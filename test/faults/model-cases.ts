// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { type Random, seeded } from '../support/random.js';
import { helm } from './model-cases-helm.js';

/** Seeded repositories with charts, generators, includes, variables and force, and for each a commit by anybody. */

export interface Places {
  /** Ends before a repository's name. */
  readonly git: string;
  readonly charts: string;
  readonly registry: string;
}

const unplacedMap = (name: string) => ({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name } });
/** The repository that cases include, by tag. */
export const sharedRepository = {
  v1: {
    'lib/one.yaml': unplacedMap('lib-one'),
    'lib/two.yaml': unplacedMap('lib-two'),
    'lib/more/three.yaml': unplacedMap('lib-three'),
  },
  v2: { 'lib/one.yaml': unplacedMap('lib-one'), 'lib/more/three.yaml': unplacedMap('lib-three') },
};

export const asTexts = (files: object): Record<string, string> =>
  Object.fromEntries(
    Object.entries(files).map(([path, each]) => [path, typeof each === 'string' ? each : JSON.stringify(each)]),
  );

export function drawModelCase(seed: number, places: Places) {
  const random = seeded(`model ${seed}`);
  const kit = kitFor(`m${seed}`, random, places);
  const { files, object, kustomization, gitRepository } = kit;
  files['cluster/vars.yaml'] = object('ConfigMap', 'vars', { data: { env: 'Prod-eu', class: 'fast', keep: 'true' } });
  files['cluster/apps.yaml'] = kustomization('apps', './apps', {
    postBuild: { substituteFrom: [{ kind: 'ConfigMap', name: 'vars' }] },
  });
  files['apps/stays.yaml'] = object('ConfigMap', 'stays');
  const names = [
    ...new Set([
      random.pick(['helm', 'helm', 'helm', 'helm', 'variables', 'force', 'generator', 'include']),
      ...(random.chance(0.25) ? [random.pick(Object.keys(features))] : []),
    ]),
  ];
  const edits = names.flatMap((name) => Object.entries<() => unknown>(features[name](kit)));
  const texts = () => {
    files.complete?.();
    return asTexts(files);
  };
  const before = texts();
  const chosen = random.shuffle(edits).slice(0, random.pick([1, 1, 2]));
  // Files are dropped last, since the other edit may change them.
  for (const [, edit] of chosen.toSorted(([a], [b]) => Number(a.startsWith('drop')) - Number(b.startsWith('drop'))))
    edit();
  return {
    namespace: kit.namespace,
    start: [gitRepository('fleet'), kustomization('root', './cluster')],
    before,
    after: texts(),
    byHand: kit.byHand,
    edits: chosen.map(([name]) => name),
  };
}

function kitFor(namespace: string, random: Random, places: Places) {
  const object = (kind: string, name: string, rest = {}, apiVersion = 'v1') => ({
    apiVersion,
    kind,
    metadata: { name, namespace },
    ...rest,
  });
  const source = (kind: string, name: string, spec: object) =>
    object(kind, name, { spec: { interval: '1h', ...spec } }, 'source.toolkit.fluxcd.io/v1');
  const fleet = { kind: 'GitRepository', name: 'fleet' };
  const files = {};
  return {
    ...{ namespace, random, places, object, source, fleet, files },
    /** Each gets a function that finds a live object, and gives an object to apply once the cluster has settled. */
    byHand: [] as ((find: (kind: string, name: string) => object | undefined) => object | undefined)[],
    drop: (...paths: string[]) => paths.map((path) => delete files[path]),
    claim: (name: string, spec = {}) =>
      object('PersistentVolumeClaim', name, {
        spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...spec },
      }),
    gitRepository: (name: string, spec = {}) =>
      source('GitRepository', name, { url: `${places.git}${namespace}.git`, ref: { branch: 'main' }, ...spec }),
    kustomization: (name: string, path: string, spec = {}) =>
      object(
        'Kustomization',
        name,
        { spec: { interval: '1h', path, prune: true, sourceRef: { ...fleet }, ...spec } },
        'kustomize.toolkit.fluxcd.io/v1',
      ),
  };
}

export type Kit = ReturnType<typeof kitFor>;

/** Each adds its files, and gives the edits that a commit may make to them. */
const features = { helm, variables, force, generator, include };

function variables({ files, object, kustomization, random, drop }: Kit) {
  const forms = [
    '${env,,}',
    '${env#*-}',
    '${env##*-}',
    '${env:1:3}',
    '${env/Prod/live}',
    '${#env}',
    '${none:=${env:5}}',
    '${none:-fixed}',
    '${class/#f/sl}',
  ];
  for (const [index, form] of random.shuffle(forms).slice(0, 3).entries())
    files[`apps/varied-${index}.yaml`] = object('ConfigMap', `varied-${index}-${form}`);
  files['apps/env.yaml'] = kustomization(
    'env',
    `./envs/${random.pick(['${env,,}', '${env%%-*}', '${place:=${env}}', '${env^^}'])}`,
  );
  for (const value of ['Prod-eu', 'Prod-us', 'Prod-west']) {
    for (const folder of [value, value.toLowerCase(), value.toUpperCase(), 'Prod']) {
      files[`envs/${folder}/common.yaml`] = object('ConfigMap', 'common');
      files[`envs/${folder}/own.yaml`] = object('ConfigMap', `own-${folder.toLowerCase()}`);
    }
  }
  const always = {
    substituteStrategy: 'Always',
    substituteFrom: [{ kind: 'ConfigMap', name: 'overrides', optional: true }],
  };
  files['cluster/always.yaml'] = kustomization('always', './always', { postBuild: always });
  files['always/tier.yaml'] = object('ConfigMap', 'tier-${tier:=basic}');
  const overrides = object('ConfigMap', 'overrides', { data: { tier: 'gold' } });
  if (random.chance()) files['cluster/overrides.yaml'] = overrides;
  const { data } = files['cluster/vars.yaml'];
  return {
    'another value': () => Object.assign(data, { env: random.pick(['Prod-us', 'Prod-west']) }),
    'a value for a default': () => Object.assign(data, { none: random.pick(['fixed', 'given', '']) }),
    'an unused value': () => Object.assign(data, { unused: 'x' }),
    'an inline value': () =>
      Object.assign(files['cluster/apps.yaml'].spec.postBuild, { substitute: { env: 'Prod-us' } }),
    'an optional source comes or goes': () =>
      files['cluster/overrides.yaml']
        ? drop('cluster/overrides.yaml')
        : Object.assign(files, { 'cluster/overrides.yaml': overrides }),
    'another default': () => Object.assign(files['always/tier.yaml'].metadata, { name: 'tier-${tier:=plain}' }),
    'drop a child': () => drop('apps/env.yaml'),
  };
}

function force({ namespace, files, object, claim, random, drop, byHand }: Kit) {
  const { spec } = files['cluster/apps.yaml'];
  const isForced = random.chance(0.6);
  spec.force = isForced;
  files['apps/claim.yaml'] = claim('files', { storageClassName: '${class}' });
  if (!isForced && random.chance())
    files['apps/claim.yaml'].metadata.annotations = { 'kustomize.toolkit.fluxcd.io/force': 'enabled' };
  files['apps/sealed.yaml'] = object('ConfigMap', 'sealed', { immutable: true, data: { key: 'one' } });
  const template = { metadata: { labels: { app: 'db' } }, spec: { containers: [{ name: 'db', image: 'db' }] } };
  files['apps/db.yaml'] = object(
    'StatefulSet',
    'db',
    { spec: { serviceName: 'db', selector: { matchLabels: { app: 'db' } }, template } },
    'apps/v1',
  );
  byHand.push((find) => {
    const { apiVersion, kind, metadata: { name, uid } = {} } = find('StatefulSet', 'db') ?? {};
    return (
      uid && {
        ...claim('data-db-0'),
        metadata: { name: 'data-db-0', namespace, ownerReferences: [{ apiVersion, kind, name, uid }] },
      }
    );
  });
  files['apps/home.yaml'] = { apiVersion: 'v1', kind: 'Namespace', metadata: { name: `${namespace}-home` } };
  byHand.push(
    (find) =>
      find('Namespace', `${namespace}-home`) && {
        ...claim('notes'),
        metadata: { name: 'notes', namespace: `${namespace}-home` },
      },
  );
  return {
    'another storage class': () => Object.assign(files['cluster/vars.yaml'].data, { class: 'slow' }),
    'another class, and force': () =>
      Object.assign(files['cluster/vars.yaml'].data, { class: 'slow' }) && Object.assign(spec, { force: true }),
    'another service name': () => Object.assign(files['apps/db.yaml'].spec, { serviceName: 'data' }),
    'another image': () => Object.assign(template.spec.containers[0], { image: 'db:2' }),
    'other sealed data': () => Object.assign(files['apps/sealed.yaml'].data, { key: 'two' }),
    'a label on the claim': () => Object.assign(files['apps/claim.yaml'].metadata, { labels: { team: 'shop' } }),
    'drop the owner': () => drop('apps/db.yaml'),
    'drop the namespace': () => drop('apps/home.yaml'),
  };
}

function generator({ files, object, kustomization, random, drop, fleet }: Kit) {
  for (const path of ['a/one', 'a/two', 'a/deep/three', 'b/four', 'b/five'])
    files[`teams/${path}.yaml`] = object('ConfigMap', `team-${path.replaceAll('/', '-')}`);
  files['teams/patch/one.yaml'] = { metadata: { name: 'team-a-renamed' } };
  const copies = [
    [{ from: '@repo/teams/a/**', to: '@artifact/' }],
    [
      { from: '@repo/teams/a/', to: '@artifact/sub/' },
      { from: '@repo/teams/b/four.yaml', to: '@artifact/' },
    ],
    [{ from: '@repo/teams/[ab]/*.yaml', to: '@artifact/' }],
    [{ from: '@repo/teams/**', to: '@artifact/', exclude: ['patch', '**/five.yaml'] }],
    [
      {
        from: '@repo/teams/a/**',
        to: '@artifact/',
        exclude: [random.pick(['two.yaml', 'deep/**', 'teams/a/t*', '{one,two}.yaml'])],
      },
    ],
    [
      { from: '@repo/teams/a/**', to: '@artifact/' },
      { from: '@repo/teams/patch/one.yaml', to: '@artifact/one.yaml', strategy: 'Merge' },
    ],
    [
      { from: '@repo/teams/a/**', to: '@artifact/' },
      { from: '@repo/teams/b/five.yaml', to: '@artifact/two.yaml' },
    ],
  ];
  const usesPattern = random.chance(0.2);
  const artifact = usesPattern
    ? { name: 'team-{team}', copy: [{ from: '@repo/teams/{team}/**', to: '@artifact/' }] }
    : { name: 'team-a', copy: random.pick(copies) };
  const spec = {
    sources: [{ alias: 'repo', ...fleet }],
    artifacts: [artifact],
    ...(usesPattern && { pathPattern: '@repo/teams/{team}' }),
  };
  files['cluster/generator.yaml'] = object(
    'ArtifactGenerator',
    'teams',
    { spec },
    'source.extensions.fluxcd.io/v1beta1',
  );
  files['cluster/team.yaml'] = kustomization('team', './', { sourceRef: { kind: 'ExternalArtifact', name: 'team-a' } });
  return {
    'other copies': () => Object.assign(artifact, { copy: random.pick(copies) }),
    'a file more': () => Object.assign(files, { 'teams/a/new.yaml': object('ConfigMap', 'team-a-new') }),
    'an ignore rule': () => Object.assign(files, { '.sourceignore': random.pick(['two.yaml', 'deep/', 'unrelated']) }),
    'another name in the patch': () => Object.assign(files['teams/patch/one.yaml'].metadata, { name: 'team-a-other' }),
    'drop a file': () => drop(`teams/${random.pick(['a/two', 'a/deep/three', 'b/four', 'b/five'])}.yaml`),
    'drop a file of the team': () => drop('teams/a/two.yaml'),
    'drop the generator': () => drop('cluster/generator.yaml'),
  };
}

function include({ namespace, files, object, kustomization, gitRepository, places, random, drop }: Kit) {
  const included = [
    { repository: { name: 'shared' }, fromPath: 'lib', toPath: 'joined/lib' },
    { repository: { name: 'fleet' }, fromPath: 'parts', toPath: 'joined/parts' },
  ];
  files['cluster/shared.yaml'] = gitRepository('shared', { url: `${places.git}shared.git`, ref: { tag: 'v1' } });
  files['cluster/joined.yaml'] = gitRepository('joined', { include: included });
  const sourceRef = { kind: 'GitRepository', name: 'joined' };
  files['cluster/included.yaml'] = kustomization('included', './joined', { sourceRef, targetNamespace: namespace });
  for (const path of ['joined/own', 'parts/left', 'parts/right'])
    files[`${path}.yaml`] = object('ConfigMap', path.replace('/', '-'));
  return {
    'another tag': () =>
      Object.assign(files['cluster/shared.yaml'].spec, { ref: random.pick([{ tag: 'v2' }, { branch: 'main' }]) }),
    'another folder': () => Object.assign(included[0], { fromPath: 'lib/more' }),
    'another place': () => Object.assign(included[0], { toPath: random.pick(['joined/vendor', 'elsewhere']) }),
    'a rule of the included source': () => Object.assign(files['cluster/shared.yaml'].spec, { ignore: 'one.yaml' }),
    'a rule of the including source': () =>
      Object.assign(files['cluster/joined.yaml'].spec, { ignore: '/joined/lib/more' }),
    'drop an included file': () => drop('parts/left.yaml'),
    'drop an include': () => included.pop(),
  };
}
