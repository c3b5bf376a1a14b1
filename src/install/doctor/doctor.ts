import type { Cluster } from '../../cluster/client.js';
import { fetcherOf } from '../../flux/source/fetch.js';
import { checkGitVersion } from '../../git/git-client.js';
import type { GitRemotes } from '../../git/remotes.js';
import { MissingKustomize, runKustomize } from '../../manifests/kustomize.js';
import type { DoctorSpec } from '../../spec/diagnosis.js';
import type { AnySpec } from '../../spec/direct.js';
import { kustomizationFile } from '../../spec/flux.js';
import { FluxstrapError } from '../../support/errors.js';
import { runProgram } from '../../support/program.js';
import { withScratch } from '../../support/scratch.js';
import type { Hosts } from '../bootstrap/hosts.js';
import { isDirect as hasDirectMarks } from '../model/annotations.js';
import { withoutSlot } from '../model/connections.js';
import { deployments, instanceSelector } from '../model/parts.js';
import { dryRun } from '../run/dry-run.js';
import type { Method, PlanInputs } from '../run/method.js';
import type { Check, Checkup } from './checkup.js';
import { checkCluster, checkInstall, clusterChecks } from './cluster-checks.js';
import { checkGit } from './git-checks.js';
import { checkSyncLogin } from './sync-login.js';

export interface DoctorTools {
  readonly remotes: GitRemotes;
  readonly hosts: Hosts;
  readonly inputs: PlanInputs;
  methodOf(spec: AnySpec): Method;
}

/** A run retries until its deadline, but the doctor should report a server's faults quickly. */
const maxAttempts = 2;

const useDoctorInstall =
  'This is a direct install, which a bootstrap takes over only with `changeOver`. Check its plan with fluxstrap doctor install.';

/** Checks everything that a bootstrap or a direct install needs, with the code that it runs. It writes nothing. */
export async function doctor(checkup: Checkup, given: DoctorSpec, tools: DoctorTools): Promise<Check[]> {
  const spec = given.git ? { ...given, git: { ...given.git, retry: { maxAttempts } } } : given;
  await checkPrograms(checkup, spec);
  // Before Git, whose host keys may be in the cluster's Secret.
  const cluster = await checkCluster(checkup, spec.kubernetes);
  const isDirect = cluster !== undefined && (await staysDirect(checkup, spec, cluster));
  const snapshot = await checkGit(checkup, spec, { cluster, isDirect }, tools);
  await checkInstall(checkup, spec, { snapshot, cluster }, tools.inputs.releases);
  if (isDirect && spec.delivery?.by !== 'apply') checkup.skip('plan', useDoctorInstall);
  else if (!spec.delivery) checkup.skip('plan', 'Not checked without `git.url`');
  else if (!checkup.skipAfterFailure(['plan']) && cluster) await checkPlan(checkup, spec, cluster, tools);
  // After the plan, which must not be skipped for a login that the run would replace.
  if (!checkup.skipAfterFailure(['sync-login'], clusterChecks) && cluster) {
    const fetcher = fetcherOf(tools.remotes, spec.install.releaseSource.cacheDir, checkup.operation);
    await checkSyncLogin(checkup, cluster, spec.install.namespace, fetcher);
  }
  return checkup.checks;
}

/** Whether the cluster has a direct install that the options do not change over. If it cannot be read, another check says why. */
async function staysDirect(checkup: Checkup, { install }: DoctorSpec, cluster: Cluster): Promise<boolean> {
  if (install.changeOver) return false;
  const labelSelector = instanceSelector(install.namespace);
  const found = await checkup.attempt('Looking for Flux', () => cluster.list(deployments, { labelSelector }));
  return !(found instanceof FluxstrapError) && found.some(hasDirectMarks);
}

/** Checks what else can fail before the first write: the signing key, the build and the guards. */
async function checkPlan(checkup: Checkup, spec: AnySpec, cluster: Cluster, tools: DoctorTools): Promise<void> {
  const method = tools.methodOf(spec);
  const run = { cluster, operation: checkup.operation, withSlot: withoutSlot };
  const planned = await checkup.attempt('Planning', async () => dryRun(await method.open(run), tools.inputs));
  if (!(planned instanceof FluxstrapError)) {
    const changes = planned.files.length + planned.objects.length > 0;
    checkup.pass('plan', changes ? 'A run would make changes' : 'A run would change nothing');
    if (planned.unprotected) checkup.operation.report({ type: 'warning', ...planned.unprotected });
  } else if (planned instanceof MissingKustomize) {
    checkup.fail('kustomize', planned);
    checkup.skipAfterFailure(['plan']);
  } else checkup.fail('plan', planned);
}

const sample = new Map([[kustomizationFile, Buffer.from('configMapGenerator:\n  - name: sample\n')]]);

async function checkPrograms(checkup: Checkup, { git, install }: DoctorSpec): Promise<void> {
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

  // Only the `plan` check shows whether kustomize is needed, and it then fails this check.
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
