import { readFile, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { beforeAll, expect, onTestFinished, test } from 'vitest';
import { createAuthority } from '../lab/certificates.js';
import { startProxy } from '../lab/proxy.js';
import { fluxModule } from '../support/hcl.js';
import { runCli } from '../support/product.js';
import { oneLine, type Site, useScene } from './scene.js';

const scene = useScene();
let site: Site;
/** A kubeconfig for the same cluster whose current context, `guest`, has no rights. */
let guestFile: string;
beforeAll(async () => {
  site = await scene.site();
  await site.apply();
  const { kubeconfig, token, nobodyToken } = site.cluster;
  const admin = await readFile(kubeconfig, 'utf8');
  guestFile = await save('guest', admin.replace(token, nobodyToken).replace(/: (lab|admin)$/gm, ': guest'));
});

async function save(name: string, content: string) {
  await writeFile(join(scene.lab.dir, name), content);
  return join(scene.lab.dir, name);
}

const address = () => ({ host: site.cluster.url, cluster_ca_certificate: site.cluster.ca });

/** A refresh reads the cluster, so a plan fails unless the login works. */
async function plan(kubernetes: object, env: NodeJS.ProcessEnv = {}) {
  await site.write(fluxModule({ ...site.provider(), kubernetes }, { path: 'clusters/prod' }));
  const { status, stdout, stderr } = await site.run(['plan', '-detailed-exitcode'], { env });
  return status === 0 ? 'no changes' : oneLine(stderr || stdout);
}

test('the provider logs in with a token', async () => {
  expect(await plan({ ...address(), token: `${site.cluster.token}\n` })).toBe('no changes');
});

test('the provider logs in with a client certificate', async () => {
  const { cert, key } = site.cluster.clientCertificate('carol', ['system:masters']);
  expect(await plan({ ...address(), client_certificate: cert, client_key: key })).toBe('no changes');
});

test('the provider logs in with an exec plugin', async () => {
  const apiVersion = 'client.authentication.k8s.io/v1beta1';
  const REPLY = JSON.stringify({ apiVersion, kind: 'ExecCredential', status: { token: site.cluster.token } });
  const exec = { api_version: apiVersion, command: 'sh', args: ['-c', 'echo "$REPLY"'], env: { REPLY } };
  expect(await plan({ ...address(), exec })).toBe('no changes');
});

test('the provider merges config_paths and takes config_context', async () => {
  const config_paths = [guestFile, site.cluster.kubeconfig];
  expect(await plan({ config_paths, config_context: 'lab' })).toBe('no changes');
  expect(await plan({ config_paths, config_context: 'guest' })).toContain('User "nobody" cannot');
});

test('the provider goes through proxy_url', async () => {
  const proxy = await startProxy();
  onTestFinished(proxy.stop);
  expect(await plan({ config_path: site.cluster.kubeconfig, proxy_url: proxy.url })).toBe('no changes');
  expect(new Set(proxy.requests.map(({ target }) => target))).toEqual(new Set([new URL(site.cluster.url).host]));
});

test('KUBE_CONFIG_PATH counts only when the provider block names no file', async () => {
  const env = { KUBE_CONFIG_PATH: guestFile };
  expect(await plan({ config_paths: [site.cluster.kubeconfig] }, env)).toBe('no changes');
  expect(await plan({}, env)).toContain('User "nobody" cannot');
});

test('the provider does not consult KUBECONFIG', async () => {
  expect(await plan({}, { KUBECONFIG: site.cluster.kubeconfig })).toContain('No Kubernetes cluster is configured');
});

test("the CLI takes kubectl's flags and KUBECONFIG", async () => {
  const { url, ca, token, kubeconfig, clientCertificate } = site.cluster;
  const { cert, key } = clientCertificate('carol', ['system:masters']);
  const direct = [`--server=${url}`, `--certificate-authority=${await save('ca', ca)}`];
  const both = { KUBECONFIG: [guestFile, kubeconfig].join(delimiter) };
  const works = 'source-controller';
  const cases: [string[], NodeJS.ProcessEnv, string][] = [
    [[], both, 'User "nobody" cannot'],
    [['--context=lab'], both, works],
    [['--cluster=lab', '--user=admin'], both, works],
    [[`--kubeconfig=${kubeconfig}`, '--disable-compression', '--kube-api-qps=100', '--kube-api-burst=5'], both, works],
    [[`--server=${url}`, `--token=${token}`, '--insecure-skip-tls-verify'], {}, works],
    [
      [...direct, `--client-certificate=${await save('cert', cert)}`, `--client-key=${await save('key', key)}`],
      {},
      works,
    ],
    [[...direct, `--token=${token}`, '--tls-server-name=other.invalid'], {}, 'other.invalid'],
    [[`--certificate-authority=${await save('other-ca', createAuthority().ca)}`], both, '--certificate-authority'],
    [['--context=lab', '--as=dave'], both, 'User "dave" cannot'],
    [['--context=lab', '--as=dave', '--as-group=system:masters', '--as-uid=7', '--as-user-extra=a=b'], both, works],
  ];
  const before = await site.cluster.writes();
  for (const [flags, env, words] of cases) {
    const { status, stdout, stderr } = await runCli(scene.lab, ['uninstall', '--dry-run', ...flags], { env });
    expect({ flags, status, output: stdout + stderr }).toEqual({
      flags,
      status: words === works ? 0 : 1,
      output: expect.stringContaining(words),
    });
  }
  expect(await site.cluster.writes()).toEqual(before);
});
