import type { Author } from '../git/types.js';
import type { Run } from './run.js';

/** Who makes our commits. */
export async function committer({ spec }: Run): Promise<{ readonly author: Author }> {
  return { author: spec.git.author };
}
