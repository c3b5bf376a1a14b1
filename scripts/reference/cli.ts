import type { Command, Flag } from '../../src/cli/command.js';
import { commands } from '../../src/cli/commands/all.js';
import { flagHelp, synopsis, usageOf } from '../../src/cli/output/help.js';
import { inheritableFields } from '../../src/fleet/attributes.js';
import { fieldAt, snakeCase } from '../../src/spec/field.js';
import { generatedNote, page, table } from './markdown.js';

/** A flag that an earlier command has too is only named. */
export function cliPage(): string {
  const firstWith = new Map<string, Command>();
  const section = (command: Command): (string | false)[] => {
    const rows: string[][] = [];
    const shared = new Map<Command, string[]>();
    for (const [name, flag] of Object.entries(command.flags)) {
      const key = `${usageOf(name, flag)} ${flag.doc} ${flag.default}`;
      const earlier = firstWith.get(key);
      if (earlier) shared.set(earlier, [...(shared.get(earlier) ?? []), name]);
      else rows.push([`\`${usageOf(name, flag).trim()}\``, flagHelp(flag, command.flags), attributeOf(flag)]);
      firstWith.set(key, earlier ?? command);
    }
    return [
      `## fluxstrap ${synopsis(command)}`,
      command.summary,
      ...[...shared].map(([earlier, names]) => sharedFlags(earlier, names)),
      rows.length > 0 && table(['Flag', 'Meaning', 'Attribute'], rows),
    ];
  };
  return page([
    '---\npage_title: "The command line"\n---',
    generatedNote,
    '# The command line',
    'A flag is named after its attribute in Terraform and in fleet files, unless the `flux` CLI has a name for it. Turn a ' +
      'boolean flag off as in `--network-policy=false`. `--help` prints the flags of a command, and `fluxstrap --version` ' +
      "fluxstrap's version. [Terms](start.md#terms) defines bootstrap, direct install and root.",
    'The exit code is 0 for success and 1 for failure. [`status`](troubleshooting.md#status) and `--detailed-exitcode` add others.',
    ...commands.flatMap(section),
  ]);
}

function sharedFlags(earlier: Command, names: readonly string[]): string {
  const list = (flags: readonly string[]): string => flags.map((name) => `\`--${name}\``).join(', ');
  const others = Object.keys(earlier.flags).filter((name) => !names.includes(name));
  if (others.length >= names.length) return `It takes these flags of \`${earlier.name}\`: ${list(names)}.`;
  return `It takes the flags of \`${earlier.name}\`${others.length > 0 ? `, except ${list(others)}` : ''}.`;
}

function attributeOf({ option = '' }: Flag): string {
  return fieldAt(inheritableFields, option) ? `\`${snakeCase(option)}\`` : '';
}
