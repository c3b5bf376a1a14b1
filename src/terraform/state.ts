import type { PriorRun } from '../install/engine.js';
import type { Fields, RawOptions } from '../spec/field.js';
import { readFields } from '../spec/read-fields.js';
import { isRecord, textAt } from '../support/data.js';
import { parseDuration } from '../support/duration.js';
import type { RunControls } from '../support/operation.js';
import { optionsOf } from './attributes.js';
import { isChangingOver } from './change-over.js';
import { progressTo } from './diagnostics.js';
import { formerOverrideOf } from './overrides.js';
import type { Call, Stored } from './plugin/types.js';
import type { ObjectValue } from './plugin/value.js';
import { filesOf } from './repository-files.js';
import { timeoutFields } from './resource-schema.js';

/** Reading a resource's values, from its configuration or its state. */

/** Another provider may have stored a value that we refuse, which must not block the plan that replaces it. */
export function storedOptions(fields: Fields, { state, memory }: Stored): RawOptions {
  const options: RawOptions = {
    ...optionsOf(fields, state),
    secrets: Object.fromEntries((memory.secrets?.split(' ') ?? []).map((name) => [name, {}])),
  };
  for (const { field = '' } of readFields(fields, options).problems) {
    if (field !== 'path' && field !== 'namespace') delete options[field];
  }
  return options;
}

/** Stores the names of the write-only Secrets, so that a refresh can report a missing Secret. */
export function rememberSecrets({
  secrets_wo,
  registry_credentials_wo,
  image_pull_secret,
}: ObjectValue): Stored['memory'] {
  const names = [
    ...(isRecord(secrets_wo) ? Object.keys(secrets_wo) : []),
    ...(registry_credentials_wo ? [String(image_pull_secret)] : []),
  ];
  return names.length > 0 ? { secrets: names.join(' ') } : {};
}

export function priorRunOf(config: ObjectValue, planned: Stored, prior: Stored | undefined): PriorRun {
  // An apply generates the owner ID if there is none. A plan only needs to know that the ID will be new.
  return {
    owner: planned.memory.owner ?? 'new',
    files: filesOf(prior),
    formerOverride: formerOverrideOf(prior),
    changesOver: isChangingOver(planned),
    baseline: config.version === null ? textAt(planned.state, 'version') : undefined,
    latest: planned.memory.latest,
    running: planned.memory.running,
  };
}

export function priorOfDestroy(stored: Stored): PriorRun {
  return { files: filesOf(stored), server: stored.memory.server, owner: stored.memory.owner, respectsOwner: true };
}

export function controlsOf(values: ObjectValue, phase: keyof typeof timeoutFields, call: Call): RunControls {
  const timeout = parseDuration(textAt(values, 'timeouts', phase) || timeoutFields[phase].default) ?? 0;
  return {
    timeout,
    signal: call.signal,
    onProgress: progressTo(call, textAt(values, 'path') || textAt(values, 'sync', 'path') || '.'),
  };
}
