import { explain, FluxstrapError } from '../support/errors.js';
import { refuseDestroyMidway } from './change-over.js';
import { warn } from './diagnostics.js';
import type { ResourceContext } from './kind.js';
import type { Call, Stored } from './plugin/types.js';
import { controlsOf, priorOfDestroy } from './state.js';

/** Terraform's plan shows only the destroyed resource, so a warning lists the workloads. The destroy is bound to that list. */
export async function planDestroy(
  { kind, connection, engine }: ResourceContext,
  stored: Stored,
  call: Call,
): Promise<readonly string[] | undefined> {
  refuseDestroyMidway(stored);
  if (stored.state.on_destroy !== 'remove-workloads') return undefined;
  const subject = kind.subject(stored.state, connection);
  const summary = `Destroying ${subject} leaves its workloads running, since they cannot be listed`;
  if (!connection.isKnown) return void warn(call, { summary, detail: 'The provider block is not known yet.' });
  try {
    const controls = controlsOf(stored.state, 'read', call);
    const spec = kind.specOfState(connection, stored);
    const { deletions } = await (await engine()).planDestroy(spec, controls, priorOfDestroy(stored));
    const list = deletions.map((name) => `  ${name}`).join('\n');
    if (list)
      call.diagnose({ severity: 'warning', summary: `Destroying ${subject} also deletes its workloads`, detail: list });
    return deletions;
  } catch (error) {
    if (!(error instanceof FluxstrapError) || error.code === 'interrupted') throw error;
    return void warn(call, { summary, detail: explain(error) });
  }
}

/** `listed` is what `planDestroy` returned. Without a list, as in a replacement, no workload is removed. */
export async function destroyResource(
  { kind, connection, engine }: ResourceContext,
  stored: Stored,
  call: Call,
  listed: unknown,
): Promise<void> {
  refuseDestroyMidway(stored);
  const confirmed = Array.isArray(listed) ? listed.map(String) : undefined;
  if (!confirmed && stored.state.on_destroy === 'remove-workloads') {
    const summary = `The workloads of ${kind.subject(stored.state, connection)} keep running, since the plan listed none`;
    warn(call, { summary, remedy: 'Only a plan that destroys the resource, and does not replace it, removes them.' });
  }
  const spec = kind.specOfState(
    connection,
    confirmed ? stored : { ...stored, state: { ...stored.state, on_destroy: null } },
  );
  await (await engine()).destroy(spec, controlsOf(stored.state, 'delete', call), {
    ...priorOfDestroy(stored),
    confirmed,
  });
}
