import type { KubernetesSpec } from '../spec/kubernetes.js';
import { textAt, valueAt } from '../support/data.js';
import { FluxstrapError } from '../support/errors.js';
import type { Operation } from '../support/operation.js';
import { basic, bearer, type CredentialSource, cached } from './credential.js';
import type { Endpoint } from './endpoint.js';
import { type ExecPlugin, execCredentials, pluginIn } from './exec-plugin.js';
import { type Choice, type Entry, pathIn, pemIn } from './kubeconfig.js';
import { readLocalFile } from './local-file.js';
import { oidcCredentials } from './oidc.js';

export interface Login {
  /** The kind of credential and its owner, for messages. */
  readonly description: string;
  readonly credential: CredentialSource;
}

const tokenFileLifetime = 60_000;

/** Inline credentials come before the kubeconfig user's; a client certificate may accompany a token or password. */
export async function resolveLogin(
  spec: KubernetesSpec,
  { cluster, user }: Choice,
  endpoint: Endpoint,
  operation: Operation,
): Promise<Login> {
  if (endpoint.server.startsWith('http:')) return fixed('no credentials, as those are only sent over https');
  const viaPlugin = (plugin: ExecPlugin): Login => ({
    description: `the exec plugin ${plugin.command}`,
    credential: execCredentials(plugin, endpoint, cluster, operation.signal),
  });
  const ofUser = (login: Login): Login => ({ ...login, description: `${login.description} of "${user?.name}"` });

  const inline = inlineLogin(spec, user);
  if (spec.exec && !inline && !spec.clientCertificate) return viaPlugin(spec.exec);

  const cert = spec.clientCertificate || (await pemIn(user, 'client-certificate'));
  const key = spec.clientKey || (await pemIn(user, 'client-key'));
  const stored = inline || !user ? undefined : storedLogin(user, operation);
  const login = inline ?? (stored && ofUser(stored));
  if (cert) {
    const own = spec.clientCertificate ? 'a client certificate' : `the client certificate of "${user?.name}"`;
    return {
      description: login ? `${own} and ${login.description}` : own,
      credential: async (rejected) => {
        const accompanying = await login?.credential(rejected && { authorization: rejected.authorization });
        return { ...accompanying, cert, key };
      },
    };
  }
  if (login) return login;
  const plugin = user && pluginIn(user);
  return plugin ? ofUser(viaPlugin(plugin)) : fixed('no credentials');
}

function inlineLogin({ token, username, password }: KubernetesSpec, user: Entry | undefined): Login | undefined {
  if (token) return fixed('a token', bearer(token, '`kubernetes.token`'));
  if (!username && !password) return undefined;
  const stored = (key: string): string => textAt(user?.settings, key) ?? '';
  return fixed('a password', basic(username || stored('username'), password || stored('password')));
}

function storedLogin(user: Entry, operation: Operation): Login | undefined {
  const [tokenFile, token, username, password = ''] = ['tokenFile', 'token', 'username', 'password'].map((key) =>
    textAt(user.settings, key),
  );
  if (tokenFile) return { description: 'the token file', credential: fileCredentials(pathIn(user, tokenFile)) };
  if (token) return fixed('the token', bearer(token, user.file));
  if (username) return fixed('the password', basic(username, password));

  const provider = textAt(user.settings, 'auth-provider', 'name');
  if (provider === 'oidc') return { description: 'the OIDC token', credential: oidcCredentials(user, operation) };
  if (!provider || valueAt(user.settings, 'exec')) return undefined;
  throw new FluxstrapError('cluster-login', {
    summary: `The user "${user.name}" in ${user.file} has the auth-provider "${provider}", which Kubernetes has retired`,
    remedy: 'Use an exec plugin, such as gke-gcloud-auth-plugin or kubelogin.',
  });
}

/** Token files are rotated in place, so they are read again from time to time. */
function fileCredentials(path: string): CredentialSource {
  return cached(async () => ({
    authorization: bearer(await readLocalFile(path, 'the token file'), path),
    expires: Date.now() + tokenFileLifetime,
  }));
}

function fixed(description: string, authorization?: string): Login {
  return { description, credential: async () => ({ authorization }) };
}
