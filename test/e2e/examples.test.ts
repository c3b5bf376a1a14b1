import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { projectRoot } from '../../scripts/files.js';
import { commands } from '../../src/cli/commands/all.js';
import { outputOf } from '../lab/processes.js';
import { program } from '../lab/programs.js';
import { startProxy } from '../lab/proxy.js';
import { login } from '../support/flux.js';
import { useScene } from './scene.js';

const scene = useScene({ hasRealRelease: true });
const read = (...path: string[]) => readFileSync(join(projectRoot, ...path), 'utf8');
const examples = readdirSync(join(projectRoot, 'examples'), { recursive: true, encoding: 'utf8' });
const modules = [
  ...examples.filter((path) => path.endsWith('.tf')).map((path) => [path, read('examples', path)]),
  ['the README', /```hcl\n(.*?)```/s.exec(read('README.md'))?.[1] ?? ''],
];

test.each(modules)('%s is formatted, and plans offline', async (_, module) => {
  // The examples name public hosts. When a plan reaches for one, this proxy refuses.
  const proxy = await startProxy();
  onTestFinished(proxy.stop);
  const cluster = { name: 'eu', endpoint: 'https://127.0.0.1:1', certificate_authority_data: btoa(scene.server.ca) };
  const variables = (module.match(/(?<=^variable ")\w+/gm) ?? []).map((name) => [
    `TF_VAR_${name}`,
    name === 'cluster' ? JSON.stringify(cluster) : 'user:secret',
  ]);
  const env = { ...Object.fromEntries(variables), HTTPS_PROXY: proxy.url, ALL_PROXY: proxy.url };
  const workspace = await scene.lab.workspace({ mirror: scene.mirror });
  await workspace.write(module);
  expect(await workspace.run(['fmt', '-check', '-diff'])).toMatchObject({ status: 0, stdout: '' });
  await workspace.init();
  const { stdout, stderr } = await workspace.run(['plan'], { env });
  expect(stdout, stderr).toMatch(/Plan: [1-9] to add/);
  expect(stdout.match(/Warning: .*/g)?.filter((line) => !line.endsWith('could not be checked')) ?? []).toEqual([]);
});

test("the library's example has the right types, installs, and then finds nothing to do", async () => {
  const [cluster, { url }] = await Promise.all([scene.lab.cluster(), scene.repository()]);
  const tsc = ['node_modules/typescript/bin/tsc', '--ignoreConfig', '--strict', '--noEmit', '--module', 'nodenext'];
  await outputOf(process.execPath, [...tsc, '--types', 'node', 'examples/library/main.ts'], { cwd: projectRoot });

  scene.server.login = { ...login, username: 'git' };
  const env = { PATH: process.env.PATH, HOME: scene.lab.dir, GIT_PASSWORD: login.password, GIT_CA: scene.server.ca };
  const args = ['--import=tsx', 'examples/library/main.ts', url, cluster.kubeconfig];
  expect(await outputOf(process.execPath, args, { cwd: projectRoot, env })).toMatch(/is missing.*Flux v\S+ runs from/s);
  expect(await outputOf(process.execPath, args, { cwd: projectRoot, env })).toBe('');
});

test('actionlint accepts the workflows', async () => {
  const own = readdirSync(join(projectRoot, '.github/workflows')).map((name) => `.github/workflows/${name}`);
  const shipped = examples.filter((path) => path.endsWith('github-actions.yaml')).map((path) => `examples/${path}`);
  const args = ['-shellcheck=', '-pyflakes=', ...own, ...shipped];
  expect(await outputOf(await program('actionlint'), args, { cwd: projectRoot })).toBe('');
});

test('bash completes with the script that the CLI prints', async () => {
  const script = `fluxstrap() { "$NODE" dist/cli.js "$@"; }
    source <(fluxstrap completion bash)
    COMP_WORDS=(fluxstrap bootstrap git --log-level = d) COMP_CWORD=5
    _fluxstrap fluxstrap
    echo "\${COMPREPLY[@]}"`;
  expect(await outputOf('/bin/bash', ['-c', script], { cwd: projectRoot, env: { NODE: process.execPath } })).toBe(
    'debug\n',
  );
});

test('a flag is named after its option, unless the flux CLI has that flag', async () => {
  const flux = await program('flux');
  const helps = ['git', 'github', 'gitlab', 'gitea'].map((host) => outputOf(flux, ['bootstrap', host, '--help']));
  const theirs: string[] = (await Promise.all(helps)).join().match(/(?<=--)[\w-]+/g) ?? [];
  // These come with flux 2.9.
  theirs.push('ssh-signing-passphrase');
  const isNamedAfter = (flag: string, option: string) => {
    const words = option.replace('certificateAuthority', 'ca').split(/\.|(?=[A-Z])/);
    return flag.split('-').every((word) => word === 'file' || words.some((own) => own.toLowerCase().startsWith(word)));
  };
  const flags = commands.flatMap((command) => Object.entries(command.flags));
  const strays = flags.filter(([name, { option }]) => option && !theirs.includes(name) && !isNamedAfter(name, option));
  expect(strays.map(([name]) => name)).toEqual([]);
});
