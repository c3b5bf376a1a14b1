import { randomUUID } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect } from 'vitest';
import { type Cluster, type GitServer, type Lab, type Repository, startLab } from '../lab/lab.js';
import type { WorkspaceOptions } from '../lab/terraform.js';
import { login, workload } from '../support/flux.js';
import { fluxModule } from '../support/hcl.js';
import { useLeanRelease } from '../support/lean-release.js';
import { expectOnePlan, loggedSteps } from '../support/one-plan.js';
import { installProviderIn, quickStart } from '../support/product.js';

interface SiteOptions {
  readonly cli?: WorkspaceOptions['cli'];
  readonly cluster?: Cluster;
  readonly repository?: Repository;
  readonly path?: string;
}

export type Site = Awaited<ReturnType<ReturnType<typeof useScene>['site']>>;

/** A lab for one test file, with an HTTPS Git server that wants a login, and the provider in a mirror. */
export function useScene({
  hasRealRelease = false,
  ...defaults
}: {
  components?: string[];
  hasRealRelease?: boolean;
} = {}) {
  let repositories = 0;
  const scene = {
    lab: undefined as unknown as Lab,
    server: undefined as unknown as GitServer,
    mirror: '',
    repository: (files?: Record<string, string>) => scene.server.createRepository(`fleet-${++repositories}`, { files }),
    site,
  };
  beforeAll(async () => {
    scene.lab = await startLab();
    if (!hasRealRelease) await useLeanRelease(scene.lab);
    [scene.server, scene.mirror] = await Promise.all([
      scene.lab.gitServer({ tls: true, login }),
      installProviderIn(scene.lab),
    ]);
  });
  afterAll(() => scene.lab.stop());

  /** A cluster, a repository with a workload for it, and a Terraform workspace for the two. */
  async function site({ cli, path = 'clusters/prod', ...given }: SiteOptions = {}) {
    const [cluster, repository, workspace] = await Promise.all([
      given.cluster ?? scene.lab.cluster(),
      given.repository ?? scene.repository({ [`${path}/shop.yaml`]: workload() }),
      scene.lab.workspace({ cli, mirror: scene.mirror, env: quickStart }),
    ]);
    const provider = (git: object = {}) => ({
      kubernetes: { config_path: cluster.kubeconfig },
      git: { url: repository.url, http: { ...login, certificate_authority: scene.server.ca }, ...git },
    });
    const configure = (resource: object = {}, git: object = {}) =>
      workspace.write(fluxModule(provider(git), { path, ...defaults, ...resource }));
    await configure();
    await workspace.init();
    return {
      ...workspace,
      /** Its plan, its report and its writes must agree. */
      async apply({ env, ...options }: Parameters<typeof workspace.apply>[0] = {}) {
        const logFile = join(workspace.dir, '..', `${randomUUID()}.log`);
        const run = async () => {
          const output = await workspace.apply({
            ...options,
            env: { TF_LOG_PROVIDER: 'DEBUG', TF_LOG_PATH: logFile, ...env },
          });
          return { output, log: await readFile(env?.TF_LOG_PATH ?? logFile, 'utf8') };
        };
        const { output } = await expectOnePlan(scene.lab, run, ({ output, log }) => {
          const changed = output.match(/^flux_(bootstrap_git|install)\S+ (Creating|Modifying|Destroying)/gm) ?? [];
          if (/Destroying/.test(output)) return 'the apply destroyed a resource';
          if (changed.length > 1) return 'the apply changed several installs';
          return { planned: loggedSteps(log, 'Planned'), reported: loggedSteps(log, 'Done') };
        });
        return output;
      },
      cluster,
      repository,
      provider,
      configure,
      folder: `${path}/flux-system`,
      attributes: async () =>
        (await workspace.state())?.resources.find(({ type }: { type: string }) => type === 'flux_bootstrap_git')
          ?.instances[0].attributes,
      async expectEmptyPlan() {
        const { status, stdout, stderr } = await workspace.run(['plan', '-detailed-exitcode']);
        expect(status, (stdout + stderr).slice(0, 4000)).toBe(0);
        return oneLine(stdout);
      },
      /** The error text of a run that must fail. */
      async failure(...args: string[]) {
        const { status, stdout, stderr } = await workspace.run(args.length > 0 ? args : ['apply', '-auto-approve']);
        expect(status, stdout.slice(-2000)).toBe(1);
        return oneLine(stderr);
      },
    };
  }
  return scene;
}

/** Terraform wraps its messages. */
export function oneLine(text: string) {
  return text.replace(/\s+/g, ' ');
}
