import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { startProgram } from '../test/lab/processes.js';
import { program } from '../test/lab/programs.js';
import { twoControllers } from '../test/support/components.js';
import { startCli } from '../test/support/product.js';
import type { Start } from './measure.js';
import { type Install, login, type Site } from './site.js';

export type Tool = 'ours' | 'peer';

/** One `bootstrap git` for each of the site's installs. Both tools get the same flags. */
export async function bootstraps(tool: Tool, site: Site): Promise<[Start, ...Start[]]> {
  const flux = await program('flux');
  const starts = site.installs.map((install): Start => {
    const args = bootstrapArguments(site, install);
    if (tool === 'ours') return (env) => startCli(site.lab, args, { env });
    return (env) => startProgram(flux, args, { env });
  });
  return starts as [Start, ...Start[]];
}

/** One `fleet apply` for all of the site's installs. */
export async function fleetApply(site: Site): Promise<Start> {
  const http = { username: login.username, password: { env: 'GIT_PASSWORD' }, certificate_authority: site.server.ca };
  const fleet = {
    git: { url: site.repository.url, http },
    defaults: { watch_all_namespaces: false, components: twoControllers },
    clusters: site.installs.map(({ name, path, namespace, cluster }) => ({
      name,
      path,
      namespace,
      kubernetes: { config_path: cluster.kubeconfig },
    })),
  };
  const file = join(site.dir, 'fleet.yaml');
  await writeFile(file, stringify(fleet));
  return (env) => startCli(site.lab, ['fleet', 'apply', file], { env });
}

function bootstrapArguments({ repository, caFile }: Site, install: Install): string[] {
  return [
    'bootstrap',
    'git',
    `--url=${repository.url}`,
    '--branch=main',
    '--token-auth',
    `--username=${login.username}`,
    `--ca-file=${caFile}`,
    `--kubeconfig=${install.cluster.kubeconfig}`,
    `--path=${install.path}`,
    `--namespace=${install.namespace}`,
    `--watch-all-namespaces=${install.watchesAllNamespaces}`,
    '--silent',
  ];
}
