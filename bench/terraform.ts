import { copyFile, mkdir } from 'node:fs/promises';
import { join } from 'node:path';
import { fluxModule } from '../test/support/hcl.js';
import { installProviderIn } from '../test/support/product.js';
import type { Start } from './measure.js';
import { login, type Site } from './site.js';

export interface Module {
  readonly resource: object;
  readonly kubernetes?: object;
  /** A `fluxcd/flux` executable to use in place of our provider. */
  readonly peer?: string | undefined;
}

export interface Steps {
  readonly apply: Start;
  /** Fails unless the plan is empty. */
  readonly plan: Start;
}

/** An initialised root module that pushes to the site's repository. */
export async function terraformIn(site: Site, { resource, kubernetes, peer }: Module): Promise<Steps> {
  const mirror = await (peer ? mirrorOf(peer, site) : installProviderIn(site.lab));
  const workspace = await site.lab.workspace({ mirror });
  const git = { url: site.repository.url, http: { ...login, certificate_authority: site.server.ca } };
  await workspace.write(fluxModule({ git, kubernetes }, resource, peer ? 'fluxcd/flux' : 'fluxstrap/flux'));
  await workspace.init();
  return {
    apply: (env) => workspace.start(['apply', '-auto-approve'], { env }),
    plan: (env) => workspace.start(['plan', '-detailed-exitcode'], { env }),
  };
}

async function mirrorOf(executable: string, site: Site): Promise<string> {
  const mirror = join(site.dir, 'mirror');
  const platform = `linux_${process.arch === 'x64' ? 'amd64' : process.arch}`;
  // Terraform needs a version, and does not check it against the executable.
  const folder = join(mirror, 'registry.terraform.io/fluxcd/flux/1.0.0', platform);
  await mkdir(folder, { recursive: true });
  await copyFile(executable, join(folder, 'terraform-provider-flux_v1.0.0'));
  return mirror;
}
