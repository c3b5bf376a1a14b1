import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { eventually } from '../lab/lab.js';
import { createSshClient, type SshClient } from '../lab/ssh-client.js';
import { createSshKey, startSshAgent } from '../lab/ssh-keys.js';
import type { SshServer } from '../lab/ssh-server.js';
import { expectReady, paths, secretData, workload } from '../support/flux.js';
import { answerCli, runCli, startCli } from '../support/product.js';
import { useScene } from './scene.js';

const scene = useScene();
const files = { 'clusters/prod/shop.yaml': workload() };
let server: SshServer;
let client: SshClient;
beforeAll(async () => {
  [server, client] = await Promise.all([scene.lab.sshServer(), createSshClient(scene.lab.dir)]);
  vi.stubEnv('PATH', client.onPath());
});

test('Terraform installs with an encrypted key, and a changed host key fails the plan', async () => {
  const key = await createSshKey(scene.lab.dir, 'ecdsa', 'open sesame');
  await server.authorize(key.publicLine);
  const site = await scene.site({ repository: await server.createRepository('terraform', { files }) });
  const ssh = { username: 'git', private_key: key.text, password: 'open sesame' };
  await site.configure({}, { http: undefined, ssh });
  const { status, stderr } = await site.run(['apply', '-auto-approve']);
  expect(status, stderr).toBe(0);
  expect(await site.cluster.get(paths.workload())).toBeDefined();
  expect(JSON.stringify(await site.state())).not.toContain(key.text.split('\n')[2]);
  await site.expectEmptyPlan();

  await server.changeHostKeys();
  expect(await site.failure('plan')).toMatch(/is not trusted.*git\.ssh\.known_hosts/);
});

test('the CLI pushes through the agent, and gives the cluster a key of its own', async () => {
  const { lab } = scene;
  const [cluster, repository, key] = await Promise.all([
    lab.cluster(),
    server.createRepository('cli', { files }),
    createSshKey(lab.dir),
  ]);
  await server.authorize(key.publicLine);
  const agent = await startSshAgent(lab.dir, key);
  onTestFinished(agent.stop);
  const args = ['bootstrap', 'git', '--url', repository.url, '--path=clusters/prod'];
  const env = { KUBECONFIG: cluster.kubeconfig, SSH_AUTH_SOCK: agent.socket, GIT_PASSWORD: 'for something else' };
  const state = () => Promise.all([repository.head(), cluster.writes()]);

  const untouched = await state();
  expect(await runCli(lab, args, { env })).toMatchObject({ status: 1, stderr: expect.stringContaining('--silent') });
  expect(await state()).toEqual(untouched);

  const run = await startCli(lab, [...args, '--silent', '--json'], { env });
  await eventually(() => /ecdsa-sha2-nistp384 \S+\n/.test(run.output()));
  const [publicLine = ''] = /ecdsa-sha2-nistp384 \S+\n/.exec(run.output()) ?? [];
  await server.authorize(publicLine, { readOnly: true });
  const { warnings, ok } = JSON.parse((await run.finished).stdout);
  expect(ok).toBe(true);
  expect(warnings).toContainEqual(expect.objectContaining({ detail: publicLine.trim() }));
  await expectReady(cluster, paths.source());
  expect(await secretData(cluster)).toEqual({
    identity: expect.stringContaining('BEGIN PRIVATE KEY'),
    'identity.pub': publicLine,
    known_hosts: server.knownHosts(),
  });

  const installed = await state();
  expect(await runCli(lab, args, { env })).toMatchObject({ status: 0, stdout: '' });
  expect(await state()).toEqual(installed);

  await cluster.patch(paths.secret(), { data: { identity: null } });
  const piped = [...args, '--kubeconfig', cluster.kubeconfig, '--ssh-key-algorithm=ed25519', '--health-check=skip'];
  await client.configure(`IdentityAgent ${agent.socket}`);
  expect(await answerCli(lab, piped, 'y\n')).toBe((await secretData(cluster))['identity.pub']);
});
