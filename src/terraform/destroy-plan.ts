import type { Engine } from '../bootstrap/engine.js';
import { textAt } from '../support/data.js';
import { explain, FluxstrapError } from '../support/errors.js';
import { firstLines } from '../support/wording.js';
import type { Connection } from './connection.js';
import { diagnostic } from './diagnostics.js';
import type { Call, Stored } from './plugin/types.js';
import { controlsOf, priorOfDestroy, specOfState } from './state.js';

const maxListed = 200;

/** Terraform shows only the resource that goes, so the workloads that go with it are a warning. */
export async function warnOfTeardown(
  connection: Connection,
  stored: Stored,
  engine: () => Promise<Engine>,
  call: Call,
): Promise<void> {
  if (stored.state.on_destroy !== 'remove-workloads') return;
  const summary = `Destroying the Flux of ./${textAt(stored.state, 'path') ?? ''} also deletes its workloads`;
  const warn = (detail: string): void => call.diagnose(diagnostic('warning', { summary, detail }));
  if (!connection.isKnown) return warn('They cannot be listed until the provider block is known.');
  try {
    const controls = controlsOf(stored.state, 'read', call);
    const { deletions } = await (await engine()).planDestroy(
      specOfState(connection, stored),
      controls,
      priorOfDestroy(stored),
    );
    // Terraform wraps lines that are not indented.
    if (deletions.length > 0) warn(firstLines(deletions, maxListed).replace(/^/gm, '  '));
  } catch (error) {
    if (!(error instanceof FluxstrapError) || error.code === 'interrupted') throw error;
    warn(`They cannot be listed. ${explain(error)}`);
  }
}
