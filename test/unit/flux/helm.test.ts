import { beforeAll, describe, expect, test, vi } from 'vitest';
import { FluxstrapError } from '../../../src/support/errors.js';
import { pathWith } from '../../lab/programs.js';
import { chartYaml, prefixed, shopChart } from '../../support/charts.js';
import { checking, comparisonOf, configMap, inventory, kustomization, object, sealed, yaml } from './worlds.js';

beforeAll(async () => void vi.stubEnv('PATH', await pathWith(['kustomize', 'helm'])));

const fromGit = { chart: './chart', sourceRef: { kind: 'GitRepository', name: 'fleet', namespace: 'flux-system' } };
const release = (spec = {}, chart = {}, name = 'shop') => ({
  [`apps/${name}.yaml`]: yaml(
    object('HelmRelease', name, {
      apiVersion: 'helm.toolkit.fluxcd.io/v2',
      spec: { chart: { spec: { ...fromGit, ...chart } }, ...spec },
    }),
  ),
});
const files = {
  'cluster/apps.yaml': yaml(kustomization('apps', './apps')),
  'apps/stays.yaml': yaml(configMap('stays')),
  ...release(),
  ...prefixed('chart', shopChart()),
};
const check = checking(files);
const lost = (...names) => names.map((name) => `${name} < HelmRelease shop`);
const [claim, legacy, settings] = [
  'PersistentVolumeClaim shop-data',
  'ConfigMap shop-legacy',
  'ConfigMap shop-settings',
];
const noClaim = release({ values: { persistence: false } });
const dropRelease = { 'apps/shop.yaml': null };
const dropLegacy = { 'chart/templates/legacy.yaml': null };
const bump = { 'chart/Chart.yaml': chartYaml('shop', '1.0.1') };
const itself = 'HelmRelease shop < Kustomization apps';
const keptByHand = (live) => Object.assign(live[claim].metadata.annotations, { 'helm.sh/resource-policy': 'keep' });
const unknown = (pattern) => ({ unknown: [expect.stringMatching(pattern)] });

describe('an upgrade', () => {
  const template = (text) => ({ ...files, 'chart/templates/more.yaml': text });
  const greet = release({ values: { greeting: 'hi' } });
  const job = 'apiVersion: batch/v1\nkind: Job\nmetadata: {name: "migrate-{{ .Release.Revision }}"}';

  test.each([
    ['a value that drops a claim', { commit: noClaim }, { deletions: lost(claim) }],
    ['a value that drops nothing', { commit: greet }, {}],
    ['a claim that is kept by hand', { commit: noClaim, edit: keptByHand }, {}],
    [
      'a release without an inventory, as before Flux 2.8',
      { commit: noClaim, edit: (live) => delete live['HelmRelease shop'].status.inventory },
      { deletions: lost(claim) },
    ],
    [
      'a suspended release',
      {
        files: { ...files, ...release({ suspend: true }) },
        commit: release({ suspend: true, values: { persistence: false } }),
      },
      { postponed: lost(claim) },
    ],
    ['a template less, with a new version', { commit: { ...dropLegacy, ...bump } }, { deletions: lost(legacy) }],
    ['the same without one', { commit: dropLegacy }, { postponed: lost(legacy) }],
    [
      'the same with a new value',
      { commit: { ...dropLegacy, ...noClaim } },
      { deletions: lost(claim), postponed: lost(legacy) },
    ],
    [
      'the same for each revision',
      { files: { ...files, ...release({}, { reconcileStrategy: 'Revision' }) }, commit: dropLegacy },
      { deletions: lost(legacy) },
    ],
    [
      'a renamed value, which may meet the old chart',
      {
        files: { ...files, ...release({ values: { persistence: true } }), 'chart/values.yaml': 'persistence: false' },
        commit: {
          ...bump,
          ...release({ values: { storage: true } }),
          'chart/templates/claim.yaml': files['chart/templates/claim.yaml'].replace('persistence', 'storage'),
        },
      },
      { deletions: lost(claim) },
    ],
    [
      'an object that only an install makes',
      {
        files: template(
          '{{ if .Release.IsInstall }}\napiVersion: v1\nkind: Secret\nmetadata: {name: first}\n{{ end }}',
        ),
        commit: greet,
      },
      { deletions: lost('Secret first') },
    ],
    [
      'an object that depends on a lookup',
      {
        files: template(
          '{{ $old := lookup "v1" "Secret" "default" "key" }}{{ if not $old }}\napiVersion: v1\nkind: Secret\nmetadata: {name: key}\n{{ end }}',
        ),
        commit: greet,
      },
      unknown(/^shop: The chart decides on Secret default\/key with a lookup/),
    ],
    [
      'a password that is looked up, and required on an upgrade',
      {
        files: template(
          '{{ if and .Release.IsUpgrade (not (lookup "v1" "Secret" "default" "key")) }}{{ fail "password" }}{{ end }}',
        ),
        commit: noClaim,
      },
      { deletions: lost(claim) },
    ],
    [
      'a claim that is a hook',
      {
        files: template(
          'apiVersion: v1\nkind: PersistentVolumeClaim\nmetadata: {name: work, annotations: {helm.sh/hook: pre-upgrade}}',
        ),
        given: [object('PersistentVolumeClaim', 'work')],
        commit: greet,
      },
      { deletions: lost('PersistentVolumeClaim work') },
    ],
    [
      'a remediation that uninstalls',
      {
        commit: release({
          upgrade: { remediation: { retries: 1, strategy: 'uninstall' } },
          values: { greeting: 'hi' },
        }),
      },
      unknown(/uninstalls the release/),
    ],
    [
      'preserved values',
      { commit: release({ upgrade: { preserveValues: true }, values: { greeting: 'hi' } }) },
      unknown(/preserveValues/),
    ],
    [
      'a chart that cannot be had',
      {
        commit: release({}, { sourceRef: { kind: 'HelmRepository', name: 'far' } }),
        given: [
          {
            ...object('HelmRepository', 'far', { apiVersion: 'source.toolkit.fluxcd.io/v1' }),
            spec: { url: 'https://far.invalid' },
          },
        ],
      },
      unknown(/cannot be read/),
    ],
    [
      'a template that fails',
      { commit: { ...bump, 'chart/templates/more.yaml': '{{ fail "no" }}' } },
      { broken: ['shop: helm cannot render the release shop'] },
    ],
  ])('%s', check);

  describe('that waits for its chart', () => {
    const url = 'https://charts.invalid';
    const repository = object('HelmRepository', 'charts', {
      apiVersion: 'source.toolkit.fluxcd.io/v1',
      spec: { url, secretRef: { name: 'login' } },
    });
    const { 'templates/legacy.yaml': _dropped, ...next } = { ...shopChart(), 'Chart.yaml': chartYaml('shop', '2.0.0') };
    const pending = (status) => ({
      files: {
        ...files,
        ...release({}, { chart: 'shop', version: '1.0.0', sourceRef: { kind: 'HelmRepository', name: 'charts' } }),
      },
      given: [repository],
      others: [
        { url, ref: 'shop 1.0.0', files: prefixed('shop', shopChart()) },
        { url, ref: 'shop 2.0.0', files: prefixed('shop', next) },
      ],
      edit({ 'HelmRelease shop': shop }) {
        shop.spec.chart.spec.version = '2.0.0';
        shop.status.conditions = [{ type: 'Ready', status, reason: 'SourceNotReady' }];
      },
    });
    const login = { applied: [object('Secret', 'login', { stringData: { password: 'new' } })] };
    const withoutLogin = { applied: [{ ...repository, spec: { url } }] };

    test.each([
      ["is released by the repository's new token", { ...pending('False'), ...login }, { deletions: lost(legacy) }],
      ['or by its new settings', { ...pending('False'), ...withoutLogin }, { deletions: lost(legacy) }],
      ['but a new token changes nothing for a release that is ready', { ...pending('True'), ...login }, {}],
    ])('%s', check);
  });

  test("a Job with the release's revision in its name is superseded", async () => {
    const edit = (live) => {
      live['Job migrate-1'].metadata.name = 'migrate-7';
      for (const entry of live['HelmRelease shop'].status.inventory.entries)
        entry.id = entry.id.replace('migrate-1', 'migrate-7');
    };
    const { found } = await comparisonOf({ files: template(job), edit, commit: greet });
    expect(found).toMatchObject({
      unknown: [],
      deletions: [{ object: { metadata: { name: 'migrate-7' } }, isSuperseded: true }],
    });
  });
});

describe('an uninstall', () => {
  const all = { deletions: lost(legacy, settings, claim) };
  const crd = {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: 'gears.example.com' },
  };
  const withCrd = (live) => live['HelmRelease shop'].status.inventory.entries.push(...inventory(crd).inventory.entries);
  const rename = { 'chart/Chart.yaml': chartYaml('store', '1.0.0') };

  test.each([
    [
      "spares a chart's crds/",
      { commit: dropRelease, given: [crd], edit: withCrd },
      { deletions: [...lost(legacy, settings), itself, ...lost(claim)] },
    ],
    [
      'does not spare a claim that is kept by hand',
      { commit: dropRelease, edit: keptByHand },
      { deletions: [...lost(legacy, settings), itself, ...lost(claim)] },
    ],
    [
      'spares one that the chart keeps',
      { files: { ...files, ...release({ values: { keep: true } }) }, commit: dropRelease },
      { deletions: [...lost(legacy, settings), itself] },
    ],
    [
      'does not happen to a suspended HelmRelease',
      { files: { ...files, ...release({ suspend: true }) }, commit: dropRelease },
      { deletions: [itself] },
    ],
    ['follows another release name', { commit: release({ releaseName: 'store' }) }, all],
    ['follows another target namespace', { commit: release({ releaseName: 'shop', targetNamespace: 'shop' }) }, all],
    ['follows another storage namespace', { commit: release({ storageNamespace: 'helm' }) }, all],
    ['follows another name in the chart', { commit: rename }, all],
    [
      'but not in place',
      { files: { ...files, ...release({ upgrade: { chartNameChangeStrategy: 'InPlaceUpdate' } }) }, commit: rename },
      {},
    ],
    ['does not follow a default name that is spelled out', { commit: release({ releaseName: 'shop' }) }, {}],
  ])('%s', check);
});

describe('values from Secrets', () => {
  const secret = (value, more = { sops: {} }) => ({
    'cluster/secret.yaml': yaml(object('Secret', 'values', { stringData: { value }, ...more })),
  });
  const from = (targetPath) =>
    release({ valuesFrom: [{ kind: 'Secret', name: 'values', valuesKey: 'value', targetPath }] });
  const rotating = (targetPath, length, plaintext) => ({
    files: { ...files, ...from(targetPath), ...secret(sealed(length)) },
    edit: (live) => Object.assign(live['Secret values'], { sops: undefined, stringData: { value: plaintext } }),
    commit: secret(sealed(length, 'b')),
  });
  const document = (salt) => secret(`greeting: ${sealed(20, salt)}\nsops:\n    mac: ${sealed(9, salt)}\n`, {});

  test.each([
    ['a rotated password', rotating('greeting', 20, 'old-password'), {}],
    [
      'a rotated password in an encrypted file',
      { files: { ...files, ...from(undefined), ...document('a') }, commit: document('b') },
      {},
    ],
    ['an encrypted switch', rotating('persistence', 5, 'true'), unknown(/may decide which objects/)],
    [
      'a long one, which the chart copies nowhere',
      rotating('persistence', 20, 'true'),
      unknown(/may decide which objects/),
    ],
  ])('%s', check);

  test.each(['open-sesame', '"open-sesame"'])('are masked in what helm says: %s', async (value) => {
    const failing = {
      ...bump,
      'chart/templates/more.yaml': '{{ fail (print .Values.greeting " " (b64enc .Values.greeting)) }}',
    };
    const { found } = await comparisonOf({
      files: { ...files, ...from('greeting'), ...secret(value, {}) },
      commit: failing,
    });
    expect(found.broken[0].reason.detail).toMatch(/: \*\*\* \*\*\*$/);
  });
});

describe('helm itself', () => {
  const two = { ...files, ...release({}, {}, 'other') };
  const helm = () => Promise.reject(new FluxstrapError('missing-program', { summary: 'No helm' }));

  test('runs only for the release whose inputs differ', async () => {
    expect((await comparisonOf({ files: two, commit: { 'README.md': 'Fleet' } })).templates).toEqual([]);
    expect((await comparisonOf({ files: two, commit: noClaim })).templates).toEqual(['shop', 'shop']);
  });

  test('if it is missing, the objects of the release are at stake', async () => {
    const { found, told } = await comparisonOf({ files, commit: noClaim, helm });
    expect(told).toEqual({ unknown: ['shop: No helm'] });
    expect(found.unknown[0].atStake.map(({ metadata }) => metadata.name).sort()).toEqual([
      'shop-data',
      'shop-legacy',
      'shop-settings',
    ]);
  });

  test.each([
    [
      'memory',
      '{{ $text := repeat 100000000 "x" }}{{ range until 40 }}{{ $text = cat $text $text }}{{ end }}',
      /more than 700 MiB of memory/,
    ],
    [
      'output',
      'apiVersion: v1\nkind: Secret\nmetadata: {name: big}\n{{ range until 400 }}# {{ repeat 100000 "x" }}\n{{ end }}',
      /more than 32 MiB/,
    ],
  ])('has a limit on its %s', async (_name, text, message) => {
    const { found } = await comparisonOf({ files, commit: { ...bump, 'chart/templates/more.yaml': text } });
    expect(found.broken).toMatchObject([{ atStake: { length: 3 } }]);
    expect(JSON.stringify(found.broken[0].reason)).toMatch(message);
  });

  test("follows no schema's reference to a file or a server", () =>
    check(
      '',
      { commit: { ...bump, ...noClaim, 'chart/values.schema.json': '{"\\u0024ref": "file:///absent.json"}' } },
      { deletions: lost(claim) },
    ));
});
