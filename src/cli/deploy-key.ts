import { once } from 'node:events';
import { FluxstrapError } from '../support/errors.js';
import type { GeneratedKey, RunControls } from '../support/operation.js';
import type { Invocation } from './command.js';

/** How long a pipe, as in `yes | fluxstrap`, may take to deliver its answer, in milliseconds. */
const pipeTimeoutMs = 250;

/** Undefined when nobody could confirm a key, so that a run that needs one stops before it writes. */
export async function deployKeyPrompt({ flags, terminal, signal }: Invocation): Promise<RunControls['onDeployKey']> {
  const needsNoKey =
    flags['token-auth'] || flags['with-bearer-token'] || flags['private-key-file'] || flags['deploy-key'];
  if (needsNoKey || !(flags.silent || (await hasInput()))) return undefined;
  return async ({ publicKey, url }: GeneratedKey): Promise<void> => {
    const message = `The cluster has a key of its own. Add it to ${url} as a deploy key:`;
    // With --json, standard output is reserved for the JSON document, whose warnings include the key even on failure.
    terminal.show(flags.json ? { type: 'warning', summary: message, detail: publicKey } : { type: 'done', message });
    if (!flags.json) terminal.print(publicKey);
    if (flags.silent || (await terminal.confirm('Have you added it?', signal))) return;
    throw new FluxstrapError('interrupted', {
      summary: 'The deploy key was not confirmed',
      remedy: "Add it and run again. It is kept in the cluster's Secret.",
    });
  };
}

async function hasInput(): Promise<boolean> {
  const { stdin } = process;
  if (stdin.isTTY) return true;
  if (stdin.readableEnded) return false;
  await once(stdin, 'readable', { signal: AbortSignal.timeout(pipeTimeoutMs) }).catch(() => {});
  // An open pipe must not keep the process alive. When stdin is a file, it has no `unref` and needs none.
  stdin.unref?.();
  return stdin.readableLength > 0;
}
