import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { mustExist } from '../integration/hosts/harness.js';
import { type Cluster, type Lab, type LabHost, startLab } from '../lab/lab.js';
import { reservePort } from '../lab/ports.js';
import { createSshClient, type SshClient } from '../lab/ssh-client.js';
import { createSshKey } from '../lab/ssh-keys.js';
import { twoControllers } from '../support/components.js';
import { expectReady, fluxFiles, paths, secretData } from '../support/flux.js';
import { useLeanRelease } from '../support/lean-release.js';
import { runCli } from '../support/product.js';

let lab: Lab;
let cluster: Cluster;
let gitea: LabHost;
let ssh: SshClient;
beforeAll(async () => {
  lab = await startLab();
  await useLeanRelease(lab);
  [cluster, gitea, ssh] = await Promise.all([lab.cluster(), lab.gitea(), createSshClient(lab.dir)]);
});
afterAll(() => lab.stop());

/** Each install has a namespace of its own, named like its repository, so that they can share the cluster. */
async function command(host: LabHost, name: string) {
  const caFile = join(lab.dir, `${name}.pem`);
  await writeFile(caFile, host.ca);
  const variable = `${host.type.toUpperCase()}_TOKEN`;
  const common = [
    ...['bootstrap', host.type, '--hostname', new URL(host.url).host, '--ca-file', caFile, '--silent'],
    ...['--owner', host.organisation, '--repository', name, '--path=./clusters/prod', '-n', name],
    ...[`--components=${twoControllers}`, '--watch-all-namespaces=false'],
  ];
  const start = async (flags: readonly string[], { status = 0, token = host.token } = {}) => {
    host.requests.length = 0;
    const env = { KUBECONFIG: cluster.kubeconfig, [variable]: `${token}\n`, PATH: ssh.onPath() };
    const result = await runCli(lab, [...common, ...flags], { env });
    expect(result.status, result.stderr).toBe(status);
    expect(result.stdout + result.stderr).not.toContain(host.token);
    return result;
  };
  const run = async (...args: Parameters<typeof start>) => (await start(...args)).stderr;
  /** A dry run, and then the real one. Gives what the first announced and the second did. */
  run.afterDryRun = async (flags: readonly string[]): Promise<string[]> => {
    const before = await cluster.writes();
    const announced = JSON.parse((await start([...flags, '--json', '--dry-run'])).stdout);
    expect(writesTo(host)).toEqual([]);
    expect(await cluster.writes()).toEqual(before);
    const done = JSON.parse((await start([...flags, '--json'])).stdout);
    expect(done).toMatchObject({ command: `bootstrap ${host.type}`, result: 'changed' });
    expect(announced.objects.toSorted()).toEqual(done.objects.toSorted());
    return done.objects;
  };
  return run;
}

const writesTo = (host: LabHost) => host.requests.filter(({ isWrite }) => isWrite);
const secretOf = (name: string) => secretData(cluster, paths.secret('flux-system', name));

test('no repository is created for a run that cannot succeed', async () => {
  const run = await command(gitea, 'refused');
  const [closed, before] = await Promise.all([reservePort(), cluster.writes()]);
  const cases = [
    [['--interval=soon'], '`--interval`'],
    [['--repository=a/b'], '--repository must be a name'],
    [['--token-auth', '--read-write-key'], '--read-write-key cannot apply'],
    [['--team=devs:admin'], 'takes no role'],
    [['--team=nobody'], '--team nobody is not known'],
    [['--personal'], `belongs to ${gitea.user}`],
    [['--owner', gitea.user], 'pass --personal'],
    [['--push=never'], 'its branch must exist'],
    [['--manifests', join(lab.dir, 'nowhere')], '`--manifests`'],
    [[`--server=https://127.0.0.1:${closed.number}`], 'ECONNREFUSED'],
  ] as const;
  for (const [flags, words] of cases) {
    expect(await run(flags, { status: 1 })).toContain(words);
    expect(writesTo(gitea)).toEqual([]);
  }
  closed.release();
  expect(await run([], { status: 1, token: '' })).toContain('Set GITEA_TOKEN');
  expect(await run([], { status: 1, token: gitea.readToken })).toMatch(/`GITEA_TOKEN`.*write:organization/);
  expect(await cluster.writes()).toEqual(before);
});

test('on Gitea it creates the repository, a team link and a deploy key, and a rerun changes nothing', async () => {
  const run = await command(gitea, 'tea');
  const flags = ['--team', await gitea.createTeam('devs'), '--ssh-key-algorithm=ed25519'];
  expect(await run.afterDryRun(flags)).toEqual(
    expect.arrayContaining(['Repository platform/tea', 'Team devs', 'Deploy key tea-main-flux-system-./clusters/prod']),
  );
  const repository = await mustExist(gitea, 'platform/tea');
  const secret = await secretOf('tea');
  const key = secret['identity.pub']?.trim();
  expect(key).toMatch(/^ssh-ed25519 /);
  expect(await repository.deployKeys()).toEqual([
    { title: 'tea-main-flux-system-./clusters/prod', key, readOnly: true },
  ]);
  expect(JSON.stringify(secret)).not.toContain(gitea.token);
  expect(await repository.visibility()).toBe('private');
  expect(Object.keys(await repository.teams())).toEqual(['devs']);
  expect(await repository.files()).toEqual(fluxFiles('clusters/prod/tea'));
  expect((await cluster.get(paths.source('tea', 'tea')))?.spec.url).toBe(repository.sshUrl.replace(/\.git$/, ''));
  await expectReady(cluster, paths.root('tea', 'tea'));

  const elsewhere = [...flags, '--repository=wrong', '--path=clusters/test'];
  expect(await run(elsewhere, { status: 1 })).toContain('This cluster syncs ./clusters/prod');
  expect(writesTo(gitea)).toEqual([]);

  expect(await run([...flags, '--private=false'])).toContain('stays private');
  expect(writesTo(gitea)).toEqual([]);
  expect(await secretOf('tea')).toEqual(secret);
  await run([...flags, '--private=false', '--reconcile']);
  expect(await repository.visibility()).toBe('public');
});

test('on GitHub it registers a given key, and --token-auth takes its place', async () => {
  const github = await lab.github();
  const run = await command(github, 'hub');
  const [team, key] = [await github.createTeam('devs'), await createSshKey(lab.dir)];
  await run.afterDryRun([`--team=${team}:pull`, '--private-key-file', key.path, '--read-write-key']);
  const repository = await mustExist(github, 'platform/hub');
  expect(await repository.deployKeys()).toMatchObject([{ key: key.publicLine, readOnly: false }]);
  expect(await repository.teams()).toEqual({ devs: 'pull' });

  expect(await run.afterDryRun([`--team=${team}`, '--reconcile', '--token-auth'])).toContain('Team devs');
  expect(await repository.teams()).toEqual({ devs: 'maintain' });
  expect(await secretOf('hub')).toEqual({ username: 'git', password: github.token, 'ca.crt': github.ca });
  await expectReady(cluster, paths.source('hub', 'hub'));
});

test('on GitLab the cluster keeps one deploy token, in a subgroup', async () => {
  const gitlab = await lab.gitlab();
  const run = await command(gitlab, 'lab');
  const [subgroup, team] = [await gitlab.createTeam('infra'), await gitlab.createTeam('devs')];
  const flags = ['--owner', subgroup, '--team', team, '--visibility=internal', '--deploy-token-auth'];
  const expectOneToken = async () => {
    const { username, password } = await secretOf('lab');
    expect(gitlab.deployTokens()).toMatchObject([{ username, token: password }]);
    return password;
  };
  await run(flags);
  const repository = await mustExist(gitlab, 'platform/infra/lab');
  expect([await repository.visibility(), await repository.teams()]).toEqual(['internal', { [team]: '40' }]);
  const first = await expectOneToken();
  await run(flags);
  expect(writesTo(gitlab)).toEqual([]);

  await cluster.patch(paths.secret('flux-system', 'lab'), { data: { username: null, password: null } });
  await run([...flags, '--branch=other'], { status: 1 });
  expect(gitlab.deployTokens()).toMatchObject([{ token: first }]);
  expect(await run.afterDryRun(flags)).toEqual([
    'Secret lab/flux-system',
    'Deploy token lab-main-flux-system-./clusters/prod',
  ]);
  expect(await expectOneToken()).not.toBe(first);
});
