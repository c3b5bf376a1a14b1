import { createHash } from 'node:crypto';
import { secretRef } from '../bootstrap/flux-objects.js';
import type { Cluster } from '../cluster/client.js';
import { credentialTitle, type Spec } from '../spec/spec.js';
import { textAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import type { Setting } from './hosted-repository.js';

/** The cluster's logins that the engine does not register by itself. */

interface BasicLogin {
  readonly username: string;
  readonly password: string;
}

/** Runs `converge` with the cluster's GitLab deploy token: the one in its Secret while that is valid, else a new one. */
export async function withDeployToken(
  { host, report }: Setting,
  spec: Spec,
  cluster: Cluster,
  converge: (login: BasicLogin) => Promise<void>,
): Promise<void> {
  const name = credentialTitle(spec);
  const [held, listed] = await Promise.all([heldLogin(cluster, spec), host.deployTokens()]);
  const isKept = held.password && listed.some(({ username }) => username === held.username);
  const added = isKept ? undefined : await host.addDeployToken(name);
  if (added) report({ type: 'done', message: `Created the deploy token ${name}` });
  const { username, password } = added ?? held;

  /** A run that was refused, or that waits for a merge, has not stored the token. */
  const dropIfUnused = async (): Promise<boolean> => {
    if (!added || (await heldLogin(cluster, spec)).username === username) return false;
    await host.removeDeployToken(added.id);
    return true;
  };
  try {
    await converge({ username, password });
  } catch (error) {
    // The run's own failure matters more, and the next run that succeeds removes what is left.
    await dropIfUnused().catch(() => {});
    throw error;
  }
  // Clusters that only follow a path share the name.
  if ((await dropIfUnused()) || spec.git.push === 'never') return;
  for (const stale of listed.filter((token) => token.name === name && token.username !== username)) {
    await host.removeDeployToken(stale.id);
    report({ type: 'done', message: `Removed the old deploy token ${stale.username}` });
  }
}

/** A key that the user made may serve others too, so it is added but never replaced or removed. */
export async function registerGivenKey({ host, request, report }: Setting, spec: Spec, key: string): Promise<void> {
  const readOnly = !request.flags['read-write-key'];
  const listed = (await host.deployKeys()).find((entry) => entry.key === key);
  if (listed && listed.readOnly !== readOnly) {
    throw new FluxstrapError('refused', {
      summary: `--private-key-file is the deploy key ${listed.title}, which may ${readOnly ? 'also push' : 'only read'}`,
      remedy: `${readOnly ? 'Pass' : 'Leave out'} --read-write-key, or remove that deploy key at the host.`,
    });
  }
  if (listed) return;
  // Gitea allows a title once.
  const title = `${credentialTitle(spec)}-${createHash('sha256').update(key).digest('hex').slice(0, 8)}`;
  await host.addDeployKey({ title, key, readOnly });
  report({ type: 'done', message: `Registered the deploy key ${title}` });
}

async function heldLogin(cluster: Cluster, { install }: Spec): Promise<BasicLogin> {
  const secret = await cluster.get(secretRef(install.secretName, install.namespace));
  const read = (key: string): string => Buffer.from(textAt(secret, 'data', key) ?? '', 'base64').toString();
  return { username: read('username'), password: read('password') };
}
