import { FluxstrapError } from '../support/errors.js';
import { counted } from '../support/wording.js';
import type { Flag, Invocation } from './command.js';

export const silentFlag: Flag = { type: 'bool', short: 's', doc: 'Do not ask for confirmation.' };

/** Makes a dry run silent, so that it never prompts for a missing password or token. */
export function withoutQuestions(invocation: Invocation): Invocation {
  const { flags } = invocation;
  return flags['dry-run'] ? { ...invocation, flags: { ...flags, silent: true } } : invocation;
}

/** Throws `refusal` unless the user answers yes. */
export async function confirm({ terminal, signal }: Invocation, question: string, refusal: string): Promise<void> {
  if (await terminal.confirm(question, signal)) return;
  const remedy = 'Answer y, or pass --silent where nobody can answer.';
  throw new FluxstrapError('refused', { summary: refusal, remedy });
}

export function confirmDestroy(invocation: Invocation, subject: string, workloads: number): Promise<void> {
  const others = workloads > 0 ? `, and delete ${counted(workloads, 'object')} of the workloads` : '';
  return confirm(invocation, `Destroy ${subject}${others}?`, 'Nothing was destroyed');
}
