import { afterAll, afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { type ArtifactSource, pullArtifact } from '../../../src/oci/pull.js';
import { sha256 } from '../../../src/support/digest.js';
import { runOperation } from '../../../src/support/operation.js';
import type { Interceptor } from '../../lab/faults.js';
import { type HostRequest, json, startFront } from '../../lab/host-front.js';
import { type Lab, type Registry, startLab } from '../../lab/lab.js';
import { startProxy } from '../../lab/proxy.js';
import { pack } from '../../support/release-server.js';

const login = { username: 'robot', password: 'pä:ss word' };
const files = { 'app.yaml': 'kind: A\n', 'deep/er/ü.yaml': '', '.sourceignore': 'app.yaml\n' };

let lab: Lab;
let basic: Registry;
let bearer: Registry;
let plain: Registry;
const digests = new Map<Registry, string>();

const pull = (registry: Registry, more: Partial<ArtifactSource> = {}) =>
  runOperation({ timeout: 60_000 }, (operation) => {
    const { dockerConfig, ca } = registry;
    const certificateAuthority = registry === plain ? undefined : ca;
    const source = { url: registry.url('team/app'), ref: { tag: '1.0.0' }, dockerConfig, certificateAuthority };
    return pullArtifact({ ...source, ...more }, operation);
  });
const during = (registry: Registry, hook: Interceptor<HostRequest>) => onTestFinished(registry.intercept(hook));
const failure = (code: string, words: string) => ({ code, message: expect.stringContaining(words) });

/** Serves made-up parts by digest, and the last of them under the tag `made`. */
function serve(...parts: (object | Buffer)[]) {
  const bodies = parts.map(bytesOf);
  during(plain, ({ path }) => {
    const body = path.endsWith('/made') ? bodies.at(-1) : bodies.find((each) => path.endsWith(sha256(each)));
    return body && { status: 200, body };
  });
  return { ref: { tag: 'made' } };
}
const bytesOf = (part: object) => (Buffer.isBuffer(part) ? part : Buffer.from(JSON.stringify(part)));
const refer = (part: object, more = {}) => ({ digest: `sha256:${sha256(bytesOf(part))}`, ...more });

beforeAll(async () => {
  lab = await startLab();
  [basic, bearer, plain] = await Promise.all([
    lab.registry({ tls: true, login }),
    lab.registry({ tls: true, login, tokens: true }),
    lab.registry(),
  ]);
  for (const registry of [basic, bearer, plain]) digests.set(registry, await registry.push('team/app', '1.0.0', files));
});
afterAll(() => lab.stop());
afterEach(() => void vi.unstubAllEnvs());

describe('what flux push artifact made', () => {
  test('comes back whole, with a Basic login, a token or neither', async () => {
    for (const [registry, digest] of digests) {
      const expected = new Map(Object.entries(files).map(([path, text]) => [path, Buffer.from(text)]));
      expect(await pull(registry)).toEqual({ digest, files: expected, folders: expect.any(Array) });
    }
  });

  test('is asked for with the scope that the challenge names', async () => {
    const scope = 'repository:mapped/app:pull';
    const challenge = `Bearer realm="${bearer.url('').replace('oci:', 'https:')}token",service="lab",scope="${scope}"`;
    during(bearer, ({ path, headers }) => {
      const claims = Buffer.from(headers.authorization?.split('.')[1] ?? '', 'base64url');
      const isRefused = path.includes('/manifests/') && !claims.includes('mapped/app');
      return isRefused ? { status: 401, headers: { 'www-authenticate': challenge } } : undefined;
    });
    expect((await pull(bearer))?.digest).toBe(digests.get(bearer));
  });

  test('is chosen by digest before range before tag, and by default is latest', async () => {
    const [first, newer] = [digests.get(plain), await plain.push('team/app', 'v1.2.0', { a: '2' })];
    const chosen = async (ref: ArtifactSource['ref']) => (await pull(plain, { ref }))?.digest;
    expect(await chosen({ semver: '1.x', tag: '1.0.0' })).toBe(newer);
    expect(await chosen({ semver: '1.x', semverFilter: '^1' })).toBe(first);
    expect(await chosen({ semver: '1.x', digest: first })).toBe(first);
    expect(await chosen({})).toBeUndefined();
    expect(plain.requests.at(-1)?.path).toBe('/v2/team/app/manifests/latest');
  });

  test('is undefined where nothing matches', async () => {
    for (const ref of [{ tag: 'none' }, { semver: '>=9' }, { digest: `sha256:${'0'.repeat(64)}` }]) {
      expect(await pull(bearer, { ref })).toBeUndefined();
    }
    expect(await pull(bearer, { url: bearer.url('other'), ref: { semver: '*' } })).toBeUndefined();
  });
});

describe('logins and trust', () => {
  test('a wrong or missing login is refused, and not shown', async () => {
    for (const registry of [basic, bearer]) {
      const dockerConfig = JSON.stringify({ auths: { [registry.host]: { username: 'robot', password: 'hunter2' } } });
      const error = await pull(registry, { dockerConfig }).catch((thrown) => thrown);
      expect(error).toMatchObject(failure('registry-login', 'was refused'));
      expect(error.message).not.toContain('hunter2');
      await expect(pull(registry, { dockerConfig: undefined })).rejects.toMatchObject(
        failure('registry-login', 'needs a login'),
      );
    }
  });

  test('an expired token is replaced', async () => {
    let expiries = 1;
    const headers = { 'www-authenticate': `Bearer realm="https://${bearer.host}/token",service="lab"` };
    during(bearer, ({ path }) => (path.includes('/blobs/') && expiries-- > 0 ? { status: 401, headers } : undefined));
    expect((await pull(bearer))?.files.size).toBe(3);
  });

  test('an identity token is exchanged in a form', async () => {
    const forms: string[] = [];
    const service = await startFront(async (_, body) => json(200, { access_token: `t${forms.push(String(body))}` }));
    onTestFinished(service.close);
    const headers = { 'www-authenticate': `Bearer realm="${service.url}"` };
    during(plain, (request) => (request.headers.authorization === 'Bearer t1' ? undefined : { status: 401, headers }));
    const dockerConfig = JSON.stringify({ auths: { [plain.host]: { identitytoken: 'a&b' } } });
    expect((await pull(plain, { dockerConfig, certificateAuthority: service.ca }))?.files.size).toBe(3);
    expect(new URLSearchParams(forms[0]).get('refresh_token')).toBe('a&b');
  });

  test('an unknown certificate passes only for an insecure source without a CA', async () => {
    const untrusted = failure('registry', 'the CA that signed');
    await expect(pull(basic, { certificateAuthority: undefined })).rejects.toMatchObject(untrusted);
    await expect(pull(basic, { certificateAuthority: bearer.ca, insecure: true })).rejects.toMatchObject(untrusted);
    expect(await pull(basic, { certificateAuthority: undefined, insecure: true })).toBeDefined();
  });

  test('blob storage gets no login, even if it asks for one', async () => {
    let isOpen = true;
    let blob: string | Uint8Array | undefined;
    const storage = await startFront(async () =>
      isOpen ? { status: 200, body: blob } : json(401, {}, { 'www-authenticate': `Bearer realm="${storage.url}"` }),
    );
    onTestFinished(storage.close);
    during(basic, ({ path }) => {
      if (!path.includes('/blobs/')) return undefined;
      return {
        after({ body }) {
          blob = body;
          return { status: 307, headers: { location: `${storage.url}/blob?signature=secret` } };
        },
      };
    });
    const certificateAuthority = basic.ca + storage.ca;
    expect((await pull(basic, { certificateAuthority }))?.files.size).toBe(3);
    isOpen = false;
    await expect(pull(basic, { certificateAuthority })).rejects.toThrow(`${storage.url} answered HTTP 401.`);
    expect(storage.requests.map(({ headers }) => headers.authorization)).toEqual([undefined, undefined]);
  });

  test('a registry with TLS cannot send the login to a token service without', async () => {
    during(basic, () => ({ status: 401, headers: { 'www-authenticate': `Bearer realm="http://${plain.host}/t"` } }));
    await expect(pull(basic)).rejects.toThrow('not encrypted');
    expect(plain.requests.map(({ path }) => path)).not.toContain('/t');
  });

  test('a registry elsewhere is reached through the proxy, and never over HTTP unasked', async () => {
    const proxy = await startProxy();
    onTestFinished(proxy.stop);
    for (const name of ['HTTPS_PROXY', 'HTTP_PROXY']) vi.stubEnv(name, proxy.url);
    for (const name of ['NO_PROXY', 'no_proxy']) vi.stubEnv(name, '');
    await expect(pull(plain, { url: 'oci://registry.invalid/app' })).rejects.toMatchObject({ code: 'registry' });
    expect(proxy.requests.map(({ target }) => target)).toEqual(['registry.invalid:443']);
  });
});

describe('registries that page, fail or lie', () => {
  test('every page of tags counts', async () => {
    const pages = [['0.1.0'], ['1.0.0'], ['0.2.0']];
    during(basic, ({ path }) => {
      if (!path.endsWith('/tags/list')) return undefined;
      const tags = pages.shift();
      return json(200, { tags }, pages.length ? { link: `<${path}?last=${tags}>; rel="next"` } : {});
    });
    expect((await pull(basic, { ref: { semver: '*' } }))?.digest).toBe(digests.get(basic));
    expect(pages).toEqual([]);
  });

  test('a passing fault is retried', async () => {
    const faults = [{ status: 503 }, 'reset' as const];
    during(plain, ({ path }) => (path.includes('/blobs/') ? faults.pop() : undefined));
    expect((await pull(plain))?.files.size).toBe(3);
  });

  test.each([
    { at: '/v2/', reply: { status: 404 }, words: 'is an OCI registry' },
    { at: '/blobs/', reply: { status: 404 }, words: 'lacks its part' },
    { at: '/blobs/', reply: { status: 200, body: pack([]) }, words: 'has another digest' },
    { at: '/blobs/', reply: { status: 302, headers: { location: '?again' } }, words: 'more than 10 times' },
    { at: '/manifests/', reply: { status: 200, body: '<html>' }, words: 'no JSON object' },
    { at: '/manifests/', reply: { status: 200, body: Buffer.alloc(5 << 20) }, words: 'sent more than' },
  ])('a failure is no absence: $words', async ({ at, reply, words }) => {
    during(plain, ({ path }) => (path.includes(at) ? reply : undefined));
    await expect(pull(plain)).rejects.toMatchObject(failure('registry', words));
  });

  test('a manifest must have the digest that was asked for', async () => {
    during(plain, ({ path }) => (path.includes('/manifests/') ? json(200, { layers: [] }) : undefined));
    await expect(pull(plain, { ref: { digest: digests.get(plain) } })).rejects.toThrow('has another digest');
  });

  test("an index gives its own digest, and linux/amd64's layer of the chosen type", async () => {
    const [first, second] = [pack([{ path: 'first' }]), pack([{ path: 'second' }])];
    const layers = [refer(first), refer(second, { mediaType: 'b' }), refer(first, { mediaType: 'c', size: 1e9 })];
    const platform = (architecture: string) => ({ platform: { os: 'linux', architecture } });
    const index = { manifests: [refer({}, platform('arm64')), refer({ layers }, platform('amd64'))] };
    const made = serve(first, second, { layers }, index);
    expect(await pull(plain, made)).toEqual({ ...refer(index), files: new Map([['first', Buffer.of()]]), folders: [] });
    expect((await pull(plain, { ...made, layerMediaType: 'b' }))?.files.has('second')).toBe(true);
    await expect(pull(plain, { ...made, layerMediaType: 'c' })).rejects.toThrow('larger than 64 MiB');
    await expect(pull(plain, { ...made, layerMediaType: 'd' })).rejects.toThrow('no layer of the type d');
  });
});

test('bad input is refused before any request', async () => {
  const before = plain.requests.length;
  const inputs = [
    { url: `${plain.url('app')}:tag` },
    { url: `oci://user:hunter2@${plain.host}/app` },
    { url: plain.url('a/../b') },
    { ref: { tag: '../x' } },
    { ref: { digest: 'sha256:12' } },
    { dockerConfig: '{"hunter2' },
  ];
  for (const input of inputs) {
    await expect(pull(plain, input)).rejects.toMatchObject({
      code: 'invalid-input',
      message: expect.not.stringContaining('hunter2'),
    });
  }
  expect(plain.requests).toHaveLength(before);
});
