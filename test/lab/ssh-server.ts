import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { appendFile, mkdtemp, readFile, writeFile } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { delimiter, join } from 'node:path';
import { reservePort } from './ports.js';
import { type Daemon, outputOf, startDaemon } from './processes.js';
import { createRepository, type Repository, type RepositoryOptions } from './repository.js';
import { createSshKey, type SshKey } from './ssh-keys.js';
import { sshdCommand } from './sshd-command.js';

export interface SshServerOptions {
  /** ed25519, ecdsa and rsa unless given. */
  readonly hostKeyTypes?: readonly string[];
  /** More lines for sshd_config. */
  readonly settings?: string;
}

export interface SshServer {
  readonly port: number;
  /** The only one that may log in: whoever runs the lab. */
  readonly user: string;
  /** As known_hosts names the server. */
  readonly name: string;
  hostKeys(): readonly SshKey[];
  /** Its host keys, a line each. */
  knownHosts(): string;
  createRepository(name: string, options?: RepositoryOptions): Promise<Repository>;
  /** Lets a key run Git, and nothing else. */
  authorize(publicLine: string, limits?: { readonly readOnly?: boolean; readonly only?: Repository }): Promise<void>;
  revoke(publicLine: string): Promise<void>;
  /** Restarts with new host keys. */
  changeHostKeys(): Promise<void>;
  /** It names every connection, and every key that is offered. */
  log(): Promise<string>;
  stop(): Promise<void>;
}

/** What a Git host does after the login: $1 is the key's access, and $2 its one repository, if so. */
const gate = `
service=\${SSH_ORIGINAL_COMMAND%% *}
name=\${SSH_ORIGINAL_COMMAND##*/}
name=\${name%\\'}
name=\${name%.git}.git
refuse() { echo "ERROR: $1" >&2; exit 1; }
[ -d "$name" ] && [ "\${2:-$name}" = "$name" ] || refuse "Repository not found."
case "$service $1" in
  "git-upload-pack "* | "git-receive-pack write") exec git "\${service#git-}" "$name" ;;
  *) refuse "This deploy key may only read." ;;
esac
`;

/** A real sshd on loopback that serves Git repositories, with its files in a new folder under `parent`. */
export async function startSshServer(parent: string, options: SshServerOptions = {}): Promise<SshServer> {
  const { hostKeyTypes = ['ed25519', 'ecdsa', 'rsa'], settings = '' } = options;
  const dir = await mkdtemp(join(parent, 'sshd-'));
  const [sshd, ...prefix] = await sshdCommand(findSshd(), dir);
  const [config, log, authorizedKeys] = ['config', 'sshd.log', 'authorized_keys'].map((name) => join(dir, name)) as [
    string,
    string,
    string,
  ];
  const port = await reservePort();
  const { username: user } = userInfo();
  const name = `[127.0.0.1]:${port.number}`;
  await writeFile(join(dir, 'gate'), `PATH='${process.env.PATH}'\ncd '${dir}'${gate}`);

  let hostKeys: SshKey[] = [];
  let daemon: Daemon | undefined;
  const start = async (): Promise<void> => {
    hostKeys = await Promise.all(hostKeyTypes.map((type) => createSshKey(dir, type)));
    const lines = [
      settings,
      `ListenAddress 127.0.0.1:${port.number}`,
      ...hostKeys.map(({ path }) => `HostKey "${path}"`),
      `AuthorizedKeysFile "${authorizedKeys}"`,
      `SetEnv "HOME=${dir}" GIT_CONFIG_NOSYSTEM=1`,
      `PermitOpen 127.0.0.1:${port.number}`,
      'AuthenticationMethods publickey\nStrictModes no\nPidFile none\nLogLevel VERBOSE\nMaxStartups 100\nAcceptEnv GIT_PROTOCOL',
    ];
    await writeFile(config, `${lines.join('\n')}\n`);
    await writeFile(log, '');
    // From 9.8 on, sshd locks out an address whose logins fail. Older ones refuse the option.
    const lenient = ['-o', 'PerSourcePenalties=no'];
    const known = await outputOf(sshd, [...prefix, '-t', '-f', config, ...lenient]).then(
      () => lenient,
      () => [],
    );
    daemon = startDaemon(sshd, [...prefix, '-D', '-e', '-f', config, ...known], { log, env: {} });
    await daemon.until(async () => (await readFile(log, 'utf8')).includes('Server listening'));
  };
  const stop = async (): Promise<void> => {
    await daemon?.stop();
    port.release();
  };
  await start().catch((error) => stop().then(() => Promise.reject(error)));

  return {
    port: port.number,
    user,
    name,
    hostKeys: () => hostKeys,
    knownHosts: () => hostKeys.map(({ publicLine }) => `${name} ${publicLine}\n`).join(''),
    createRepository(repository, repositoryOptions) {
      const url = `ssh://${user}@127.0.0.1:${port.number}/${repository}.git`;
      return createRepository({ dir: join(dir, `${repository}.git`), url, filters: true }, repositoryOptions);
    },
    authorize(publicLine, { readOnly, only } = {}) {
      const command = `sh '${dir}/gate' ${readOnly ? 'read' : 'write'} ${only?.url.split('/').at(-1) ?? ''}`;
      return appendFile(authorizedKeys, `restrict,port-forwarding,command="${command}" ${publicLine.trim()}\n`);
    },
    async revoke(publicLine) {
      // Without a pause between the two, so that no other change is lost.
      const lines = readFileSync(authorizedKeys, 'utf8').split('\n');
      writeFileSync(authorizedKeys, lines.filter((line) => !line.includes(publicLine.trim())).join('\n'));
    },
    async changeHostKeys() {
      await daemon?.stop();
      await start();
    },
    log: () => readFile(log, 'utf8'),
    stop,
  };
}

function findSshd(): string {
  const folders = [...(process.env.PATH ?? '').split(delimiter), '/usr/sbin', '/usr/local/sbin'];
  const found = folders.map((folder) => join(folder, 'sshd')).find((path) => path.startsWith('/') && existsSync(path));
  if (found) return found;
  throw new Error("The lab needs sshd. Install your system's openssh-server, or put conda-forge's openssh on PATH.");
}
