#!/usr/bin/env node
import { renameOptions } from '../spec/field.js';
import { reasonsOf } from '../spec/problems.js';
import { deletionsIn, type FluxstrapError, invalidInput } from '../support/errors.js';
import { version } from '../support/version.js';
import { flagName } from './command.js';
import { commandForms, commands } from './commands/all.js';
import { complete, completionRequest } from './commands/completion.js';
import { commandHelp, overview } from './output/help.js';
import { Terminal } from './output/terminal.js';
import { findCommand, operandOf, parseFlags } from './parse.js';

const [first, ...rest] = process.argv.slice(2);
if (first === completionRequest) console.log(complete(commandForms, rest).join('\n'));
else process.exitCode = await main(process.argv.slice(2));

async function main(args: readonly string[]): Promise<number> {
  const { command, words } = findCommand(commandForms, args);
  const reword = (text: string): string =>
    renameOptions(text, (option) => command && (flagName(command.flags, option) ?? command.optionNames?.[option]));
  // --verbose and --json must work even when the other flags cannot be parsed.
  const isOn = (flag: string): boolean => args.some((arg) => new RegExp(`^--${flag}(=(1|t|true))?$`, 'i').test(arg));
  const terminal = new Terminal({ verbose: isOn('verbose'), reword });
  const wantsHelp = args.includes('--help') || args.includes('-h');
  try {
    if (args.length === 1 && ['--version', '-v', 'version'].includes(args[0] ?? ''))
      terminal.print(`fluxstrap ${version}`);
    else if (command && wantsHelp) terminal.print(commandHelp(command));
    else if (command) {
      const [flags, operand] = [parseFlags(command, args), operandOf(command, args)];
      return (await command.run({ flags, operand, terminal, signal: interruption() })) ?? 0;
    } else if (wantsHelp || args.length === 0 || words[0] === 'help') terminal.print(overview(commands));
    else throw unknownCommand(words);
    return 0;
  } catch (error) {
    const problems = reasonsOf(error);
    terminal.stop();
    for (const problem of problems) terminal.showError(problem);
    if (command?.failureDocument && isOn('json'))
      terminal.printJson(
        command.failureDocument({ errors: problems, deletions: deletionsIn(error), warnings: terminal.warnings, isOn }),
      );
    return 1;
  } finally {
    terminal.stop();
  }
}

function unknownCommand(words: readonly string[]): FluxstrapError {
  const summary = words.length > 0 ? `"${words.slice(0, 2).join(' ')}" is not a command` : 'A command is missing';
  return invalidInput(summary, `The commands are: ${commands.map(({ name }) => name).join(', ')}.`);
}

/** The first signal stops the run gracefully; a second one ends the process at once. */
function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(name, () => (controller.signal.aborted ? process.exit(1) : controller.abort()));
  }
  return controller.signal;
}
