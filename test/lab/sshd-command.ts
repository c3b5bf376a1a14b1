import { existsSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { program } from './programs.js';

/**
 * The command that starts sshd. Run by root, sshd needs the system user `sshd` and a chroot folder, which only a system
 * package creates. So root runs it in a user namespace, under its own name but with the UID of an ordinary user. Unlike
 * `nobody`, that user has a shell and owns root's files.
 */
export async function sshdCommand(sshd: string, home: string): Promise<[string, ...string[]]> {
  const { username, uid } = userInfo();
  if (uid !== 0 || process.platform !== 'linux') return [sshd];
  const id = '1000';
  const [passwd, shadow] = [join(home, 'passwd'), join(home, 'shadow')];
  await writeFile(passwd, `${username}:x:${id}:${id}::${home}:/bin/sh\n`);
  await writeFile(shadow, `${username}:*:::::::\n`);
  return [
    await program('bwrap'),
    ...['--unshare-user', '--uid', id, '--gid', id],
    ...['--dev-bind', '/', '/', '--ro-bind', passwd, '/etc/passwd'],
    // sshd refuses an account whose password is locked, as root's often is.
    ...(existsSync('/etc/shadow') ? ['--ro-bind', shadow, '/etc/shadow'] : []),
    sshd,
  ];
}
