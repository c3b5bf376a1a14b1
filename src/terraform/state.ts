import type { Files } from '../bootstrap/files.js';
import { installFields } from '../spec/install.js';
import { readFields } from '../spec/read-fields.js';
import { resolveSpec, type Spec } from '../spec/spec.js';
import { isRecord, textAt, valueAt } from '../support/data.js';
import { parseDuration } from '../support/duration.js';
import type { RunControls } from '../support/operation.js';
import { optionsOf, withDefaults } from './attributes.js';
import type { Connection } from './connection.js';
import { progressTo } from './diagnostics.js';
import type { Call } from './plugin/types.js';
import type { ObjectValue } from './plugin/value.js';
import { timeoutFields } from './resource-schema.js';

/** Reading a resource's values, from its configuration or its state. */

export function specOfConfig(connection: Connection, config: ObjectValue): Spec {
  return resolveSpec({ ...connection.options(), ...optionsOf(installFields, withDefaults(installFields, config)) });
}

/** Another provider may have stored a value that we refuse, which must not block the plan that replaces it. */
export function specOfState(connection: Connection, state: ObjectValue): Spec {
  const options = optionsOf(installFields, state);
  for (const { field = '' } of readFields(installFields, options).problems) {
    if (field !== 'path' && field !== 'namespace') delete options[field];
  }
  return resolveSpec({ ...connection.options(), ...options });
}

export function filesOf(state: ObjectValue | undefined): Files {
  const files = valueAt(state, 'repository_files');
  return new Map(isRecord(files) ? Object.entries(files).map(([path, text]) => [path, String(text)]) : []);
}

export function controlsOf(values: ObjectValue, phase: keyof typeof timeoutFields, call: Call): RunControls {
  const timeout = parseDuration(textAt(values, 'timeouts', phase) || timeoutFields[phase].default) ?? 0;
  return { timeout, signal: call.signal, onProgress: progressTo(call, textAt(values, 'path') || '.') };
}
