import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import { login } from '../support/flux.js';
import { runCli } from '../support/product.js';
import { useSigningKeys } from '../support/signing-keys.js';
import { type Site, useScene } from './scene.js';

const scene = useScene();
const keys = useSigningKeys();
const passphrase = 'correct horse';
let site: Site;
let caFile: string;
beforeAll(async () => {
  [site, caFile] = await Promise.all([scene.site(), keys.file(scene.server.ca)]);
});

function bootstrap(...flags: string[]) {
  const git = ['--url', site.repository.url, '--token-auth', '-u', login.username, '--ca-file', caFile];
  const env = { KUBECONFIG: site.cluster.kubeconfig, GIT_PASSWORD: login.password };
  return runCli(scene.lab, ['bootstrap', 'git', ...git, '--path=clusters/prod', ...flags], { env });
}

test('a bad key ends the run before any request to Git', async () => {
  scene.server.requests.length = 0;
  const before = await site.cluster.writes();
  const { status, stderr } = await bootstrap('--gpg-key-ring', join(keys.home(), 'absent'));
  expect([status, stderr]).toEqual([1, expect.stringContaining('`--gpg-key-ring` names no file')]);
  const requests = scene.server.requests.filter(({ isFromCluster }) => !isFromCluster);
  expect([requests, await site.cluster.writes()]).toEqual([[], before]);
});

test('the CLI signs with GPG', async () => {
  const key = await keys.gpgKey({ algorithm: 'rsa2048', usage: 'cert', passphrase, subkeys: ['sign'] });
  const ring = await key.save('--export-secret-subkeys');
  const run = await bootstrap('--gpg-key-ring', ring, '--gpg-passphrase', passphrase, '--gpg-key-id', key.fingerprint);
  expect(run.status, run.stderr).toBe(0);
  expect(await keys.signerOf(site.repository)).toBe(key.subkeys[0]);
});

test('the CLI signs with SSH', async () => {
  const key = await keys.sshKey(['-t', 'ed25519'], passphrase);
  const run = await bootstrap(
    '--interval=2m',
    '--ssh-signing-key-file',
    key.path,
    '--ssh-signing-passphrase',
    passphrase,
  );
  expect(run.status, run.stderr).toBe(0);
  expect(await keys.signerOf(site.repository)).toBe(key.fingerprint);
});

test("the provider signs with an inline key, and signs destroy's commit too", async () => {
  const key = await keys.gpgKey();
  await site.configure({ interval: '3m' }, { gpg_key_ring: await key.armoured() });
  for (const command of ['apply', 'destroy']) {
    const { status, stderr } = await site.run([command, '-auto-approve']);
    expect(status, stderr).toBe(0);
    expect(await keys.signerOf(site.repository)).toBe(key.fingerprint);
  }
  expect((await site.repository.log())[0]?.subject).toBe('Uninstall Flux for clusters/prod');
});
