/** Options are declared once, as fields. Each face derives its names, types, defaults and docs from them. */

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
  readonly deprecated?: true;
  /** Whether Terraform has a form of it, with the suffix `_wo`, that never reaches the state. */
  readonly writeOnly?: 'only' | 'also';
  /** False for what only the CLI and the library take. */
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
    /** Undoes what editors and shells add to a string. */
    readonly tidy?: (text: string) => string;
    /** An empty string means unset, unless this says that it is a value. */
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

/** Options as a face gathers them, before any check. */
export type RawOptions = Record<string, unknown>;

/** What a user may write for these fields. */
export type Given<F extends Fields> = { readonly [K in KeysWith<F, { required: true }>]: GivenValue<F[K]> } & {
  readonly [K in Exclude<keyof F, KeysWith<F, { required: true }>>]?: GivenValue<F[K]> | undefined;
};

/** The same once checked, with defaults filled in. */
export type Filled<F extends Fields> = { readonly [K in KeysWith<F, Always>]: FilledValue<F[K]> } & {
  readonly [K in Exclude<keyof F, KeysWith<F, Always>>]?: FilledValue<F[K]> | undefined;
};

export function fieldAt(fields: Fields, path: string): Field | undefined {
  const [name = '', ...rest] = path.split('.');
  const field = Object.hasOwn(fields, name) ? fields[name] : undefined;
  if (rest.length === 0) return field;
  return field?.type === 'group' ? fieldAt(field.fields, rest.join('.')) : undefined;
}

export function snakeCase(name: string): string {
  return name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
}

/** Rewrites the option paths that a text names in backticks; `rename` gives undefined for other words. */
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
