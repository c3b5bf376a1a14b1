import { mkdtemp, writeFile } from 'node:fs/promises';
import { delimiter, join } from 'node:path';
import { outputOf } from './processes.js';

export interface SshClient {
  /** `path` with this client's ssh in front. */
  onPath(path?: string): string;
  /** Stands for ~/.ssh/known_hosts. */
  readonly knownHosts: string;
  /** Replaces what stands for ~/.ssh/config. */
  configure(text?: string): Promise<void>;
}

/** The real ssh, kept away from the machine's own ~/.ssh, which it finds whatever HOME says. */
export async function createSshClient(dir: string): Promise<SshClient> {
  const home = await mkdtemp(join(dir, 'ssh-client-'));
  const [config, knownHosts] = [join(home, 'config'), join(home, 'known_hosts')];
  const real = (await outputOf('/bin/sh', ['-c', 'command -v ssh'])).trim();
  // A later -F wins, as it does over the default file.
  await writeFile(join(home, 'ssh'), `#!/bin/sh\nexec '${real}' -F '${config}' "$@"\n`, { mode: 0o755 });
  const defaults = `Host *\nIdentityFile "${home}/no-key"\nUserKnownHostsFile "${knownHosts}"\nGlobalKnownHostsFile none\n`;
  const configure = (text = ''): Promise<void> => writeFile(config, `${text}\n${defaults}`);
  await configure();
  return { onPath: (path = process.env.PATH) => `${home}${delimiter}${path}`, knownHosts, configure };
}
