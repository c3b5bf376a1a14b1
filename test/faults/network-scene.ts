import { mkdtemp, readdir, readFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { afterAll, beforeAll, expect } from 'vitest';
import type { Fault, Interceptable } from '../lab/faults.js';
import { type Cluster, eventually, type Lab, type Repository, startLab } from '../lab/lab.js';
import { outputOf, type Running } from '../lab/processes.js';
import { pathWith } from '../lab/programs.js';
import { twoControllers } from '../support/components.js';
import { expectReady, fluxFiles, login, paths, workload } from '../support/flux.js';
import { useLeanRelease } from '../support/lean-release.js';
import { startCli } from '../support/product.js';

export type Site = Awaited<ReturnType<ReturnType<typeof useSites>['site']>>;

/** One cluster for a test file. Each site is an install of its own in it, reached through the built CLI. */
export function useSites() {
  const scene = { lab: undefined as unknown as Lab, cluster: undefined as unknown as Cluster, site };
  beforeAll(async () => {
    scene.lab = await startLab();
    await useLeanRelease(scene.lab);
    scene.cluster = await scene.lab.cluster();
  });
  afterAll(() => scene.lab.stop());

  async function site(name: string, { tls = false } = {}) {
    const { lab, cluster } = scene;
    const [server, front, temporary] = await Promise.all([
      lab.gitServer({ login, tls }),
      lab.apiFront(cluster),
      mkdtemp(join(lab.dir, 'tmp-')),
    ]);
    const files = { [`clusters/${name}/shop.yaml`]: workload(name) };
    const repository = await server.createRepository(name, { files });
    // Every descendant inherits PATH, so this entry marks them.
    const PATH = `${await pathWith(['kustomize'])}${delimiter}${temporary}`;
    const env = { PATH, TMPDIR: temporary, KUBECONFIG: front.kubeconfig };
    const common = [
      ...['bootstrap', 'git', `--namespace=${name}`, `--secret-name=${name}`, `--path=clusters/${name}`],
      ...[`--components=${twoControllers}`, '--watch-all-namespaces=false', '--timeout=3m'],
    ];
    const password = ['--token-auth', `--username=${login.username}`, `--password=${login.password}`];
    const overHttp = (url = repository.url) => [`--url=${url}`, ...password, ...(tls ? [] : ['--allow-insecure-http'])];
    const start = (args = overHttp(), more: NodeJS.ProcessEnv = {}) =>
      startCli(lab, [...common, ...args], { env: { ...env, ...more } });
    const processes = () => processesMarked(temporary);

    async function expectNothingLeft() {
      await eventually(async () => expect(await processes()).toEqual([]), { timeout: 20_000 });
      expect(await readdir(temporary, { recursive: true })).toEqual([]);
    }
    /** Waits for the run, and gives what it printed. */
    async function end(starting: Running | Promise<Running>, status: number) {
      const running = await starting;
      expect((await running.finished).status, running.output()).toBe(status);
      await expectNothingLeft();
      return running.output();
    }
    /** Git holds one commit of ours on top of `others`, and Flux has synced it. */
    async function expectInstalled({ from = repository, others = 1 }: { from?: Repository; others?: number } = {}) {
      expect(await from.log()).toHaveLength(others + 1);
      expect(await from.files()).toEqual(expect.arrayContaining(fluxFiles(`clusters/${name}/${name}`)));
      await expectReady(cluster, paths.source(name, name));
      await expectReady(cluster, paths.root(name, name));
      expect(await cluster.get(paths.workload(name))).toBeDefined();
    }
    const parts = { server, front, repository, files, temporary, env, common };
    return { ...parts, overHttp, start, end, processes, expectNothingLeft, expectInstalled };
  }
  return scene;
}

/** Strikes each fault once, in order, at the next request that fits. Gives the names of those that are yet to strike. */
export function plant<Request>(
  target: Interceptable<Request>,
  faults: Record<string, readonly [fits: (request: Request) => boolean, fault: Fault]>,
) {
  const pending = new Map(Object.entries(faults));
  target.intercept((request) => {
    const [name = '', [, fault] = []] = [...pending].find(([, [fits]]) => fits(request)) ?? [];
    pending.delete(name);
    return fault;
  });
  return () => [...pending.keys()];
}

async function processesMarked(mark: string) {
  return (await allProcesses())
    .filter(({ environment }) => environment.includes(mark))
    .map(({ pid, command }) => ({ pid, command }));
}

async function allProcesses() {
  if (process.platform !== 'linux') {
    const lines = (await outputOf('ps', ['-axwwE', '-o', 'pid=,command='])).split('\n');
    return lines.map((line) => ({ pid: Number.parseInt(line, 10), command: line, environment: line }));
  }
  const read = async (pid: string, name: string) =>
    (await readFile(`/proc/${pid}/${name}`, 'utf8').catch(() => '')).replaceAll('\0', ' ');
  const pids = (await readdir('/proc')).filter((name) => /^\d+$/.test(name));
  return Promise.all(
    pids.map(async (pid) => ({
      pid: Number(pid),
      command: await read(pid, 'cmdline'),
      environment: await read(pid, 'environ'),
    })),
  );
}
