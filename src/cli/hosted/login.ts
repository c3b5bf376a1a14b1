import { secretRef, secretText } from '../../bootstrap/model/flux-objects.js';
import type { Cluster } from '../../cluster/client.js';
import type { DeployKey, Host } from '../../hosts/host.js';
import { credentialTitle, type Spec } from '../../spec/spec.js';
import { sha256 } from '../../support/digest.js';
import { FluxstrapError } from '../../support/errors.js';
import type { HostChange, Setting } from './repository.js';

/** The cluster's logins that the engine does not register by itself. */

interface BasicLogin {
  readonly username: string;
  readonly password: string;
}

/** The cluster's GitLab deploy token. */
interface TokenState {
  readonly name: string;
  /** The one in the cluster's Secret, while that is valid. */
  readonly kept: BasicLogin | undefined;
  /** The others of that name, which are to go. */
  readonly stale: Awaited<ReturnType<Host['deployTokens']>>;
}

/** `host` is undefined for a project that does not exist yet. */
export async function findDeployToken(host: Host | undefined, spec: Spec, cluster: Cluster): Promise<TokenState> {
  const name = credentialTitle(spec);
  const [held, listed = []] = await Promise.all([heldLogin(cluster, spec), host?.deployTokens()]);
  const kept = held.password && listed.some(({ username }) => username === held.username) ? held : undefined;
  const stale = listed.filter((token) => token.name === name && token.username !== kept?.username);
  // Clusters that only follow a path share the name.
  return { name, kept, stale: spec.git.push === 'never' ? [] : stale };
}

/** Runs `converge` with the token that is kept, or else with a new one. Gives whether the host's tokens changed too. */
export async function withDeployToken<T>(
  { host, report }: Setting,
  spec: Spec,
  cluster: Cluster,
  converge: (login: BasicLogin) => Promise<T>,
): Promise<{ readonly result: T; readonly changed: boolean }> {
  const { name, kept, stale } = await findDeployToken(host, spec, cluster);
  const added = kept ? undefined : await host.addDeployToken(name);
  if (added) report({ type: 'done', message: `Created the deploy token ${name}` });
  const { username = '', password = '' } = added ?? kept ?? {};

  /** A run that was refused, or that waits for a merge, has not stored the token. */
  const dropIfUnused = async (): Promise<boolean> => {
    if (!added || (await heldLogin(cluster, spec)).username === username) return false;
    await host.removeDeployToken(added.id);
    return true;
  };
  const result = await converge({ username, password }).catch(async (error: unknown) => {
    // The run's own failure matters more, and the next run that succeeds removes what is left.
    await dropIfUnused().catch(() => {});
    throw error;
  });
  if (await dropIfUnused()) return { result, changed: false };
  for (const token of stale) {
    await host.removeDeployToken(token.id);
    report({ type: 'done', message: `Removed the old deploy token ${token.username}` });
  }
  return { result, changed: added !== undefined || stale.length > 0 };
}

/** A key that the user made may serve others too, so it is added but never replaced or removed. */
export function givenKeyChanges(
  { host, request }: Setting,
  spec: Spec,
  key: string,
  keys: readonly DeployKey[],
): HostChange[] {
  const readOnly = !request.flags['read-write-key'];
  const listed = keys.find((entry) => entry.key === key);
  if (listed && listed.readOnly !== readOnly) {
    throw new FluxstrapError('refused', {
      summary: `--private-key-file is the deploy key ${listed.title}, which may ${readOnly ? 'also push' : 'only read'}`,
      remedy: `${readOnly ? 'Pass' : 'Leave out'} --read-write-key, or remove that deploy key at the host.`,
    });
  }
  if (listed) return [];
  // Gitea allows a title once.
  const title = `${credentialTitle(spec)}-${sha256(key).slice(0, 8)}`;
  const make = (): Promise<unknown> => host.addDeployKey({ title, key, readOnly });
  return [{ name: `Deploy key ${title}`, make, done: `Registered the deploy key ${title}` }];
}

async function heldLogin(cluster: Cluster, { install }: Spec): Promise<BasicLogin> {
  const secret = await cluster.get(secretRef(install.secretName, install.namespace));
  return { username: secretText(secret, 'username'), password: secretText(secret, 'password') };
}
