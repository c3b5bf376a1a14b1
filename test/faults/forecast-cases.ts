// biome-ignore-all lint/suspicious/noTemplateCurlyInString: Flux fills these in.
import { patched, setting } from '../support/flux.js';
import { asYaml, child } from '../support/layout.js';
import { type Random, seeded } from '../support/random.js';

/** Seeded repositories, and changes to the options of an install that syncs them. */

type Files = Record<string, string>;

const oddNames = [
  'a.yaml',
  'b.yml',
  'sp ace.yaml',
  '.hidden.yaml',
  'ünï.yaml',
  'notes.txt',
  'data.json',
  '.sops.yaml',
  'cloudbuild.yaml',
  'deep/c.yaml',
  'deep/er/d.yaml',
  '.github/e.yaml',
  'UP.YAML',
];
const folders = ['apps/one', 'apps/one-more', 'apps/two', 'infra'];
const rules = [
  ...[
    'a.yaml',
    '*.yml',
    '!a.yaml',
    'deep/',
    'deep',
    '!deep/er',
    '/apps/one',
    '/apps/one/',
    '/apps/*/a.yaml',
    '!/apps/one/a.yaml',
  ],
  ...[
    'apps/**/c.yaml',
    '**/er',
    'apps/two/**',
    '[a-b].y*',
    '?.yaml',
    '[^a].yml',
    'sp ace.yaml  ',
    '# a.yaml',
    '',
    '/infra/*',
  ],
  ...['.*', '!.sops.yaml', 'a.yaml/', '/a.yaml', 'one*', '[', 'apps/**a', '!/apps', 'unrelated'],
];
const localRules = ['a.yaml', '!a.yaml', '*.yml', 'deep/', '/b.yml', 'deep/er', '!c.yaml', 'unrelated'];

export function drawCase(seed: number | string, url: string) {
  const random = seeded(seed);
  const tag = `c${seed}`;
  let count = 0;
  const configMap = ({ canVary = false } = {}) => {
    const name = `${tag}-${++count}${canVary && random.chance(0.3) ? '-${env:=none}' : ''}`;
    const annotations = random.chance(0.1) ? { 'kustomize.toolkit.fluxcd.io/prune': 'disabled' } : undefined;
    return asYaml({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name, namespace: 'default', annotations } });
  };

  const files: Files = {
    'clusters/prod/shop.yaml': configMap(),
    'clusters/prod/more/a.yaml': configMap(),
    'parts/extra/a.yaml': configMap(),
  };
  files['parts/extra/kustomization.yaml'] = asYaml({
    apiVersion: 'kustomize.config.k8s.io/v1alpha1',
    kind: 'Component',
    resources: ['a.yaml'],
  });
  const second = {
    apiVersion: 'source.toolkit.fluxcd.io/v1',
    kind: 'GitRepository',
    metadata: { name: `${tag}-second`, namespace: 'flux-system' },
  };
  const secondSpec = { interval: '1h', url, ref: { branch: 'main' }, secretRef: { name: 'flux-system' } };
  files['clusters/prod/second.yaml'] = asYaml({ ...second, spec: secondSpec });

  // Later folders first, so that an earlier one can hold their Kustomization.
  const nested: Files = {};
  const children: string[] = [];
  for (const [index, folder] of [...folders.entries()].reverse()) {
    const canVary = random.chance(0.4);
    const names = random.subset(oddNames).slice(0, 5);
    for (const name of ['z.yaml', ...names]) files[`${folder}/${name}`] = configMap({ canVary });
    if (random.chance(0.3)) {
      const held = Object.keys(nested).flatMap((path) =>
        path.startsWith(`${folder}/`) ? path.slice(folder.length + 1) : [],
      );
      const configMapGenerator = [{ name: `${tag}-made-${index}`, namespace: 'default', literals: ['a=b'] }];
      const resources = [
        'z.yaml',
        ...held,
        ...names.filter((name) => /^[a-d]/.test(name) && name !== 'cloudbuild.yaml'),
      ];
      files[`${folder}/kustomization.yaml`] = asYaml({ resources, ...(random.chance() && { configMapGenerator }) });
    } else if (random.chance(0.15)) files[`${folder}/.sourceignore`] = ignoreText(random, localRules);
    const spec = {
      prune: random.chance(0.85),
      ...(random.chance(0.2) && { deletionPolicy: random.pick(['Orphan', 'Delete']) }),
      ...(random.chance(0.15) && { nameSuffix: '-x' }),
      ...(index === 0 && random.chance(0.4) && { components: ['../../parts/extra'] }),
      ...(canVary && { postBuild: { substituteFrom: [{ kind: 'ConfigMap', name: 'flux-variables' }] } }),
      ...(random.chance(0.2) && { sourceRef: { kind: 'GitRepository', name: second.metadata.name } }),
    };
    const home = index > 0 && random.chance(0.3) ? folders[index - 1] : 'clusters/prod';
    children.push(`${home}/sync-${index}.yaml`);
    nested[`${home}/sync-${index}.yaml`] = asYaml(
      child(`${tag}-${index}`, random.pick([`./${folder}`, folder, `./${folder}/`]), spec),
    );
  }
  Object.assign(files, nested);

  const extraFiles = { 'extra.yaml': configMap(), 'sync.yaml': asYaml(child(`${tag}-extra`, './added')) };
  files['added/a.yaml'] = configMap();
  const before = { variables: { env: 'one' }, extraFiles };
  const next: Record<string, string | null> = {};
  const editJson = (path: string | undefined, edit: (object) => void) => {
    if (!path || next[path] === null) return;
    const object = JSON.parse(next[path] ?? files[path] ?? '');
    edit(object);
    next[path] = asYaml(object);
  };
  const edits = [
    () =>
      Object.assign(next, { [random.pick(Object.keys(files).filter((path) => !path.endsWith('second.yaml')))]: null }),
    () => Object.assign(next, { [random.pick(children)]: null }),
    () => Object.assign(next, { '.sourceignore': ignoreText(random, rules) }),
    () => Object.assign(next, { [`${random.pick(folders)}/.sourceignore`]: ignoreText(random, localRules) }),
    () => Object.assign(next, { [`${random.pick(folders)}/new.yaml`]: configMap() }),
    () =>
      editJson(random.pick(children), ({ spec }) =>
        Object.assign(
          spec,
          random.pick([{ namePrefix: 'p-' }, { components: [] }, { path: `${spec.path}/deep` }, { interval: '2h' }]),
        ),
      ),
    () =>
      editJson('clusters/prod/second.yaml', ({ spec }) => Object.assign(spec, { ignore: ignoreText(random, rules) })),
    () =>
      editJson(random.pick(Object.keys(files).filter((path) => /^(apps|infra).*kustomization/.test(path))), (each) =>
        each.configMapGenerator
          ? each.configMapGenerator[0].literals.push('c=d')
          : each.resources.length > 1 && each.resources.pop(),
      ),
  ];
  const changes = {
    branch() {
      for (let times = random.integer(1, 3); times > 0; times--) random.pick(edits)();
      return { git: { branch: tag } };
    },
    ignore: () => ({
      kustomizationOverride: patched(
        setting(
          'GitRepository',
          '/spec/ignore',
          random.pick(['', '/*\n!/clusters\n!/apps\n']) + ignoreText(random, rules),
        ),
      ),
    }),
    sparse: () => ({
      sparseCheckout: [
        'clusters/prod',
        ...random.subset(['./apps/one', 'apps/two/z.yaml', 'infra/', 'parts', 'added', 'apps/one-more']),
      ],
    }),
    variables: () => ({
      variables: random.pick([{ env: 'two' }, { env: '' }, { env: 'one', unused: 'x' }, { other: 'x' }]),
    }),
    extraFiles: () => ({ extraFiles: Object.fromEntries(random.subset(Object.entries(extraFiles))) }),
    root: () => ({ kustomizationName: 'root' }),
    harmless: () =>
      random.pick([{ interval: '59m' }, { recurseSubmodules: true }, { networkPolicy: true }, { secretName: 'other' }]),
  };
  const names = [random.pick(['branch', 'branch', 'branch', 'ignore', 'ignore', 'sparse', 'variables', 'extraFiles'])];
  if (random.chance(0.3)) names.push(random.pick(Object.keys(changes).filter((name) => name !== names[0])));
  const after = Object.assign({ ...before }, ...names.map((name) => changes[name]()));
  if (after.kustomizationOverride) {
    after.kustomizationOverride = after.kustomizationOverride.replace(
      'patches:',
      `${Object.keys(after.extraFiles)
        .map((name) => `  - ${name}\n`)
        .join('')}patches:`,
    );
  }
  return { tag, files, next, before, after, names };
}

function ignoreText(random: Random, choices: readonly string[]) {
  return Array.from({ length: random.integer(1, 4) }, () => random.pick(choices)).join(random.pick(['\n', '\r\n']));
}

export function drawFilters(seed: number) {
  const random = seeded(`filters ${seed}`);
  return {
    ignore: random.chance(0.7) ? ignoreText(random, rules) : undefined,
    sparseCheckout: random.chance(0.3) ? ['./apps/one', 'parts'] : undefined,
  };
}
