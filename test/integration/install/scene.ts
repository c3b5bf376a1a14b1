import { mkdtemp } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, vi } from 'vitest';
import { bootstrap, type FluxstrapError, install, type ProgressEvent } from '../../../src/index.js';
import { type Cluster, type GitServer, type Lab, type Repository, startLab } from '../../lab/lab.js';
import { outputOf } from '../../lab/processes.js';
import { pathWith, program } from '../../lab/programs.js';
import { gitEnvironment } from '../../lab/repository.js';
import { login, workload } from '../../support/flux.js';
import { useLeanRelease } from '../../support/lean-release.js';
import { checkedBootstrap, checkedInstall } from '../../support/library.js';

/** One cluster and one repository for a test file, reached through the library. */
export function useScene(defaults: { components?: string[] } = {}) {
  const scene = {
    lab: undefined as unknown as Lab,
    server: undefined as unknown as GitServer,
    cluster: undefined as unknown as Cluster,
    repository: undefined as unknown as Repository,
    folder: 'clusters/prod/flux-system',
    options: ({ git, ...install }: { git?: object; [option: string]: unknown } = {}) => ({
      kubernetes: { configPath: scene.cluster.kubeconfig },
      git: { url: scene.repository.url, http: { ...login, allowInsecureHttp: true }, ...git },
      path: 'clusters/prod',
      ...defaults,
      ...install,
    }),
    bootstrap: (changes = {}, timeout = 120_000) =>
      withWarnings((onProgress) => checkedBootstrap(scene.lab, scene.options(changes), { timeout, onProgress })),
    /** For a direct install. */
    installOptions: (changes: object = {}) => ({
      kubernetes: { configPath: scene.cluster.kubeconfig },
      ...defaults,
      ...changes,
    }),
    gitSync: (changes: object = {}) => ({
      url: scene.repository.url,
      insecure: true,
      ...login,
      path: 'clusters/prod',
      ...changes,
    }),
    install: (changes = {}, timeout = 120_000) =>
      withWarnings((onProgress) => checkedInstall(scene.lab, scene.installOptions(changes), { timeout, onProgress })),
    /** What the real kustomize makes of the Flux folder. */
    async build() {
      const clone = await mkdtemp(join(scene.lab.dir, 'clone-'));
      await outputOf('git', ['clone', '--quiet', scene.repository.dir, clone], { env: gitEnvironment() });
      return outputOf(await program('kustomize'), ['build', join(clone, scene.folder)]);
    },
    /** The run must fail, and must have written nothing to Git or the cluster. */
    refusal: (changes = {}) => refusalOf(() => bootstrap(scene.options(changes), { timeout: 120_000 })),
    installRefusal: (changes = {}) => refusalOf(() => install(scene.installOptions(changes), { timeout: 120_000 })),
  };
  async function refusalOf(run: () => Promise<unknown>) {
    const state = () => Promise.all([scene.repository.git('for-each-ref'), scene.cluster.writes()]);
    const before = await state();
    const error = await run().then(
      () => expect.unreachable('The run was not refused'),
      (thrown: FluxstrapError) => thrown,
    );
    expect(await state()).toEqual(before);
    return error.message;
  }
  beforeAll(async () => {
    vi.stubEnv('PATH', await pathWith(['kustomize']));
    scene.lab = await startLab();
    await useLeanRelease(scene.lab);
    [scene.server, scene.cluster] = await Promise.all([scene.lab.gitServer({ login }), scene.lab.cluster()]);
    scene.repository = await scene.server.createRepository('fleet', {
      files: { 'clusters/prod/shop.yaml': workload() },
    });
  });
  afterAll(() => scene.lab.stop());
  return scene;
}

async function withWarnings<T>(run: (onProgress: (event: ProgressEvent) => void) => Promise<T>) {
  const warnings: string[] = [];
  const result = await run((event) => {
    if (event.type === 'warning') warnings.push([event.summary, event.detail].join('\n'));
  });
  return { ...result, warnings };
}
