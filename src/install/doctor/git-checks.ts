import { isIP } from 'node:net';
import type { Cluster } from '../../cluster/client.js';
import { brokenLink, type FetchLink, fetchLinks } from '../../git/broken-link.js';
import { GitFault } from '../../git/fault.js';
import type { GitRemotes } from '../../git/remotes.js';
import { describeTrust } from '../../git/ssh/transport.js';
import type { HostTrust, RemoteBranch, Snapshot } from '../../git/types.js';
import type { DoctorSpec } from '../../spec/diagnosis.js';
import { checkedUrl } from '../../spec/git-url.js';
import type { Spec } from '../../spec/spec.js';
import { FluxstrapError } from '../../support/errors.js';
import { connectBootstrap } from '../bootstrap/connect.js';
import type { Hosts } from '../bootstrap/hosts.js';
import { readStoredSsh, trustHost } from '../bootstrap/observe/ssh.js';
import { withoutSlot } from '../model/connections.js';
import type { CheckName, Checkup } from './checkup.js';

interface Progress {
  trust?: HostTrust;
  snapshot?: Snapshot;
}

const fetchChecks = fetchLinks.map((link): CheckName => `git-${link}`);
const allChecks: readonly CheckName[] = [...fetchChecks, 'git-write'];
const notForDirect = 'Not needed, since a direct install commits nothing';
const nameRemedy =
  "Check the host in `git.url`, and this machine's DNS or VPN. Where only a proxy knows the name, set HTTPS_PROXY, or ALL_PROXY for SSH.";

/** Fetches as a run does, and derives each check's result from the outcome. Returns the branch's tip if it was read. */
export async function checkGit(
  checkup: Checkup,
  spec: DoctorSpec,
  { cluster, isDirect }: { readonly cluster: Cluster | undefined; readonly isDirect: boolean },
  { remotes, hosts }: { readonly remotes: GitRemotes; readonly hosts: Hosts },
): Promise<Snapshot | undefined> {
  if (!spec.git) {
    const why = spec.delivery ? notForDirect : 'Not checked without `git.url`';
    for (const name of allChecks) checkup.skip(name, why);
    return undefined;
  }
  const { operation } = checkup;
  const { git } = spec;
  const overSsh = git.access.login.kind === 'ssh';
  if (checkup.skipAfterFailure(allChecks, overSsh ? ['git', 'ssh'] : ['git'])) return undefined;

  // Use the host keys in the cluster's Secret if it can be read. If not, a cluster check reports why.
  const stored =
    cluster && overSsh && (await checkup.attempt('Reading the Secret', () => readStoredSsh(cluster, spec.install)));
  const isStored = stored && !(stored instanceof FluxstrapError);
  const progress: Progress = {};
  const branch = await checkup.attempt('Fetching from Git', async () => {
    const context = { git, stored: isStored ? stored : {}, remotes, operation };
    if (overSsh) progress.trust = await trustHost(git.access, context);
    // Deploy keys are left to the `plan` check.
    const run = { cluster: isStored ? cluster : undefined, operation, withSlot: withoutSlot };
    const opened = await connectBootstrap({ ...spec, git: { ...git, deployKey: undefined } }, run, remotes, hosts);
    progress.snapshot = await opened.branch.snapshot(operation);
    return opened.branch;
  });
  for (const link of fetchLinks) passLink(checkup, link, spec, progress);
  if (branch instanceof FluxstrapError) failFetch(checkup, lastFault(branch), checkedUrl(git.access.url).host);
  else if (isDirect) checkup.skip('git-write', notForDirect);
  else await checkWrite(checkup, spec, branch);
  return progress.snapshot;
}

function passLink(checkup: Checkup, link: FetchLink, { git }: Spec, { trust, snapshot }: Progress): void {
  const { scheme, host, port } = checkedUrl(git.access.url);
  const { kind } = git.access.login;
  const name: CheckName = `git-${link}`;
  const tip = snapshot?.commit ? `${git.branch} is at ${snapshot.commit.slice(0, 7)}` : 'The repository is empty';
  const words: Record<FetchLink, string> = {
    name: `${host} is found`,
    connection: `${host}${port ? `:${port}` : ''} answers`,
    trust: trust ? 'The host key is trusted' : "git accepts the server's certificate",
    // A server may let anybody read, and not look at the password.
    login: kind === 'ssh' ? 'The server accepts the key' : 'The server does not refuse the login',
    read: tip,
  };
  if (link === 'name' && isIP(host.replace(/^\[|\]$/g, ''))) checkup.skip(name, `${host} needs no lookup`);
  else if (link === 'trust' && scheme === 'http') checkup.skip(name, 'Plain HTTP has no certificate');
  else if (link === 'login' && kind === 'none') checkup.skip(name, 'No login is set');
  else checkup.pass(name, words[link], link === 'trust' && trust ? describeTrust(trust) : undefined);
}

function failFetch(checkup: Checkup, error: FluxstrapError, host: string): void {
  const { link, provesEarlier } = brokenLink(error, host);
  const failure = link === 'name' ? { ...error, remedy: nameRemedy } : error;
  checkup.failInChain(allChecks, `git-${link}`, failure, provesEarlier);
}

async function checkWrite(checkup: Checkup, { delivery }: Spec, branch: RemoteBranch): Promise<void> {
  if (!delivery.writesFiles) return checkup.skip('git-write', 'Not needed, since `git.push` is never');
  const failure = await checkup.attempt('Asking to push', () => branch.probeWrite(checkup.operation));
  if (failure) return checkup.fail('git-write', lastFault(failure));
  checkup.pass('git-write', 'The login may push', 'Hooks and branch protection show only in a real push.');
}

/** Unwraps the error about running out of attempts, since that limit is only the doctor's. */
function lastFault(error: FluxstrapError): FluxstrapError {
  return error.cause instanceof GitFault ? error.cause : error;
}
