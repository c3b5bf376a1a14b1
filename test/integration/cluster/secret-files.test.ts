import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { type Cluster, type GitServer, type Lab, startLab } from '../../lab/lab.js';
import { twoControllers } from '../../support/components.js';
import { login, paths } from '../../support/flux.js';
import { runCli } from '../../support/product.js';

const files = {
  binary: Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)),
  wide: Buffer.from('\uFEFFsecret\r\n', 'utf16le'),
  line: Buffer.from('\uFEFFsecret\n'),
};
const forEachFile = <T>(value: (name: string, bytes: Buffer) => T) =>
  Object.fromEntries(Object.entries(files).map(([name, bytes]) => [name, value(name, bytes)]));

let lab: Lab;
let cluster: Cluster;
let server: GitServer;
beforeAll(async () => {
  lab = await startLab();
  [cluster, server] = await Promise.all([lab.cluster(), lab.gitServer({ tls: true, login })]);
  for (const [name, content] of Object.entries({ ...files, 'ca.pem': server.ca })) {
    await writeFile(join(lab.dir, name), content);
  }
});
afterAll(() => lab.stop());

async function run(args: string[]) {
  const env = { KUBECONFIG: cluster.kubeconfig, GIT_PASSWORD: login.password };
  const { status, stderr } = await runCli(lab, args, { env });
  expect(status, stderr).toBe(0);
}

test("the CLI and a fleet file store a Secret's files byte for byte", async () => {
  const { url } = await server.createRepository('fleet', { files: { 'README.md': 'A fleet\n' } });
  const stored = forEachFile((_, bytes) => bytes.toString('base64'));

  await run([
    ...['bootstrap', 'git', `--url=${url}`, '--path=clusters/lab', '--token-auth', '-u', login.username],
    ...[`--ca-file=${join(lab.dir, 'ca.pem')}`, `--components=${twoControllers}`],
    ...Object.keys(files).map((name) => `--secret-file=from-flags/${name}=${join(lab.dir, name)}`),
  ]);
  expect((await cluster.get(paths.secret('from-flags')))?.data).toEqual(stored);

  const fleet = join(lab.dir, 'fleet.yaml');
  const password = { env: 'GIT_PASSWORD' };
  const http = { username: login.username, password, certificate_authority: { file: 'ca.pem' } };
  const secrets = { 'from-fleet': forEachFile((file) => ({ file })) };
  const clusters = [{ name: 'lab', components: twoControllers, secrets }];
  await writeFile(fleet, JSON.stringify({ git: { url, http }, clusters }));
  await run(['fleet', 'apply', fleet]);
  expect((await cluster.get(paths.secret('from-fleet')))?.data).toEqual(stored);
  await run(['fleet', 'plan', fleet, '--detailed-exitcode']);
});
