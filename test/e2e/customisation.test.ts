import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect } from 'vitest';
import { twoControllers } from '../support/components.js';
import { expectReady, login, paths, secretData, workload } from '../support/flux.js';
import { runCli } from '../support/product.js';
import { story } from '../support/story.js';
import { oneLine, type Site, useScene } from './scene.js';

const scene = useScene({ components: twoControllers });
const review = { push: 'review' };
const settings = (generation: number) => ({
  extra_files: { 'extra.yaml': workload('extra') },
  variables: { region: 'north' },
  secrets_wo: { 'sops-age': { 'age.agekey': `HIDDEN-KEY-${generation}` } },
  image_pull_secret: 'pull',
  registry_credentials_wo: `robot:HIDDEN-PASSWORD-${generation}`,
  secrets_wo_version: generation,
});
let site: Site;
beforeAll(async () => {
  site = await scene.site();
});

const step = story('Terraform and the CLI customise an install');

step('under review, an apply reports where the change waits, and the apply after the merge installs', async () => {
  await site.configure(settings(1), review);
  expect(oneLine(await site.apply())).toContain('awaits review');
  const side = (await site.attributes()).review_url;
  expect(await site.cluster.get(paths.namespace())).toBeUndefined();

  await site.repository.git('update-ref', 'refs/heads/main', side);
  await site.apply();
  await expectReady(site.cluster, paths.root());
  expect(await site.cluster.get(paths.workload('extra'))).toBeDefined();
  expect((await site.attributes()).review_url).toBeNull();
  await site.expectEmptyPlan();
});

step('write-only values reach the cluster, are missed when deleted, and never reach the state or a plan', async () => {
  await site.cluster.delete(paths.secret('sops-age'));
  await site.configure(settings(2));
  const plan = await site.plan();
  expect(plan.output).toContain('Secret flux-system/sops-age is missing');
  const output = await site.apply();
  expect(await secretData(site.cluster, paths.secret('sops-age'))).toEqual({ 'age.agekey': 'HIDDEN-KEY-2' });
  expect((await secretData(site.cluster, paths.secret('pull')))['.dockerconfigjson']).toContain('HIDDEN-PASSWORD-2');

  const state = await site.state();
  const memory = Object.values<string>(JSON.parse(atob(state.resources[0].instances[0].private))).map(atob);
  expect(JSON.stringify([plan.output, plan.json.resource_changes, output, state, memory])).not.toContain('HIDDEN');
});

step('the plan names hand edits, stops at a lost verify, and under never only warns', async () => {
  const path = `${site.folder}/gotk-sync.yaml`;
  const generated = (await site.repository.read(path)) ?? '';
  await site.repository.commit({ [path]: generated.replace('  url:', '  timeout: 90s\n  url:') });
  expect(oneLine((await site.run(['plan'])).stdout)).toMatch(
    /made by hand.*GitRepository flux-system\/flux-system: spec\.timeout/,
  );

  await site.repository.commit({
    [path]: generated.replace('  url:', '  verify: { secretRef: { name: keys } }\n  url:'),
  });
  expect(await site.failure('plan')).toContain('would lose spec.verify');
  await site.configure(settings(2), { push: 'never' });
  expect(await site.expectEmptyPlan()).toContain('Git differs from the configuration');
  await site.repository.commit({ [path]: generated });
});

step('the CLI takes files, variables and Secrets as pairs', async () => {
  const file = async (name: string, text: string) => {
    await writeFile(join(scene.lab.dir, name), text);
    return join(scene.lab.dir, name);
  };
  const flags = [
    ...['bootstrap', 'git', '--url', site.repository.url, '--path=clusters/prod', '--token-auth', '-u', login.username],
    ...['--ca-file', await file('ca.pem', scene.server.ca), '--variable', 'query=a=b,c'],
    `--components=${twoControllers.toSorted()}`,
    ...['--extra-file', `other.yaml=${await file('other.yaml', workload('other'))}`],
    ...['--secret-file', `sops-age/age.agekey=${await file('key.txt', 'FROM-A-FILE')}`],
  ];
  const env = { KUBECONFIG: site.cluster.kubeconfig, GIT_PASSWORD: login.password };
  expect(await runCli(scene.lab, flags, { env })).toMatchObject({ status: 0 });
  expect(await site.cluster.get(paths.workload('other'))).toBeDefined();
  expect((await site.cluster.get('/api/v1/namespaces/flux-system/configmaps/flux-variables'))?.data).toEqual({
    query: 'a=b,c',
  });
  expect(await secretData(site.cluster, paths.secret('sops-age'))).toEqual({ 'age.agekey': 'FROM-A-FILE' });
});
