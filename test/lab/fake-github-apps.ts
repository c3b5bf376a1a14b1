import { generateKeyPairSync, type KeyObject, verify } from 'node:crypto';
import { type Call, dispatch, type FakeState } from './fake-host.js';
import type { Reply } from './faults.js';
import { hostAccounts } from './host.js';
import { json } from './host-front.js';

export interface FakeAppOptions {
  readonly readOnly?: boolean;
  /** How long its tokens last, in seconds; an hour unless given. */
  readonly lifetime?: number;
}

export interface FakeApp {
  readonly appId: string;
  readonly installationId: string;
  /** PKCS #1, as GitHub hands it out. */
  readonly privateKey: string;
}

type App = FakeApp & FakeAppOptions & { readonly publicKey: KeyObject };

interface FakeApps {
  create(options?: FakeAppOptions): FakeApp;
  /** Undefined if the call is not one that an App makes with its JWT. */
  answer(state: FakeState, call: Call): Reply | Promise<Reply> | undefined;
}

export function fakeApps(refuse: (status: number, message: string) => Reply): FakeApps {
  const apps: App[] = [];
  return {
    create(options) {
      const keys = generateKeyPairSync('rsa', { modulusLength: 2048 });
      const privateKey = keys.privateKey.export({ type: 'pkcs1', format: 'pem' }).toString();
      const app = { appId: String(100 + apps.length), installationId: String(5000 + apps.length), privateKey };
      apps.push({ ...app, ...options, publicKey: keys.publicKey });
      return app;
    },
    answer(state, call) {
      const asApp = (act: (app: App) => Reply | undefined): Reply => {
        const app = signerOf(call.token, apps);
        return typeof app === 'string' ? refuse(401, app) : (act(app) ?? refuse(404, 'Not Found'));
      };
      const isCovered = (name?: string): boolean => state.repositories.has(`${hostAccounts.organisation}/${name}`);
      const mint = ({ readOnly, lifetime = 3600 }: App): Reply => {
        const [name] = call.body.repositories ?? [];
        if (name && !isCovered(name)) {
          return refuse(
            422,
            'There is at least one repository that does not exist or is not accessible to the parent installation.',
          );
        }
        const expiresAt = (Math.floor(Date.now() / 1000) + lifetime) * 1000;
        const token = state.issueToken({
          mayWrite: !readOnly,
          only: name && `${hostAccounts.organisation}/${name}`,
          expiresAt,
        });
        return json(201, { token, expires_at: new Date(expiresAt).toISOString().replace('.000', '') });
      };
      return dispatch(call, {
        [`GET /repos/${hostAccounts.organisation}/:/installation`]: (name) =>
          asApp((app) => (isCovered(name) ? json(200, { id: Number(app.installationId) }) : undefined)),
        'POST /app/installations/:/access_tokens': (id) =>
          asApp((app) => (id === app.installationId ? mint(app) : undefined)),
      });
    },
  };
}

/** The App that signed a JWT, or else GitHub's complaint. */
function signerOf(jwt: string, apps: readonly App[]): App | string {
  const undecodable = 'A JSON web token could not be decoded';
  const [header = '', payload = '', signature = ''] = jwt.split('.');
  try {
    const [{ alg }, { iss, iat, exp }] = [header, payload].map((part) =>
      JSON.parse(Buffer.from(part, 'base64url').toString()),
    );
    const app = apps.find(({ appId }) => appId === String(iss));
    const signed = Buffer.from(`${header}.${payload}`);
    if (!app || alg !== 'RS256' || !verify('sha256', signed, app.publicKey, Buffer.from(signature, 'base64url')))
      return undecodable;
    const now = Date.now() / 1000;
    if (!Number.isInteger(iat) || iat > now) return "'Issued at' claim ('iat') must be an Integer in the past";
    if (!(exp > now)) return "'Expiration time' claim ('exp') must be a numeric value in the future";
    return exp > now + 600 ? "'Expiration time' claim ('exp') is too far in the future" : app;
  } catch {
    return undecodable;
  }
}
