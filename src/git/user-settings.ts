import { join } from 'node:path';
import { FluxstrapError } from '../support/errors.js';
import { runProgram } from '../support/program.js';
import type { GitConfig } from './transport.js';

const networkVariables = /^GIT_(EXEC_PATH$|SSL_|PROXY_SSL_|HTTP_PROXY_AUTHMETHOD$|HTTP_LOW_SPEED_)/i;
const networkKeys = /^http\.(proxy|ssl|schannel|lowspeed|pinnedpubkey$|curloptresolve$|version$)/;

/** The user's environment without the Git variables that could change what we do. */
export function inheritedEnvironment(kept: RegExp = networkVariables): NodeJS.ProcessEnv {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^GIT_/i.test(name) || kept.test(name)));
}

/** The proxy and TLS settings that the user's Git configuration has for `url`. We take nothing else from it. */
export async function userNetworkConfig(url: string, folder: string, signal: AbortSignal): Promise<GitConfig> {
  const env = { ...inheritedEnvironment(/^GIT_(CONFIG_|EXEC_PATH$)/i), GIT_DIR: join(folder, 'no-repository') };
  const args = ['config', '--null', '--get-urlmatch', 'http', url];
  const { status, stdout, stderr } = await runProgram('git', args, { signal, cwd: folder, env });
  const nothingSet = status === 1;
  if (status !== 0 && !nothingSet) {
    throw new FluxstrapError('git', {
      summary: 'Git could not read its configuration',
      detail: stderr.trim(),
      remedy: 'Correct it; "git config --list" shows the same fault.',
    });
  }
  const config: Record<string, string> = {};
  for (const record of stdout.toString().split('\0')) {
    const [key = '', ...lines] = record.split('\n');
    if (networkKeys.test(key)) config[key] = lines.length ? lines.join('\n') : 'true';
  }
  return config;
}
