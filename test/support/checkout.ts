import { mkdir, mkdtemp, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { kubeconfigFor } from '../lab/credentials.js';
import type { Cluster } from '../lab/lab.js';
import { parseManifests } from '../lab/manifests.js';
import { outputOf } from '../lab/processes.js';
import { gitEnvironment } from '../lab/repository.js';
import { child } from './layout.js';
import { filesOf } from './objects.js';
import { grantNobody } from './roles.js';

/** What the tests of `diff` share. */

export type Checkout = Awaited<ReturnType<typeof createCheckout>>;

/** A working copy on `main`: a clone of `from`, or else a new repository. */
export async function createCheckout(parent: string, from?: { readonly dir: string; readonly url: string }) {
  const directory = await mkdtemp(join(parent, 'checkout-'));
  const identity = ['-c', 'user.name=Another User', '-c', 'user.email=user@example.com'];
  const git = (...args: string[]) => outputOf('git', [...identity, ...args], { cwd: directory, env: gitEnvironment() });
  await (from ? git('clone', '--quiet', from.dir, '.') : git('init', '--quiet', '--initial-branch=main'));
  if (from) await git('remote', 'set-url', 'origin', from.url);
  let requests = 0;
  const checkout = {
    directory,
    git,
    /** Null removes a file or a folder. */
    async write(files: Record<string, object | string | null>) {
      for (const [name, content] of Object.entries(files)) {
        const path = join(directory, name);
        await rm(path, { recursive: true, force: true });
        if (content === null) continue;
        await mkdir(dirname(path), { recursive: true });
        await (content.symlinkTo ? symlink(content.symlinkTo, path) : writeFile(path, filesOf({ content }).content));
      }
    },
    async commit(files: Record<string, object | string | null>) {
      await checkout.write(files);
      await git('add', '--all');
      await git('commit', '--quiet', '--allow-empty', '--message=A change');
    },
    /** Commits on a new branch, and gives the options that check it. */
    async request(files: Record<string, object | string | null>) {
      const head = `request-${++requests}`;
      await git('switch', '--quiet', '--create', head);
      await checkout.commit(files);
      await git('switch', '--quiet', 'main');
      return { directory, base: 'main', head };
    },
  };
  return checkout;
}

/** The sync file of a cluster. */
export const syncOf = (path: string, branch = 'main') => ({
  [`${path}/flux-system/gotk-sync.yaml`]: [
    {
      apiVersion: 'source.toolkit.fluxcd.io/v1',
      kind: 'GitRepository',
      metadata: { name: 'flux-system', namespace: 'flux-system' },
      spec: { interval: '1m', url: 'https://git.invalid/fleet.git', ref: { branch } },
    },
    child('flux-system', `./${path}`),
  ],
});

/** Gives the user `nobody` the example's role, and returns that user's kubeconfig. */
export async function readerOf(cluster: Cluster) {
  const example = await readFile(new URL('../../examples/pull-request/reader-role.yaml', import.meta.url), 'utf8');
  const [role] = parseManifests(example).filter(({ kind }) => kind === 'ClusterRole');
  await grantNobody(cluster, role.metadata.name, role.rules);
  const path = join(cluster.dir, 'reader.kubeconfig');
  await writeFile(path, kubeconfigFor('nobody', { ...cluster, token: cluster.nobodyToken }));
  return path;
}
