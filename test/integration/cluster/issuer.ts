import { text } from 'node:stream/consumers';
import { scriptedServer } from './harness.js';

export const expiredIdToken = `e30.${Buffer.from('{"exp":1}').toString('base64url')}.expired`;

/** A fake OIDC issuer whose refresh tokens are good for one use. It hands out `idToken`. */
export async function startIssuer(idToken: string, { loginInForm = false } = {}) {
  const state = { renewals: 0 };
  const { spec } = await scriptedServer(async (request, response) => {
    const answer = (status: number, body: object) => response.writeHead(status).end(JSON.stringify(body));
    if (request.url === '/.well-known/openid-configuration')
      return answer(200, { token_endpoint: `${spec.host}/token` });
    const form = new URLSearchParams(await text(request));
    const login = loginInForm
      ? `${form.get('client_id')}:${form.get('client_secret')}`
      : atob(request.headers.authorization?.slice('Basic '.length) ?? '');
    const refuse = (error: string) => answer(400, { error, error_description: `Got ${[...form.values()]} ${login}` });
    if (login !== 'fleet:client-s3cret') return refuse('invalid_client');
    if (form.get('refresh_token') !== `refresh-${state.renewals}`) return refuse('invalid_grant');
    return answer(200, { id_token: idToken, refresh_token: `refresh-${++state.renewals}` });
  });
  const user = (settings: object = {}) => ({
    'auth-provider': {
      name: 'oidc',
      config: {
        'idp-issuer-url': spec.host,
        'idp-certificate-authority-data': btoa(spec.clusterCaCertificate),
        'client-id': 'fleet',
        'client-secret': 'client-s3cret',
        'id-token': expiredIdToken,
        'refresh-token': 'refresh-0',
        ...settings,
      },
    },
  });
  return { state, user };
}
