import { type Fields, fieldAt, snakeCase } from '../spec/field.js';
import { bootstrapFields } from '../spec/spec.js';
import type { Messages } from './output/json.js';
import type { Terminal } from './output/terminal.js';

export interface Flag {
  /** A `list` takes commas and may repeat; a `repeated` flag only repeats. */
  readonly type: 'string' | 'bool' | 'number' | 'list' | 'repeated';
  readonly doc: string;
  readonly short?: string;
  /** The allowed values, for help and completion. */
  readonly choices?: readonly string[];
  /** Shown in the help text only. The option applies its own default. */
  readonly default?: string;
  /** The library option that the flag sets. Messages about the option name the flag instead. */
  readonly option?: string;
  /** A second option that the flag stands for. */
  readonly alsoSets?: string;
  /** The value names a file, and the option takes its text. */
  readonly isFile?: true;
  /** With `isFile` and `pair`: the option takes the file's bytes, unchanged. */
  readonly isBinary?: true;
  /** With `isFile`: converts the file's text to the option's value. */
  readonly parse?: (text: string) => unknown;
  /** For a repeated flag that builds a map: the form of each value, such as `NAME=VALUE`. */
  readonly pair?: string;
  /** The command sets the option itself. */
  readonly isManual?: true;
}

export type Flags = Readonly<Record<string, Flag>>;
export type FlagValue = string | boolean | number | readonly string[];
export type FlagValues = Readonly<Record<string, FlagValue | undefined>>;

export interface Invocation {
  readonly flags: FlagValues;
  /** Always set if the command declares an operand. */
  readonly operand?: string | undefined;
  readonly terminal: Terminal;
  /** Aborts on Ctrl-C. */
  readonly signal: AbortSignal;
}

export interface Command {
  /** The command's words, such as `bootstrap git`. */
  readonly name: string;
  readonly summary: string;
  /** The placeholder for its positional argument, such as `FILE`. */
  readonly operand?: string;
  readonly flags: Flags;
  /** The names that messages use for options without a flag of their own. */
  readonly optionNames?: Readonly<Record<string, string>>;
  /** May return an exit code. Otherwise the code is 0, or 1 if it throws. */
  readonly run: (invocation: Invocation) => Promise<number> | Promise<void>;
  /** The document that --json prints when the command throws. */
  readonly failureDocument?: (run: FailedRun) => object;
}

interface FailedRun extends Required<Messages> {
  /** All that Flux would have deleted, if the run was refused. */
  readonly deletions: readonly string[];
  /** Reads a boolean flag, even if the other flags could not be parsed. */
  readonly isOn: (flag: string) => boolean;
}

/** A flag that takes its type, default and help from an option's declaration. */
export function flagFor(fields: Fields, option: string, extra: Partial<Flag> = {}): Flag {
  const field = fieldAt(fields, option);
  if (!field || field.type === 'group') throw new TypeError(`${option} is not an option`);
  const type = field.type === 'string' || field.type === 'bool' || field.type === 'number' ? field.type : 'list';
  const fallback = field.default === undefined || field.default === false ? undefined : String(field.default);
  return { type, doc: field.doc, default: fallback, choices: field.oneOf, option, ...extra };
}

export function option(path: string, extra?: Partial<Flag>): Flag {
  return flagFor(bootstrapFields, path, extra);
}

export function flagName(flags: Flags, option: string): string | undefined {
  const name = Object.keys(flags).find((candidate) =>
    [flags[candidate]?.option, flags[candidate]?.alsoSets].includes(option),
  );
  if (name) return `--${name}`;
  const [group, ...inner] = option.split('.');
  const file = Object.keys(flags).find((candidate) => flags[candidate]?.parse && flags[candidate].option === group);
  return file && `${snakeCase(inner.join('.'))} in --${file}`;
}
