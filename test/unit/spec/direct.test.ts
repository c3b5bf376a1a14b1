import { describe, expect, test } from 'vitest';
import { renderManifests } from '../../../src/index.js';
import { syncSecrets } from '../../../src/install/direct/observe.js';
import { annotationsOf, recordIn } from '../../../src/install/model/record.js';
import { parseObjects } from '../../../src/manifests/objects.js';
import { idlePatches } from '../../../src/manifests/patch-targets.js';
import { resolveDirectSpec, resolveManifests } from '../../../src/spec/direct.js';
import { seeded } from '../../support/random.js';

const [git, ssh, oci] = ['https://git.invalid/fleet.git', 'git@git.invalid:fleet.git', 'oci://registry.invalid/fleet'];
const pem = (label: string, body = 'AAAA') => `-----BEGIN ${label}-----\n${body}\n-----END ${label}-----\n`;
const knownHosts = 'git.invalid ssh-ed25519 AAAAC3Nz';
const bucket = { url: 'https://s3.invalid', bucket: 'fleet' };

test.each([
  [{ sync: { url: `${oci}:v1` } }, 'sync.url', 'with no tag or login'],
  [{ sync: { url: 'https://bot:hunter2@git.invalid/fleet' } }, 'sync.url', 'holds a login'],
  [{ sync: { url: 'https://hunter2@git.invalid/fleet' } }, 'sync.url', 'holds a login'],
  [{ sync: { url: 'http://git.invalid/fleet' } }, 'sync.url', 'is unencrypted'],
  [{ sync: { url: 'https://s3.invalid' } }, 'sync.url', 'names no repository'],
  [{ sync: { url: git, bucket: 'fleet' } }, 'sync.url', 'must be an endpoint'],
  [{ sync: { url: git, branch: 'main', tag: 'v1' } }, 'sync.tag', 'cannot be used with'],
  [{ sync: { url: oci, branch: 'main' } }, 'sync.branch', 'of the kind OCIRepository'],
  [{ sync: { url: git, commit: 'abc123' } }, 'sync.commit', 'whole commit id'],
  [{ sync: { url: oci, semver: 'newest' } }, 'sync.semver', 'must be a range'],
  [{ sync: { url: oci, path: '../up' } }, 'sync.path', 'must stay inside'],
  [{ sync: { ...bucket, verify: { publicKey: pem('PUBLIC KEY') } } }, 'sync.verify', 'of the kind Bucket'],
  [{ sync: { url: oci, verify: { issuer: 'x' } } }, 'sync.verify', 'needs either'],
  [
    { sync: { url: oci, verify: { publicKey: pem('PRIVATE KEY', 'hunter2') } } },
    'sync.verify.publicKey',
    'public keys only',
  ],
  [{ sync: { url: ssh } }, 'sync.privateKey', 'is needed'],
  [{ sync: { url: ssh, privateKey: pem('PRIVATE KEY') } }, 'sync.knownHosts', 'is needed'],
  [{ sync: { url: oci, password: 'hunter2' } }, 'sync.password', 'needs `sync.username`'],
  [{ sync: { url: git, password: 'hunter2' }, secrets: { 'flux-system': { a: 'b' } } }, 'secrets', 'takes the login'],
  [{ variables: { a: 'b' } }, 'variables', 'needs `sync`'],
  [{ patches: 'patches: []' }, 'patches', 'must be one YAML list'],
  [{ patches: '- path: /etc/passwd' }, 'patches', 'item 1 does not'],
  [{ patches: `#${'x'.repeat(300_000)}` }, 'patches', 'larger than 256 KiB'],
  [{ path: 'clusters/prod' }, 'path', 'is not an option'],
])('%# is refused', (options, field, words) => {
  const resolve = () => resolveDirectSpec({ kubernetes: {}, ...options });
  expect(resolve).toThrow(expect.objectContaining({ field, message: expect.stringContaining(words) }));
  expect(resolve).not.toThrow('hunter2');
});

describe('the source and its Secrets', () => {
  const ca = pem('CERTIFICATE');
  test.each([
    [{ url: git }, { url: git, ref: { branch: 'main' } }, {}],
    [
      {
        url: `${git}\n`,
        semver: '>=1, <2',
        password: '\uFEFFtoken\r\n',
        certificateAuthority: ca.replaceAll('\n', '\r\n'),
      },
      { url: git, ref: { semver: '>=1, <2' }, secretRef: { name: 'flux-system' } },
      { 'flux-system': { username: 'git', password: 'token', bearerToken: null, 'ca.crt': ca } },
    ],
    [
      { url: ssh, tag: '1.0', privateKey: pem('PRIVATE KEY'), knownHosts, secretName: 'key' },
      { url: 'ssh://git@git.invalid/fleet.git', ref: { tag: '1.0' }, secretRef: { name: 'key' } },
      { key: { identity: pem('PRIVATE KEY'), known_hosts: knownHosts, password: null } },
    ],
    [
      { url: oci, provider: 'aws', verify: { publicKey: pem('PUBLIC KEY') + pem('PUBLIC KEY', 'BBBB') } },
      {
        url: oci,
        ref: { tag: 'latest' },
        provider: 'aws',
        verify: { provider: 'cosign', secretRef: { name: 'flux-system-cosign-9d35aafe' } },
      },
      {
        'flux-system-cosign-9d35aafe': { 'cosign-1.pub': pem('PUBLIC KEY'), 'cosign-2.pub': pem('PUBLIC KEY', 'BBBB') },
      },
    ],
    [
      { url: oci, verify: { issuer: '^a: b$', subject: '# c' } },
      {
        url: oci,
        ref: { tag: 'latest' },
        verify: { provider: 'cosign', matchOIDCIdentity: [{ issuer: '^a: b$', subject: '# c' }] },
      },
      {},
    ],
    [
      { ...bucket, prefix: 'prod/', username: 'id', password: 'key', certificateAuthority: ca },
      {
        endpoint: 's3.invalid',
        bucketName: 'fleet',
        prefix: 'prod/',
        secretRef: { name: 'flux-system-bucket' },
        certSecretRef: { name: 'flux-system-ca' },
      },
      { 'flux-system-bucket': { accesskey: 'id', secretkey: 'key' }, 'flux-system-ca': { 'ca.crt': ca } },
    ],
  ])('%#', async (sync, spec, secrets) => {
    const [source] = parseObjects((await renderManifests({ sync })).text, 'It').slice(-2);
    expect(source?.spec).toEqual({ interval: '1m0s', ...spec });
    const wanted = syncSecrets(resolveManifests({ sync }), 'flux-system');
    expect(Object.fromEntries(wanted.map(({ ref, data }) => [ref.metadata.name, data]))).toEqual(secrets);
  });
});

test('other cosign keys change the source, so that Flux verifies again, and other line ends do not', async () => {
  const textWith = async (publicKey: string) =>
    (await renderManifests({ sync: { url: oci, verify: { publicKey } } })).text;
  const text = await textWith(pem('PUBLIC KEY'));
  expect(text === (await textWith(pem('PUBLIC KEY', 'BBBB')))).toBe(false);
  expect(text === (await textWith(`\uFEFF${pem('PUBLIC KEY').replaceAll('\n', '\r\n')}\r\n`))).toBe(true);
});

test('a record gives back the objects that it was made from', () => {
  const random = seeded(14);
  const kinds = [
    ['v1', 'Service'],
    ['rbac.authorization.k8s.io/v1', 'ClusterRole'],
    ['source.toolkit.fluxcd.io/v1beta2', 'Bucket'],
  ];
  for (let round = 0; round < 200; round++) {
    const objects = Array.from({ length: random.integer(0, 6) }, (_, index) => {
      const [apiVersion, kind] = random.pick(kinds);
      const name = `${random.pick(['a', 'a.b-c', 'system:a'])}${index}`;
      return { apiVersion, kind, metadata: { name, namespace: random.pick([undefined, 'flux-system']) } };
    });
    const digest = random.pick([undefined, 'f00d']);
    const found = recordIn({ metadata: { annotations: annotationsOf({ objects, digest }) } });
    expect([new Set(found?.objects), found?.digest]).toEqual([new Set(objects), digest]);
  }
});

test('a patch whose target fits nothing is found', () => {
  const objects = [{ kind: 'Deployment', metadata: { name: 'source-controller' } }];
  const targets = [
    undefined,
    { kind: 'Deployment' },
    { kind: 'deployment' },
    { name: '(source|helm)-controller' },
    { kind: 'Deployment', name: 'source-controller.' },
  ];
  expect(
    idlePatches(
      targets.map((target) => ({ target })),
      objects,
    ),
  ).toEqual([3, 5]);
});

test("a target's namespace and labels count, and a generated name's hash does not", () => {
  const metadata = { name: 'values-5g7h9k2m4b', namespace: 'flux-system', labels: { app: 'shop' } };
  const targets = [
    { name: 'values', labelSelector: 'app=shop,tier notin (a,b)' },
    { labelSelector: 'app=shpo' },
    { labelSelector: 'app!=shpo' },
    { namespace: 'flux' },
  ];
  const patches = targets.map((target) => ({ target }));
  expect(idlePatches(patches, [{ kind: 'ConfigMap', metadata }])).toEqual([2, 4]);
});
