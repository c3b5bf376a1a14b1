import type { ServerAccess } from './access.js';

/** A kubeconfig that gives another program our access, with the credential that we have now. */
export async function asKubeconfig({ endpoint, login, impersonation }: ServerAccess): Promise<object> {
  const { authorization = '', cert, key } = await login.credential();
  const encoded = (text: string | undefined): string | undefined => text && Buffer.from(text).toString('base64');
  const [scheme, secret = ''] = authorization.split(/ (.*)/);
  const [username, password] = scheme === 'Basic' ? Buffer.from(secret, 'base64').toString().split(/:(.*)/s) : [];
  const extra = Object.entries(impersonation).flatMap(([header, values]) => {
    const name = /^impersonate-extra-(.*)/.exec(header)?.[1];
    return name ? [[decodeURIComponent(name), values]] : [];
  });
  const cluster = {
    server: endpoint.server,
    'certificate-authority-data': encoded(endpoint.ca),
    'insecure-skip-tls-verify': endpoint.insecure,
    'tls-server-name': endpoint.serverName,
    'proxy-url': endpoint.proxyUrl,
  };
  const user = {
    ...{ token: scheme === 'Bearer' ? secret : undefined, username, password },
    ...{ 'client-certificate-data': encoded(cert), 'client-key-data': encoded(key) },
    ...{ as: impersonation['impersonate-user']?.[0], 'as-uid': impersonation['impersonate-uid']?.[0] },
    ...{ 'as-groups': impersonation['impersonate-group'], 'as-user-extra': Object.fromEntries(extra) },
  };
  const name = 'fluxstrap';
  return {
    ...{ apiVersion: 'v1', kind: 'Config', 'current-context': name },
    clusters: [{ name, cluster }],
    users: [{ name, user }],
    contexts: [{ name, context: { cluster: name, user: name } }],
  };
}
