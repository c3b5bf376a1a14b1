import type { ClusterReader } from '../../../cluster/client.js';
import { namespaceRef, secretRef, secretText } from '../../../flux/objects.js';
import type { DeployKey } from '../../../hosts/deploy-keys.js';
import { HostError } from '../../../hosts/failures.js';
import type { HostReader } from '../../../hosts/host.js';
import type { ClusterAccess } from '../../../spec/git-access.js';
import { checkedUrl, formatGitUrl, parseGitUrl } from '../../../spec/git-url.js';
import type { Hosting } from '../../../spec/hosting.js';
import type { Spec } from '../../../spec/spec.js';
import { credentialTitle } from '../../../spec/spec.js';
import { clusterIdOf } from '../../observe/cluster.js';
import type { GitRead, Readers } from '../model/connections.js';
import type { HostFacts, HostingFacts } from '../model/facts.js';
import { lacksRepository } from '../model/facts.js';
import { keyTitle } from '../plan/deploy-key.js';
import { sideBranchOf } from '../plan/review.js';

interface Parts extends Pick<HostFacts, 'storedKey' | 'givenKey'> {
  readonly host: HostReader | undefined;
  deployKeys(): Promise<DeployKey[]>;
}

type Reached = Pick<Readers, 'operation' | 'withSlot'> & { readonly cluster: ClusterReader | undefined };

export async function observeHost(
  spec: Spec,
  reached: Reached,
  { host, deployKeys, ...keys }: Parts,
): Promise<HostFacts> {
  if (!host) return { ...keys, deployKeys: [] };
  const { cluster, withSlot } = reached;
  const hosting = spec.hosting && (await observeHosting(spec, spec.hosting, host, reached));
  const registers = spec.git.deployKey !== undefined;
  const needsKeys = hosting ? hosting.repository && (registers || keys.givenKey) : registers;
  const [listed, clusterId] = await Promise.all([
    needsKeys ? deployKeys() : [],
    cluster && registers ? withSlot(() => clusterIdOf(cluster)) : undefined,
  ]);
  return { ...keys, deployKeys: listed, clusterId, hosting };
}

async function observeHosting(
  spec: Spec,
  wanted: Hosting,
  host: HostReader,
  { cluster, operation }: Reached,
): Promise<HostingFacts> {
  const { secretName, namespace } = spec.install;
  operation.report({ type: 'step', message: 'Reaching the cluster' });
  const secret = await cluster?.get(wanted.deployToken ? secretRef(secretName, namespace) : namespaceRef(namespace));
  operation.report({ type: 'step', message: `Looking for ${spec.git.host?.repository} on ${wanted.hostName}` });
  const repository = await host.repository();
  const owner = repository ? undefined : await observeOwner(wanted, host);
  const teams = new Map<string, string | undefined>();
  for (const team of wanted.teams.keys()) {
    if (await host.hasTeam(team)) teams.set(team, repository && (await host.teamRole(team)));
  }
  const deployTokens = repository && wanted.deployToken ? await host.deployTokens() : [];
  const stored = { username: secretText(secret, 'username'), password: secretText(secret, 'password') };
  // A token is named after a path. After a move, a new cluster at the old path would remove it, so it is replaced.
  const isNamedRightly = (name: string): boolean =>
    spec.install.moveFrom === undefined || name === credentialTitle(spec);
  const isValid =
    stored.password && deployTokens.some(({ username, name }) => username === stored.username && isNamedRightly(name));
  return { repository, owner, teams, deployTokens, keptToken: isValid ? stored : undefined };
}

async function observeOwner({ personal }: Hosting, host: HostReader): Promise<HostingFacts['owner']> {
  return personal ? { tokenUser: await host.user() } : { isGroup: await host.ownerIsGroup() };
}

/** Completes the cluster's login with what only the host knows: a valid deploy token, or the SSH address. */
export function withHostFacts(spec: Spec, { hosting }: HostFacts): Spec {
  const access = spec.git.clusterAccess;
  const withAccess = (change: Partial<ClusterAccess>): Spec => ({
    ...spec,
    git: { ...spec.git, clusterAccess: { ...access, ...change } },
  });
  if (hosting?.keptToken) return withAccess({ login: { kind: 'basic', ...hosting.keptToken } });
  if (!hosting?.repository || access.login.kind !== 'ssh') return spec;
  // The host knows its SSH user, name and port. The path is spelled as flux spells it, so that a takeover changes nothing.
  const guess = checkedUrl(access.url);
  const told = parseGitUrl(hosting.repository.sshUrl ?? '') ?? guess;
  const { host, port } = spec.hosting?.keepsSshHost ? guess : told;
  return withAccess({ url: formatGitUrl({ ...guess, username: told.username, host, port }) });
}

/** The deploy keys that we registered for SSH keys which the cluster no longer uses, now that `deployKey` is unset. */
export async function findDroppedKeys(
  { spec, host, atHost, cluster, operation }: Readers,
  leaving: readonly string[],
): Promise<DeployKey[]> {
  if (!host || leaving.length === 0 || spec.git.deployKey || lacksRepository(atHost)) return [];
  const title = keyTitle(spec, await clusterIdOf(cluster));
  const listed = await host.deployKeys().catch((error: unknown) => {
    // A login that only opens pull requests has registered no key.
    if (!(error instanceof HostError) || ![403, 404].includes(error.status)) throw error;
    operation.report({ type: 'debug', message: error.summary });
    return [];
  });
  return listed.filter((entry) => entry.title === title && leaving.some((line) => line.startsWith(entry.key)));
}

/** Whether the host has an open pull request for the install's side branch. */
export async function hasOpenRequest({ spec, host }: GitRead): Promise<boolean> {
  return (await host?.hasPullRequest({ head: sideBranchOf(spec), base: spec.git.branch })) ?? false;
}
