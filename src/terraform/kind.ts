import type { Engine, PriorRun } from '../install/engine.js';
import type { AnySpec } from '../spec/direct.js';
import type { Fields, RawOptions } from '../spec/field.js';
import type { RunControls } from '../support/operation.js';
import type { Connection } from './connection.js';
import type { Attributes, Diagnostic, Stored } from './plugin/types.js';
import type { ObjectValue } from './plugin/value.js';
import type { SharedFolders } from './shared-folders.js';

/** What the resources and data sources of one provider block share. */
export interface ProviderContext {
  readonly connection: Connection;
  readonly engine: () => Promise<Engine>;
}

/** The provider's context, with the connection that one resource uses. */
export interface ResourceContext extends ProviderContext {
  readonly kind: ResourceKind;
  readonly sharedFolders: SharedFolders;
}

/** Everything that differs between flux_bootstrap_git and flux_install. */
export interface ResourceKind<S extends AnySpec = AnySpec> {
  readonly typeName: string;
  readonly description: string;
  readonly fields: Fields;
  readonly attributes: Attributes;
  /** Whether the resource needs the `git` of the provider block. */
  readonly usesGit: boolean;
  withDefaults(values: ObjectValue): ObjectValue;
  /** Throws if the configuration is invalid. Unknown values are not checked. */
  check(config: ObjectValue): void;
  resolve(options: RawOptions): S;
  specOfConfig(connection: Connection, config: ObjectValue): S;
  specOfState(connection: Connection, stored: Stored): S;
  /** The install's name in messages. Terraform folds warnings with equal summaries into one. */
  subject(values: ObjectValue, connection: Connection): string;
  /** Whether to keep an identity in this state. */
  keepsIdentity(stored: Stored): boolean;
  /** The private state that only this kind of resource stores after an apply. */
  remember(spec: S, config: ObjectValue, planned: Stored): Stored['memory'];
  preview(request: PreviewRequest<S>): Promise<Preview>;
}

export interface PreviewRequest<S> {
  readonly config: ObjectValue;
  /** The attributes that every kind plans alike. */
  readonly planned: ObjectValue;
  /** Undefined for a create or a replacement. */
  readonly prior: Stored | undefined;
  /** Undefined while a value is not known. */
  readonly spec: S | undefined;
  readonly connection: Connection;
  readonly controls: RunControls;
  readonly engine: Engine;
  /** The `PriorRun` that an apply would pass to the engine, given this private state. */
  priorRun(memory: Stored['memory']): PriorRun;
  /** Whether a plan with these further attributes needs an apply. */
  needsApply(attributes: ObjectValue): boolean;
}

/** The part of a plan that differs between the resources. It is computed without reading Git or the cluster. */
export interface Preview {
  readonly attributes: ObjectValue;
  readonly memory: Stored['memory'];
  /** Whether an apply is needed even if no attribute shows a difference. */
  readonly forcesUpdate: boolean;
  /** Shown after the plan's other warnings. */
  readonly warnings: readonly Diagnostic[];
}
