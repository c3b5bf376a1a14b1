import { createHash } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeAll, expect } from 'vitest';
import { twoControllers } from '../support/components.js';
import { containerOf, fluxFiles, login, paths, syncNow } from '../support/flux.js';
import { runCli } from '../support/product.js';
import { story } from '../support/story.js';
import { oneLine, type Site, useScene } from './scene.js';

const scene = useScene({ hasRealRelease: true });
const components = twoControllers;
let site: Site;
let common: string[];
beforeAll(async () => {
  site = await scene.site({ cli: 'tofu' });
  common = [
    ...['bootstrap', 'git', `--url=${site.repository.url}`, '--path=clusters/prod', '--token-auth'],
    ...[`--username=${login.username}`, `--ca-file=${await file('ca.pem', scene.server.ca)}`],
    `--components=${components}`,
  ];
});

async function file(name: string, text: string) {
  await writeFile(join(scene.lab.dir, name), text);
  return join(scene.lab.dir, name);
}

const bootstrap = (flags: readonly string[], env: object = {}) =>
  runCli(scene.lab, [...common, ...flags], {
    env: { KUBECONFIG: site.cluster.kubeconfig, GIT_PASSWORD: login.password, ...env },
  });

async function withNoWrites<T>(action: () => Promise<T>) {
  const state = () => Promise.all([site.repository.git('for-each-ref'), site.cluster.writes()]);
  const before = await state();
  const result = await action();
  expect(await state()).toEqual(before);
  return result;
}

const dryRun = (flags: readonly string[], env?: object) =>
  withNoWrites(() => bootstrap([...flags, '--dry-run', '--detailed-exitcode'], env));

/** Gives the dry run's document, once a real run has done just what that says. */
async function announceAndDo(flags: readonly string[]) {
  const head = await site.repository.head();
  const dry = await dryRun([...flags, '--json']);
  expect(dry.status, dry.stderr).toBe(2);
  const real = await bootstrap([...flags, '--json']);
  expect(real.status, real.stderr).toBe(0);
  const [announced, done] = [JSON.parse(dry.stdout), JSON.parse(real.stdout)];
  expect(announced).toMatchObject({ ok: true, dry_run: true, result: 'would-change', version: done.version });
  expect(done).toMatchObject({ ok: true, dry_run: false, result: 'changed', revision: await site.repository.head() });
  expect(Object.keys(done)).toEqual(Object.keys(announced));
  expect(announced.objects).toEqual(done.objects);
  expect(announced.files.toSorted().join('\n')).toBe(await site.repository.git('diff', '--name-only', `${head}..main`));
  return announced;
}

const secret = (password: string) =>
  `apiVersion: v1\nkind: Secret\nmetadata:\n  name: db\n  namespace: default\nstringData:\n  user: marked-user\n  password: ${password}\n`;
const extras = async (password: string) => [
  `--extra-file=db.yaml=${await file('db.yaml', secret(password))}`,
  `--secret-file=sops/age.key=${await file('age.key', password)}`,
];

function expectNoSecrets(output: string, ...values: string[]) {
  for (const value of ['marked-user', login.password, ...values]) {
    expect(output).not.toContain(value);
    expect(output).not.toContain(btoa(value));
  }
}

const step = story('dry runs and plans show the changes to an install');

step('a dry run of a first install is short, and says what the real run then does', async () => {
  const { diff, summary, files } = await announceAndDo(await extras('marked-one'));
  expect(files).toEqual(expect.arrayContaining(fluxFiles(site.folder)));
  expect(diff.split('\n').length).toBeLessThan(160);
  expect(diff).toMatch(/^\+# CustomResourceDefinition gitrepositories\S+ \(\d+ lines\)$/m);
  expect(diff).toContain(`+  url: ${site.repository.url}\n`);
  expect(diff).toContain('+ Deployment flux-system/source-controller\n');
  expect(summary).toContain('Flux: none -> v2.8.8');
  expectNoSecrets(diff, 'marked-one');

  const again = await dryRun(await extras('marked-one'));
  expect(again).toMatchObject({ status: 0, stdout: 'Dry run: nothing would change.\n' });
});

step(
  'a change shows as a diff of Git and of the cluster, with the keys of Secrets and none of their values',
  async () => {
    await site.cluster.patch(paths.root(), { spec: { suspend: true } });
    await site.cluster.patch(paths.source(), { spec: { secretRef: { name: 'a\x1b[2J' } } });
    const flags = [...(await extras('marked-two')), '--log-level=debug'];
    const { status, stdout, stderr } = await dryRun([...flags, '--verbose']);
    expect(status, stderr).toBe(2);
    expect(stdout).toContain('-        - --log-level=info\n+        - --log-level=debug\n');
    expect(stdout).toContain('   user: ***\n-  password: ***\n+  password: ***\n');
    expect(stdout).toContain(
      '+++ cluster/Secret default/db\n@@ -1,1 +1,1 @@\n-data.password: ***\n+data.password: ***\n\n',
    );
    expect(stdout).toContain('-data.age.key: ***\n+data.age.key: ***\n');
    expect(stdout).toMatch(/cluster\/Deployment flux-system\/source-controller\n(.+\n)+\+- '--log-level=debug'\n/);
    expect(stdout).toContain('-spec.secretRef.name: "a\\e[2J"\n');
    expect(stdout).toMatch(
      /\nObjects changed: Deployment .*Secret default\/db\nFiles: db.yaml, gotk-components.yaml\n$/,
    );
    expect(stdout).not.toMatch(/[^\P{Cc}\n]/u);
    expectNoSecrets(stdout + stderr, 'marked-one', 'marked-two');

    expect((await dryRun(flags, { FORCE_COLOR: '1' })).stdout).toContain('\x1b[32m+data.password: ***\x1b[39m');
    await site.cluster.patch(paths.source(), { spec: { secretRef: { name: 'flux-system' } } });
    await site.cluster.patch(paths.root(), { spec: { suspend: null } });
    await announceAndDo(['--log-level=debug']);
  },
);

step('a dry run is refused as a real one is, asks nothing, and still prints one document', async () => {
  const cases = [
    [['--path=clusters/other'], {}, 'refused', 'This cluster syncs ./clusters/prod'],
    [[], { GIT_PASSWORD: '' }, 'invalid-input', 'needs a password'],
    [[`--gpg-key-ring=${await file('ring.gpg', 'no key')}`], {}, 'invalid-input', 'gpg-key-ring'],
    [['--no-such-flag'], {}, 'invalid-input', 'is not a flag'],
  ] as const;
  for (const [flags, env, code, words] of cases) {
    const { status, stdout, stderr } = await dryRun([...flags, '--json'], env);
    expect(status).toBe(1);
    expect(stderr).not.toContain('Git password or token:');
    const errors = [{ code, summary: expect.stringContaining(words) }];
    expect(JSON.parse(stdout)).toMatchObject({ ok: false, dry_run: true, result: 'failed', diff: null, errors });
  }
  const idle = await bootstrap(['--detailed-exitcode']);
  expect(idle).toMatchObject({ status: 1, stderr: expect.stringContaining('it needs --dry-run') });
});

const settings = { components, log_level: 'debug' };
const digests = { ...settings, repository_files_format: 'digest' };
const inGit = async (present = (text = '') => text) =>
  Object.fromEntries(
    await Promise.all(fluxFiles(site.folder).map(async (path) => [path, present(await site.repository.read(path))])),
  );
const digestsInGit = () => inGit((text = '') => `sha256:${createHash('sha256').update(text).digest('hex')}`);

step(
  'switching between digests and text changes the state alone, even where an apply would set an edit back',
  async () => {
    await site.configure(digests);
    await site.apply();
    await site.cluster.patch(paths.root(), { spec: { suspend: true } });
    await site.cluster.patch(paths.source(), { spec: { interval: '7m' } });
    await withNoWrites(async () => {
      await site.configure(settings);
      await site.apply({ args: ['-refresh=false'] });
      expect((await site.attributes()).repository_files).toEqual(await inGit());

      await site.configure(digests);
      expect(await site.apply()).not.toContain('Summary of the change');
      expect((await site.attributes()).repository_files).toEqual(await digestsInGit());
      expect(JSON.stringify(await site.state()).length).toBeLessThan(50_000);
    });
    await site.cluster.patch(paths.root(), { spec: { suspend: null } });
    await syncNow(site.cluster);
  },
);

step("with digests a plan is short, finds edits made by hand, and has the dry run's summary", async () => {
  const sync = `${site.folder}/gotk-sync.yaml`;
  await site.repository.commit({ [sync]: `${await site.repository.read(sync)}  retryInterval: 5m0s\n` });

  await site.configure({ ...digests, log_level: 'error', network_policy: false });
  const { stdout } = await site.run(['plan', '-out=saved']);
  expect(stdout.split('\n').length).toBeLessThan(70);
  expect(oneLine(stdout)).toMatch(/Edits made by hand.*Kustomization flux-system\/flux-system: spec.retryInterval/);
  const { summary } = JSON.parse((await dryRun(['--log-level=error', '--network-policy=false', '--json'])).stdout);
  expect(summary).toContainEqual(expect.stringMatching(/^Objects removed: NetworkPolicy flux-system\/allow-egress/));
  expect(stdout).toContain(summary.map((line: string) => `  ${line}\n`).join(''));

  await site.apply({ args: ['saved'] });
  expect((await containerOf(site.cluster, 'source-controller')).args).toContain('--log-level=error');
  expect((await site.attributes()).repository_files).toEqual(await digestsInGit());
  expect(await site.expectEmptyPlan()).not.toContain('Warning');
});
