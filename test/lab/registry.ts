import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { type IncomingMessage, request } from 'node:http';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { Reply } from './faults.js';
import { type Front, startFront } from './host-front.js';
import { reservePort } from './ports.js';
import { type Daemon, outputOf, startDaemon } from './processes.js';
import { dockerRegistry, program } from './programs.js';
import { encodeLogin, type Guard, passwordGuard, type RegistryLogin, tokenGuard } from './registry-login.js';

export interface RegistryOptions {
  readonly tls?: boolean;
  readonly login?: RegistryLogin;
  /** Ask for a Bearer token, which the login buys, in place of the login itself. */
  readonly tokens?: boolean;
}

export interface Registry extends Pick<Front, 'ca' | 'requests' | 'intercept'> {
  /** `127.0.0.1:<port>` */
  readonly host: string;
  /** The text of a `.dockerconfigjson` with the login. */
  readonly dockerConfig: string;
  /** With it, programs such as flux and cosign trust the registry and log in to it. */
  readonly env: NodeJS.ProcessEnv;
  /** `oci://<host>/<repository>` */
  url(repository: string): string;
  /** Pushes the files with the real `flux push artifact`, and returns the manifest's digest, `sha256:<hex>`. */
  push(repository: string, tag: string, files: Readonly<Record<string, string | Uint8Array>>): Promise<string>;
  /** Pushes a chart's archive with the real helm, to `<folder>/<its name>:<its version>`. */
  pushChart(folder: string, archive: string): Promise<void>;
  stop(): Promise<void>;
}

/** The real registry, which checks the login itself, behind a front that adds TLS and can inject faults. */
export async function startRegistry(
  labDir: string,
  { tls = false, login, tokens }: RegistryOptions = {},
): Promise<Registry> {
  const executable = await dockerRegistry();
  const dir = await mkdtemp(join(labDir, 'registry-'));
  const port = await reservePort();
  let guard: Guard | undefined;
  let daemon: Daemon | undefined;
  const front = await startFront(
    async (incoming, body) => {
      const { pathname, searchParams } = new URL(incoming.url ?? '/', front.url);
      if (pathname === '/token' && guard?.issue) return guard.issue(searchParams, incoming.headers.authorization);
      return forward(port.number, incoming, body);
    },
    { tls },
  );
  const stop = async (): Promise<void> => {
    await Promise.all([front.close(), daemon?.stop()]);
    port.release();
  };

  const { host } = new URL(front.url);
  const dockerConfig = JSON.stringify({ auths: login ? { [host]: { ...login, auth: encodeLogin(login) } } : {} });
  try {
    // By name, since newer clients refuse a token service at a loopback address.
    const realm = `${front.url.replace('127.0.0.1', 'localhost')}/token`;
    guard = await (tokens ? tokenGuard(dir, realm, login) : login && passwordGuard(dir, login));
    const config = {
      version: '0.1',
      storage: { filesystem: { rootdirectory: join(dir, 'storage') } },
      http: { addr: `127.0.0.1:${port.number}`, relativeurls: true },
      auth: guard?.auth,
    };
    await writeFile(join(dir, 'registry.yaml'), JSON.stringify(config));
    await writeFile(join(dir, 'config.json'), dockerConfig);
    await writeFile(join(dir, 'ca.crt'), front.ca);
    daemon = startDaemon(executable, ['serve', join(dir, 'registry.yaml')], {
      env: { OTEL_TRACES_EXPORTER: 'none' },
      log: join(dir, 'registry.log'),
    });
    await daemon.until(async () => (await forward(port.number, { url: '/', headers: {} })).status === 200);
  } catch (error) {
    await stop();
    throw error;
  }

  const env = { HOME: dir, DOCKER_CONFIG: dir, SSL_CERT_FILE: join(dir, 'ca.crt'), SSL_CERT_DIR: '/nonexistent' };
  const url = (repository: string): string => `oci://${host}/${repository}`;
  return {
    host,
    ca: front.ca,
    requests: front.requests,
    intercept: front.intercept,
    dockerConfig,
    env,
    url,
    async push(repository, tag, files) {
      const folder = await mkdtemp(join(dir, 'push-'));
      for (const [path, content] of Object.entries(files)) {
        await mkdir(dirname(join(folder, path)), { recursive: true });
        await writeFile(join(folder, path), content);
      }
      const flags = [`--path=${folder}`, '--source=lab', `--revision=${tag}`, '--output=json'];
      const args = ['push', 'artifact', `${url(repository)}:${tag}`, ...flags];
      return JSON.parse(await outputOf(await program('flux'), args, { env })).digest;
    },
    async pushChart(folder, archive) {
      const flags = [
        `--registry-config=${join(dir, 'config.json')}`,
        tls ? `--ca-file=${env.SSL_CERT_FILE}` : '--plain-http',
      ];
      await outputOf(await program('helm'), ['push', archive, url(folder), ...flags], { env });
    },
    stop,
  };
}

async function forward(
  port: number,
  { method, url: path, headers }: Pick<IncomingMessage, 'method' | 'url' | 'headers'>,
  body?: Buffer,
): Promise<Reply> {
  const reply = await new Promise<IncomingMessage>((resolve, reject) => {
    request({ host: '127.0.0.1', port, method, path, headers, agent: false }, resolve).on('error', reject).end(body);
  });
  const { connection: _, ...kept } = reply.headers;
  return { status: reply.statusCode ?? 502, headers: kept as Reply['headers'], body: await buffer(reply) };
}
