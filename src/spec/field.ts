/** Options are declared once, as fields. Each front end derives its names, types, defaults and docs from them. */

interface Shapes {
  string: string;
  bool: boolean;
  number: number;
  list: readonly string[];
  set: readonly string[];
  map: Readonly<Record<string, string>>;
  maps: Readonly<Record<string, Readonly<Record<string, string>>>>;
  multimap: Readonly<Record<string, readonly string[]>>;
}

/** By Secret name and key. The CLI and fleet files pass a file's bytes where Terraform passes a string. */
export type SecretValues = Readonly<Record<string, Readonly<Record<string, string | Uint8Array>>>>;

/** Says what is wrong with a value, as the rest of a sentence that starts with its name. */
export type Check<T> = (value: T) => string | undefined;

interface Described {
  readonly doc: string;
  readonly required?: true;
  /** Never shown in errors, plans or logs. */
  readonly sensitive?: true;
  /** Not a secret itself, but it may have one in it. Terraform hides it in plans. */
  readonly mayHoldSecret?: true;
  readonly deprecated?: true;
  /** Whether Terraform has a write-only attribute for it (suffix `_wo`), in place of the plain one or beside it. */
  readonly writeOnly?: 'only' | 'also';
  /** False for an option that the Terraform provider does not have. */
  readonly terraform?: false;
}

export type ValueField = {
  [Type in keyof Shapes]: Described & {
    readonly type: Type;
    readonly default?: Shapes[Type];
    readonly check?: Check<Shapes[Type]>;
    /** The allowed values of a string, or of each item. */
    readonly oneOf?: readonly string[];
    /** Checks a string, or each item. */
    readonly checkText?: Check<string>;
    /** Normalises a string, for example by removing the line break that an editor or a shell has added. */
    readonly tidy?: (text: string) => string;
    /** Treat an empty string as a value. By default it means unset. */
    readonly keepsEmpty?: true;
  };
}[keyof Shapes];

export interface GroupField extends Described {
  readonly type: 'group';
  readonly fields: Fields;
}

export type Field = ValueField | GroupField;
export type Fields = Readonly<Record<string, Field>>;

type Scalar<F> = F extends { type: 'string'; oneOf: readonly (infer Choice)[] }
  ? Choice
  : F extends { type: infer Type extends keyof Shapes }
    ? Shapes[Type]
    : never;
type KeysWith<F extends Fields, Trait> = { [K in keyof F]: F[K] extends Trait ? K : never }[keyof F];
type GivenValue<F> = F extends { fields: infer Inner extends Fields } ? Given<Inner> : Scalar<F>;
type FilledValue<F> = F extends { fields: infer Inner extends Fields }
  ? Filled<Inner>
  : F extends { type: 'maps' }
    ? SecretValues
    : Scalar<F>;
type Always = { required: true } | { default: unknown };

/** Options as a front end gathers them, before any check. */
export type RawOptions = Record<string, unknown>;

/** The options that a user may give for these fields. */
export type Given<F extends Fields> = { readonly [K in KeysWith<F, { required: true }>]: GivenValue<F[K]> } & {
  readonly [K in Exclude<keyof F, KeysWith<F, { required: true }>>]?: GivenValue<F[K]> | undefined;
};

/** The options once checked, with defaults filled in. */
export type Filled<F extends Fields> = { readonly [K in KeysWith<F, Always>]: FilledValue<F[K]> } & {
  readonly [K in Exclude<keyof F, KeysWith<F, Always>>]?: FilledValue<F[K]> | undefined;
};

export function fieldAt(fields: Fields, path: string): Field | undefined {
  const [name = '', ...rest] = path.split('.');
  const field = Object.hasOwn(fields, name) ? fields[name] : undefined;
  if (rest.length === 0) return field;
  return field?.type === 'group' ? fieldAt(field.fields, rest.join('.')) : undefined;
}

/** Sets the option at a dotted path, and creates the groups on the way. An undefined value is ignored. */
export function setOption(options: RawOptions, path: string, value: unknown): void {
  if (value === undefined) return;
  const [name = '', ...rest] = path.split('.');
  if (rest.length === 0) options[name] = value;
  else {
    options[name] ??= {};
    setOption(options[name] as RawOptions, rest.join('.'), value);
  }
}

export function snakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

/** Rewrites the option paths that a text names in backticks; `rename` returns undefined for other words. */
export function renameOptions(text: string, rename: (path: string) => string | undefined): string {
  return text.replace(/`([A-Za-z.]+)`/g, (quoted, path: string) => {
    const name = rename(path);
    return name === undefined ? quoted : `\`${name}\``;
  });
}

/** A sentence that lists the allowed values, unless the description names them all. */
export function choicesNote(doc: string, choices: readonly string[] | undefined): string | undefined {
  return choices?.some((choice) => !doc.includes(choice)) ? `Choose from ${choices.join(', ')}.` : undefined;
}
