import { afterAll, beforeAll, expect } from 'vitest';
import { bootstrap, type FluxstrapError } from '../../../src/index.js';
import type { HostedRepository } from '../../lab/host.js';
import { type Cluster, type Lab, type LabHost, startLab } from '../../lab/lab.js';
import { twoControllers } from '../../support/components.js';
import { expectReady, paths, syncNow, workload } from '../../support/flux.js';
import { useLeanRelease } from '../../support/lean-release.js';
import { checkedBootstrap } from '../../support/library.js';

/** One cluster and a private repository at a Git host, reached through the library. */
export function useHostedScene<Host extends LabHost>(startHost: (lab: Lab) => Promise<Host>) {
  const scene = {
    lab: undefined as unknown as Lab,
    host: undefined as unknown as Host,
    cluster: undefined as unknown as Cluster,
    repository: undefined as unknown as HostedRepository,
    options: ({ http, ...git }: { http?: object; [option: string]: unknown }, install = {}) => ({
      kubernetes: { configPath: scene.cluster.kubeconfig },
      git: { url: scene.repository.url, http: { certificateAuthority: scene.host.ca, ...http }, ...git },
      path: 'clusters/prod',
      components: twoControllers,
      ...install,
    }),
    withDeployKey: ({ token = scene.host.token, deployKey = 'read-only', ...git }: Record<string, unknown> = {}) => ({
      host: { type: scene.host.type, token },
      cluster: { deployKey, url: scene.repository.sshUrl },
      ...git,
    }),
    bootstrap: (git = {}, install = {}) =>
      checkedBootstrap(scene.lab, scene.options(git, install), { timeout: 60_000 }),
    state: () => Promise.all([scene.repository.head(), scene.repository.deployKeys(), scene.writes()]),
    /** The right to change deploy keys is asked for under the lease. */
    writes: async () => (await scene.cluster.writes()).filter(({ object }) => !object.startsWith('leases ')),
    /** The run must fail, and must have changed nothing. */
    async refusal(git = {}) {
      const before = await scene.state();
      const error = await bootstrap(scene.options(git), { timeout: 60_000 }).then(
        () => expect.unreachable('The run was not refused'),
        (thrown: FluxstrapError) => thrown,
      );
      expect(await scene.state()).toEqual(before);
      return error.message;
    },
    async expectSync() {
      await syncNow(scene.cluster);
      await expectReady(scene.cluster, paths.source());
    },
  };
  beforeAll(async () => {
    scene.lab = await startLab();
    await useLeanRelease(scene.lab);
    [scene.host, scene.cluster] = await Promise.all([startHost(scene.lab), scene.lab.cluster()]);
    scene.repository = await scene.host.createRepository('fleet', { files: { 'clusters/prod/shop.yaml': workload() } });
  });
  afterAll(() => scene.lab.stop());
  return scene;
}
