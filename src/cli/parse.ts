import { parseArgs } from 'node:util';
import { type FluxstrapError, invalidInput } from '../support/errors.js';
import type { Command, Flag, Flags, FlagValue, FlagValues } from './command.js';

export interface CommandLine {
  /** The arguments that are not flags. */
  readonly words: readonly string[];
  readonly command: Command | undefined;
}

/** Flags may stand before, between or after a command's words. */
export function findCommand(commands: readonly Command[], args: readonly string[]): CommandLine {
  const flags: Flags = Object.assign({}, ...commands.map((command) => command.flags));
  const words = tokensOf(flags, args).flatMap((token) => (token.kind === 'positional' ? token.value : []));
  const command = commands.find(({ name }) => name.split(' ').every((word, index) => words[index] === word));
  return { words, command };
}

export function parseFlags(command: Command, args: readonly string[]): FlagValues {
  const values: Record<string, FlagValue> = {};
  const refuse = (summary: string): FluxstrapError => invalidInput(summary, `See fluxstrap ${command.name} --help.`);
  let words = 0;
  for (const token of tokensOf(command.flags, args)) {
    // The error does not quote the argument, since it may be the second half of a password.
    if (token.kind === 'positional' && ++words > command.name.split(' ').length + (command.operand ? 1 : 0)) {
      throw refuse(`Argument ${token.index + 1} belongs to no flag; a switch takes its value as in --flag=false`);
    }
    if (token.kind !== 'option') continue;
    const flag = Object.hasOwn(command.flags, token.name) ? command.flags[token.name] : undefined;
    if (!flag) throw refuse(`${token.rawName} is not a flag of ${command.name}`);
    const text = token.inlineValue && !token.rawName.startsWith('--') ? token.value?.replace(/^=/, '') : token.value;
    const value = readValue(flag, text, values[token.name]);
    if (value === undefined) throw refuse(`${token.rawName} needs ${expectations[flag.type]}`);
    values[token.name] = value;
  }
  if (command.operand && !operandOf(command, args)) throw refuse(`${command.name} needs a ${command.operand}`);
  return values;
}

export function operandOf(command: Command, args: readonly string[]): string | undefined {
  return findCommand([command], args).words[command.name.split(' ').length];
}

const expectations: Readonly<Record<Flag['type'], string>> = {
  string: 'a value',
  bool: 'true or false',
  number: 'a number',
  list: 'values, separated by commas',
  repeated: 'a value',
};

function tokensOf(flags: Flags, args: readonly string[]): NonNullable<ReturnType<typeof parseArgs>['tokens']> {
  const options = Object.entries(flags).map(([name, { type, short }]) => [
    name,
    { type: type === 'bool' ? 'boolean' : 'string', ...(short && { short }) },
  ]);
  return parseArgs({ args: [...args], options: Object.fromEntries(options), strict: false, tokens: true }).tokens;
}

function readValue({ type }: Flag, text: string | undefined, earlier: FlagValue | undefined): FlagValue | undefined {
  if (type === 'bool') {
    if (text === undefined || /^(1|t|true)$/i.test(text)) return true;
    return /^(0|f|false)$/i.test(text) ? false : undefined;
  }
  if (text === undefined || type === 'string') return text;
  if (type === 'number') return text.trim() !== '' && Number.isFinite(Number(text)) ? Number(text) : undefined;
  const items = type === 'list' ? text.split(',').map((item) => item.trim()) : [text];
  return [...(Array.isArray(earlier) ? earlier : []), ...items.filter(Boolean)];
}
