import type { ObjectValue } from './value.js';

export type ValueType = 'string' | 'number' | 'bool' | readonly ['list' | 'set' | 'map', ValueType];

/** An attribute has either a `type` or `nested` attributes. */
export interface Attribute {
  readonly type?: ValueType | undefined;
  /** The attributes of a single nested object. */
  readonly nested?: Attributes | undefined;
  /** Markdown. */
  readonly description: string;
  readonly required?: boolean | undefined;
  readonly optional?: boolean | undefined;
  readonly computed?: boolean | undefined;
  readonly sensitive?: boolean | undefined;
  readonly deprecated?: boolean | undefined;
  /** Present in the configuration only: the server nulls it in every plan and state. */
  readonly writeOnly?: boolean | undefined;
}

export type Attributes = Readonly<Record<string, Attribute>>;

export interface Diagnostic {
  readonly severity: 'error' | 'warning';
  readonly summary: string;
  readonly detail?: string | undefined;
  /** The attribute at fault, outermost name first. For a nested one, Terraform shows only the block's first line. */
  readonly path?: readonly string[] | undefined;
}

export type LogLevel = 'trace' | 'debug' | 'info' | 'warn' | 'error';

/** One request from Terraform. */
export interface Call {
  /** Aborts when Terraform stops the provider or cancels the request. */
  readonly signal: AbortSignal;
  diagnose(diagnostic: Diagnostic): void;
  /** Reaches `TF_LOG` at that level. */
  log(level: LogLevel, message: string): void;
}

export interface Stored {
  readonly state: ObjectValue;
  /** Terraform's private state: kept with the resource, and never shown in a plan. */
  readonly memory: Readonly<Record<string, string>>;
}

/** A resource identity: an `import` block's alternative to an ID. Terraform lets it change or be absent. */
export interface Identity {
  /** Scalars and lists, each `required` or `optional` in an import. */
  readonly attributes: Attributes;
  /** The identity to store with this state, if any. A resource that was imported by identity must have one. */
  of(stored: Stored): ObjectValue | undefined;
}

/** The resource that a `moved` block comes from. */
export interface MoveSource {
  /** OpenTofu sends only the first word of the type name. */
  readonly providerAddress: string;
  readonly typeName: string;
  readonly schemaVersion: number;
  /** Its state, fitted to these attributes. */
  read(attributes: Attributes): Stored;
}

/** The schema of a provider, resource or data source block. */
export interface Block {
  readonly description: string;
  readonly attributes: Attributes;
}

/** Attributes that are missing from a returned object are null. */
export interface Resource extends Block {
  readonly schemaVersion: number;
  readonly identity: Identity;
  validate(config: ObjectValue, call: Call): void;
  /** Gets the stored state fitted to the schema: absent attributes are null, undeclared ones are dropped. */
  upgrade(state: ObjectValue, call: Call): ObjectValue;
  read(stored: Stored, call: Call): Promise<Stored>;
  /** Not called for a destroy. `replace` names the attributes whose change needs a new resource. */
  plan(
    request: { config: ObjectValue; prior: Stored | undefined },
    call: Call,
  ): Promise<Stored & { replace: readonly string[] }>;
  /** After a throw or an error diagnostic, a create saves nothing; an update keeps the prior state, with the planned memory. */
  apply(request: { config: ObjectValue; planned: Stored; prior: Stored | undefined }, call: Call): Promise<Stored>;
  /** Reports diagnostics for a planned destroy. It cannot change the plan, but may return a note for `destroy`. */
  planDestroy?(prior: Stored, call: Call): Promise<unknown>;
  /** The destroy of a replacement has no plan of its own, and so no `note`. After a failure, the stored state is kept. */
  destroy(prior: Stored, call: Call, note: unknown): Promise<void>;
  /** By ID or by identity. */
  import(target: string | ObjectValue, call: Call): Promise<Stored>;
  /** Returns undefined if a move from that resource is not supported. The provider is not configured yet. */
  move(source: MoveSource): Stored | undefined;
}

export interface DataSource extends Block {
  validate(config: ObjectValue, call: Call): void;
  /** The configuration is known, though the provider's may not be. Returns the attributes to add to it. */
  read(config: ObjectValue, call: Call): Promise<ObjectValue>;
}

export interface Provider extends Block {
  readonly resources: Readonly<Record<string, Resource>>;
  readonly dataSources: Readonly<Record<string, DataSource>>;
  validate(config: ObjectValue, call: Call): void;
  configure(config: ObjectValue, call: Call): void;
  /** Turns anything that the provider or its resources throw into diagnostics. */
  explain(error: unknown): readonly Diagnostic[];
  /** Runs before the process exits. */
  close(): Promise<void>;
}
