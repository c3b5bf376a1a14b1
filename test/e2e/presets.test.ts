import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { beforeAll, expect } from 'vitest';
import { twoControllers } from '../support/components.js';
import { containerOf, login, paths } from '../support/flux.js';
import { Expression } from '../support/hcl.js';
import { startCli } from '../support/product.js';
import { story } from '../support/story.js';
import { oneLine, type Site, useScene } from './scene.js';

const components = twoControllers.toSorted();
const scene = useScene({ components });
const controllers = {
  all: { env: { NO_PROXY: '.svc', camelCase: 'stays' }, tolerations: '- { key: pool, operator: Exists }\n' },
  source: { args: ['--z', '--concurrent=3'], service_account_annotations: { 'iam.gke.io/gcp-service-account': 'a@b' } },
};
const presets = { multitenant: true, size: 'small', shards: ['b', 'a'], decryption_secret: 'sops', controllers };
let site: Site;
beforeAll(async () => {
  site = await scene.site({ cluster: await scene.lab.cluster({ controllers: false }) });
});

async function bootstrapWith(settings: string) {
  const [file, ca] = [join(scene.lab.dir, 'controllers.yaml'), join(scene.lab.dir, 'ca.pem')];
  await Promise.all([writeFile(file, settings), writeFile(ca, scene.server.ca)]);
  const flags = [
    ...['bootstrap', 'git', '--url', site.repository.url, '--path=clusters/prod', '--token-auth', '-u', login.username],
    ...[`--ca-file=${ca}`, `--components=${components}`, '--health-check=skip', `--controllers=${file}`],
    ...['--multitenant', '--size=small', '--shards=a,b', '--decryption-secret=sops'],
  ];
  const env = { KUBECONFIG: site.cluster.kubeconfig, GIT_PASSWORD: login.password };
  return (await startCli(scene.lab, flags, { env })).finished;
}

const step = story('presets go from the CLI to Terraform');

step('the CLI takes the presets, and names a mistake as its file spells it', async () => {
  expect((await bootstrapWith('all: { node_selector: [a] }')).stderr).toContain('all.node_selector in --controllers');
  expect(await bootstrapWith(`\uFEFF${dump(controllers).replaceAll('\n', '\r\n')}`)).toMatchObject({ status: 0 });
  expect((await containerOf(site.cluster, 'source-controller-b')).env).toContainEqual({
    name: 'camelCase',
    value: 'stays',
  });
  expect((await site.cluster.get(paths.root()))?.spec.decryption).toEqual({
    provider: 'sops',
    secretRef: { name: 'sops' },
  });
});

step('Terraform imports them, and its first plan is empty', async () => {
  await site.configure(presets);
  expect(await site.run(['import', 'flux_bootstrap_git.this', 'flux-system'])).toMatchObject({ status: 0 });
  await site.expectEmptyPlan();
});

step('a value that only the apply knows reaches the cluster', async () => {
  await site.write('resource "terraform_data" "later" {\n  input = "large"\n}\n', 'later.tf');
  const later = new Expression('terraform_data.later.output');
  const changed = { ...controllers, kustomize: { env: { LATER: later } } };
  await site.configure({ ...presets, size: later, shards: ['a', later], controllers: changed, health_check: 'skip' });
  expect(oneLine(await site.apply())).toContain('known after apply');
  const { env, args } = await containerOf(site.cluster, 'kustomize-controller-large');
  expect(env).toContainEqual({ name: 'LATER', value: 'large' });
  expect(args).toContain('--concurrent=20');
});
