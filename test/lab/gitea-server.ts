import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { chmod, chown, copyFile, link, mkdtemp, realpath, rm, writeFile } from 'node:fs/promises';
import { type IncomingMessage, request } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { Reply } from './faults.js';
import { hostAccounts, hostPageSize } from './host.js';
import { type Front, startFront } from './host-front.js';
import { reservePort } from './ports.js';
import { type Daemon, outputOf, type RunOptions, startDaemon } from './processes.js';
import { program } from './programs.js';

export interface GiteaServer {
  readonly front: Front;
  /** Holds `<owner>/<name>.git`. */
  readonly repositories: string;
  /** Calls the API as the first user, past the front. Undefined for a 404. */
  // biome-ignore lint/suspicious/noExplicitAny: the replies are Gitea's own.
  call(method: string, path: string, body?: object): Promise<any>;
  stop(): Promise<void>;
}

/** The Gitea process, with one user, who is its administrator. */
export async function startGiteaServer(): Promise<GiteaServer> {
  // Not in the lab's folder, which only its owner may enter.
  const dir = await mkdtemp(join(tmpdir(), 'fluxstrap-lab-gitea-'));
  const [http, ssh] = await Promise.all([reservePort(), reservePort()]);
  const front = await startFront(({ method, url, headers }, body) =>
    forward(http.number, { method, url, headers }, body),
  );
  const password = randomBytes(12).toString('hex');
  let daemon: Daemon | undefined;

  const call: GiteaServer['call'] = async (method, path, body) => {
    const authorization = `Basic ${btoa(`${hostAccounts.user}:${password}`)}`;
    const headers = { authorization, 'content-type': 'application/json' };
    const reply = await forward(http.number, { method, url: `/api/v1${path}`, headers }, JSON.stringify(body) ?? '');
    if (reply.status === 404 && method === 'GET') return undefined;
    if (reply.status >= 300) throw new Error(`Gitea answered ${reply.status} to ${method} ${path}: ${reply.body}`);
    return JSON.parse(String(reply.body) || 'null');
  };
  const stop = async (): Promise<void> => {
    await front.close();
    await daemon?.stop();
    for (const port of [http, ssh]) port.release();
    await rm(dir, { recursive: true, force: true, maxRetries: 5 });
  };

  try {
    const { executable, user } = await runner(dir);
    const options = { cwd: dir, user, env: { PATH: process.env.PATH, HOME: dir, USER: 'git', GITEA_WORK_DIR: dir } };
    // Gitea's own host key is RSA of 4096 bits, which takes it seconds.
    const hostKey = generateKeyPairSync('ed25519').privateKey.export({ type: 'pkcs8', format: 'pem' });
    const files = { 'app.ini': settings(dir, front.url, http.number, ssh.number), 'host-key': hostKey };
    for (const [name, text] of Object.entries(files)) {
      await writeFile(join(dir, name), text);
      if (user) await chown(join(dir, name), user.uid, user.gid);
    }
    const config = ['--config', join(dir, 'app.ini')];
    daemon = startDaemon(executable, ['web', ...config], { ...options, log: join(dir, 'gitea.log') });
    await daemon.until(
      async () => (await forward(http.number, { url: '/api/healthz', headers: {} }, '')).status === 200,
    );
    const account = ['--username', hostAccounts.user, '--email', 'operator@example.com', '--password', password];
    await outputOf(executable, ['admin', 'user', 'create', ...config, ...account, '--admin'], options);
  } catch (error) {
    await stop();
    throw error;
  }
  return { front, repositories: join(dir, 'repositories'), call, stop };
}

/** Gitea refuses to run as root. So root runs it as `nobody`, from a place that this user can reach. */
async function runner(dir: string): Promise<{ executable: string; user?: RunOptions['user'] }> {
  const installed = await realpath(await program('gitea'));
  if (process.getuid?.() !== 0) return { executable: installed };
  const idOf = async (flag: string): Promise<number> => Number(await outputOf('id', [flag, 'nobody']));
  const user = { uid: await idOf('-u'), gid: await idOf('-g') };
  const executable = join(dir, 'gitea');
  await link(installed, executable).catch(() => copyFile(installed, executable).then(() => chmod(executable, 0o755)));
  await chown(dir, user.uid, user.gid);
  return { executable, user };
}

function forward(
  port: number,
  { method, url, headers }: Pick<IncomingMessage, 'method' | 'url' | 'headers'>,
  body: Buffer | string,
): Promise<Reply> {
  return new Promise((resolve, reject) => {
    request({ host: '127.0.0.1', port, method, path: url, headers, agent: false }, (reply) => {
      const { connection: _connection, ...kept } = reply.headers as Record<string, string>;
      buffer(reply).then((bytes) => resolve({ status: reply.statusCode ?? 502, headers: kept, body: bytes }), reject);
    })
      .on('error', reject)
      .end(body);
  });
}

function settings(dir: string, url: string, httpPort: number, sshPort: number): string {
  return `RUN_MODE = prod
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = ${httpPort}
ROOT_URL = ${url}/
LOCAL_ROOT_URL = http://127.0.0.1:${httpPort}/
OFFLINE_MODE = true
START_SSH_SERVER = true
BUILTIN_SSH_SERVER_USER = git
SSH_DOMAIN = 127.0.0.1
SSH_LISTEN_HOST = 127.0.0.1
SSH_PORT = ${sshPort}
SSH_SERVER_HOST_KEYS = ${join(dir, 'host-key')}
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000
[repository]
ROOT = ${join(dir, 'repositories')}
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2_v1
[api]
MAX_RESPONSE_ITEMS = ${hostPageSize}
[oauth2]
ENABLED = false
[indexer]
ISSUE_INDEXER_TYPE = db
[queue]
TYPE = channel
[picture]
DISABLE_GRAVATAR = true
[cron.update_checker]
ENABLED = false
[actions]
ENABLED = false
[packages]
ENABLED = false
[log]
LEVEL = Warn
`;
}
