import { mkdtemp, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Lab } from '../../test/lab/lab.js';
import { outputOf } from '../../test/lab/processes.js';
import { gitEnvironment } from '../../test/lab/repository.js';
import type { File } from '../fleet-files.js';
import { commitOn } from '../history.js';

/** A clone on this machine, as a CI job has it. */
export interface Checkout {
  readonly lab: Lab;
  /** Goes with the checkout. */
  readonly dir: string;
  /** The top of the working tree, which stays empty until a row needs the files. */
  readonly top: string;
  git(args: readonly string[], input?: string): Promise<string>;
}

export async function withCheckout<T>(lab: Lab, work: (checkout: Checkout) => Promise<T>): Promise<T> {
  const dir = await mkdtemp(join(lab.dir, 'checkout-'));
  const top = join(dir, 'fleet');
  const env = gitEnvironment();
  try {
    await outputOf('git', ['init', '--quiet', '--initial-branch=main', top], { env });
    return await work({ lab, dir, top, git: (args, input) => outputOf('git', args, { cwd: top, env, input }) });
  } finally {
    await rm(dir, { recursive: true, force: true });
  }
}

/** Adds a commit to a branch, which starts from `parent` if one is given. */
export async function commit(
  { git }: Checkout,
  branch: string,
  files: readonly File[],
  parent?: string,
): Promise<void> {
  await git(['fast-import', '--quiet'], commitOn(branch, files, parent));
}
