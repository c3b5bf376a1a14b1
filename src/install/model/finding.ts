import type { Explanation } from '../../support/errors.js';
import { FluxstrapError, Refusals } from '../../support/errors.js';
import type { Operation, ProgressEvent } from '../../support/operation.js';

/** A guard's result: an error stops the run before its first write, and an event is only reported. */
export type Finding = FluxstrapError | ProgressEvent;

export function refusal(explanation: Explanation): FluxstrapError {
  return new FluxstrapError('refused', explanation);
}

export function warning(explanation: Explanation): Finding {
  return { type: 'warning', ...explanation };
}

/** A refusal that `force` turns into a warning, so that the run names each check that it overrides. */
export function unlessForced({ force }: { readonly force?: boolean | undefined }, explanation: Explanation): Finding {
  const { summary, detail, field } = explanation;
  return force ? warning({ summary: `${summary} (overridden by \`force\`)`, detail, field }) : refusal(explanation);
}

/** Reports the warnings and other events, and throws all the refusals as one error. */
export function enforce(
  findings: Iterable<Finding>,
  report: Operation['report'] = () => {},
  deletions?: readonly string[],
): void {
  const refusals: FluxstrapError[] = [];
  for (const finding of findings) {
    if (finding instanceof FluxstrapError) refusals.push(finding);
    else report(finding);
  }
  const [first, ...others] = refusals;
  if (first) throw new Refusals(first, others, deletions);
}

export function asWarning(finding: Finding): Finding {
  if (!(finding instanceof FluxstrapError)) return finding;
  const { summary, detail, remedy, field } = finding;
  return warning({ summary, detail, remedy, field });
}
