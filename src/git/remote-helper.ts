import type { Command } from './git-client.js';

/** The commit to push, if there is one, and the tip that it was built on. An empty repository has no tip. */
interface RefUpdate {
  readonly base: string | undefined;
  readonly head: string | undefined;
}

const localRejections = /^(non-fast forward|fetch first|needs force|stale info)$/;

/**
 * Pushes over HTTP(S) through the remote helper that `git push` itself would start; see gitremote-helpers(7).
 * `git push` needs its commit at the start. The helper connects and reads the server's refs while `update` is pending.
 * That leaves two requests between the fetch's reading of the tip and the push's arrival, instead of three and a TLS
 * handshake. If the helper saw another tip than the fetch, nothing is sent.
 */
export async function pushThroughHelper(
  run: (command: Omit<Command, 'gitDir'>) => Promise<string>,
  ref: string,
  update: Promise<RefUpdate>,
): Promise<void> {
  let hasMoved = false;
  const nextInput = async (refs: string): Promise<string> => {
    const { base, head } = await update;
    const advertised = refs.split('\n').find((line) => line.endsWith(` ${ref}`));
    hasMoved = advertised?.split(' ')[0] !== base;
    // Git would refuse this push too, but only after one more request.
    return hasMoved || !head ? '\n' : `push ${head}:${ref}\n\n\n`;
  };
  const failureIn = (stdout: string): string | undefined =>
    hasMoved ? '[rejected] (fetch first)' : pushFailure(stdout, ref);
  await run({ args: ['remote-https', 'origin'], access: 'write', input: 'list for-push\n', nextInput, failureIn });
}

/** The helper's report on `ref` in the words of `git push`, or undefined if the server accepted the push. */
export function pushFailure(stdout: string, ref: string): string | undefined {
  const reports = stdout.split('\n').map((line) => line.split(' '));
  const [verdict, , ...words] = reports.find(([first = '', name]) => name === ref && /^(ok|error)$/.test(first)) ?? [];
  if (verdict === 'ok') return undefined;
  const reason = words.join(' ');
  if (!verdict || reason === 'expecting report') return '[remote failure] (remote failed to report status)';
  return `[${localRejections.test(reason) ? 'rejected' : 'remote rejected'}] (${reason})`;
}
