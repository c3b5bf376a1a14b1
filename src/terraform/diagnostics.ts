import { directInstallFields } from '../spec/direct.js';
import { fieldAt, renameOptions } from '../spec/field.js';
import { installFields } from '../spec/install.js';
import { reasonsOf } from '../spec/problems.js';
import type { Explanation } from '../support/errors.js';
import type { ProgressEvent } from '../support/operation.js';
import { firstLines } from '../support/wording.js';
import { attributeName } from './attributes.js';
import type { Call, Diagnostic } from './plugin/types.js';

const maxListed = 200;

export function diagnosticsOf(error: unknown): Diagnostic[] {
  return reasonsOf(error).map((reason) => diagnostic('error', reason));
}

export function diagnostic(
  severity: Diagnostic['severity'],
  { summary, detail, remedy, field }: Explanation,
): Diagnostic {
  return {
    severity,
    summary: renameOptions(summary, attributeName),
    detail: renameOptions([detail, remedy].filter(Boolean).join('\n\n'), attributeName),
    // A resource's diagnostic cannot point into the provider block.
    path:
      field !== undefined && (fieldAt(installFields, field) ?? fieldAt(directInstallFields, field))
        ? attributeName(field)?.split('.')
        : undefined,
  };
}

export function warn(call: Call, explanation: Explanation): void {
  call.diagnose(diagnostic('warning', explanation));
}

/** Shows a list in a plan. Unlike an attribute, a warning leaves nothing in the state for a later plan to clear. */
export function listWarning(summary: string, lines: readonly string[], advice?: string): Diagnostic {
  // Terraform wraps lines that are not indented.
  const list = firstLines(lines, maxListed).replace(/^/gm, '  ');
  return { severity: 'warning', summary, detail: advice ? `${list}\n\n${advice}` : list };
}

/** Progress goes to the log. Each warning is shown once, though a retry may repeat it. */
export function progressTo(call: Call, subject: string): (event: ProgressEvent) => void {
  const shown = new Set<string>();
  return (event) => {
    if (event.type !== 'warning')
      return call.log(event.type === 'debug' ? 'debug' : 'info', `${subject}: ${event.message}`);
    if (!shown.has(event.summary)) warn(call, event);
    shown.add(event.summary);
  };
}
