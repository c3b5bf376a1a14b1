import type { GitRemotes } from '../git/remotes.js';
import type { Spec } from '../spec/spec.js';
import type { ClusterRun, Run } from './run.js';

export async function openRun(spec: Spec, run: ClusterRun, remotes: GitRemotes): Promise<Run> {
  return { ...run, spec, branch: remotes.branch({ ...spec.git.access, branch: spec.git.branch }, spec.git.retry) };
}
