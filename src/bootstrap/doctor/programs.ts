import { checkGitVersion } from '../../git/git-client.js';
import { runKustomize } from '../../manifests/kustomize.js';
import type { DoctorSpec } from '../../spec/diagnosis.js';
import { kustomizationFile } from '../../spec/flux.js';
import { FluxstrapError } from '../../support/errors.js';
import { runProgram } from '../../support/program.js';
import { withScratch } from '../../support/scratch.js';
import type { Checkup } from './checkup.js';

const sample = new Map([[kustomizationFile, Buffer.from('configMapGenerator:\n  - name: sample\n')]]);

export async function checkPrograms(checkup: Checkup, { git, install }: DoctorSpec): Promise<void> {
  const { operation } = checkup;
  await checkup.check('git', 'Running git', async () => {
    return `git ${await withScratch((folder) => checkGitVersion(folder, operation.signal))}`;
  });

  // The cluster's host keys are scanned with ssh too, unless they are pinned.
  const clusters = git?.clusterAccess.login;
  const scans = clusters?.kind === 'ssh' && !clusters.pin && !install.disableSecretCreation;
  if (git?.access.login.kind === 'ssh' || scans)
    await checkup.check('ssh', 'Running ssh', () => sshVersion(operation.signal));
  else checkup.skip('ssh', 'Only SSH addresses need it');

  // Whether it is needed shows when the files are built, and the check fails then.
  const built = await checkup.attempt('Running kustomize', () => runKustomize(sample, '', operation));
  if (built instanceof FluxstrapError)
    checkup.skip('kustomize', 'Neither kustomize nor kubectl builds here; only patches need one');
  else checkup.pass('kustomize', 'kustomize or kubectl builds');
}

async function sshVersion(signal: AbortSignal): Promise<string> {
  const { status, stderr } = await runProgram('ssh', ['-V'], { signal });
  if (status === 0) return stderr.trim().split(/[ ,]/)[0] || 'ssh runs';
  throw new FluxstrapError('missing-program', {
    summary: 'The ssh on PATH does not run',
    detail: stderr.trim(),
    remedy: "Install OpenSSH's client.",
  });
}
