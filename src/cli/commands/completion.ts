import { invalidInput } from '../../support/errors.js';
import type { Command, Invocation } from '../command.js';
import { findCommand } from '../parse.js';

/** The scripts call this hidden command with the words typed so far, so they need no update when the flags change. */
export const completionRequest = '__complete';

const scripts: Readonly<Record<string, string>> = {
  bash: `_fluxstrap() {
  local IFS=$'\\n'
  COMPREPLY=($("$1" ${completionRequest} "\${COMP_WORDS[@]:1:COMP_CWORD}"))
}
complete -o default -F _fluxstrap fluxstrap`,
  zsh: `#compdef fluxstrap
_fluxstrap() {
  local -a found=(\${(f)"$(fluxstrap ${completionRequest} "\${(@)words[2,CURRENT]}")"})
  if (( $#found )); then compadd -a found; else compset -P '*='; _files; fi
}
if [[ $funcstack[1] == _fluxstrap ]]; then _fluxstrap; else compdef _fluxstrap fluxstrap; fi`,
  fish: `function __fluxstrap
  set -l typed (commandline -ct)
  fluxstrap ${completionRequest} (commandline -opc)[2..] "$typed" | string match -r '.+'
end
complete -c fluxstrap -f -n '__fluxstrap >/dev/null' -a '(__fluxstrap)'`,
};

export const completion: Command = {
  name: 'completion',
  summary: 'Print the completion script for bash, zsh or fish.',
  operand: 'SHELL',
  flags: {},
  async run({ operand = '', terminal }: Invocation): Promise<void> {
    if (Object.hasOwn(scripts, operand)) return terminal.print(scripts[operand] ?? '');
    const remedy = `Choose from ${Object.keys(scripts).join(', ')}.`;
    throw invalidInput(`There is no completion for ${JSON.stringify(operand)}`, remedy);
  },
};

/** The completions for the last word. If there are none, the shell offers files. */
export function complete(commands: readonly Command[], line: readonly string[]): string[] {
  // bash passes the "=" in --flag=value as a separate word.
  const split = line.at(-1) === '=' ? [...line, ''] : line;
  const [before, typed = ''] = [split.slice(0, -1).filter((word) => word !== '='), split.at(-1)];
  return candidates(commands, before, typed).filter((candidate) => candidate.startsWith(typed));
}

function candidates(commands: readonly Command[], before: readonly string[], typed: string): readonly string[] {
  const { command, words } = findCommand(commands, before);
  if (!command) {
    const names = commands.map(({ name }) => name.split(' '));
    const begun = names.filter((name) => words.every((word, index) => name[index] === word));
    return [...new Set(begun.flatMap((name) => name[words.length] ?? []))];
  }
  const flags = Object.entries(command.flags);
  const [, joined = ''] = /^(--[^=]+=)/.exec(typed) ?? [];
  const last = joined ? joined.slice(0, -1) : before.at(-1);
  const [, open] = flags.find(([name, { short }]) => last === `--${name}` || last === `-${short}`) ?? [];
  if (open && (joined || open.type !== 'bool')) {
    const listed = joined + (open.type === 'list' ? typed.slice(joined.length).replace(/[^,]*$/, '') : '');
    return (open.choices ?? []).map((choice) => listed + choice);
  }
  if (typed.startsWith('-')) return [...flags.map(([name]) => `--${name}`), '--help'];
  return command === completion && words.length === 1 ? Object.keys(scripts) : [];
}
