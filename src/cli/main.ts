#!/usr/bin/env node
import { renameOptions } from '../spec/field.js';
import { InvalidOptionsError } from '../spec/problems.js';
import { FluxstrapError, messageOf } from '../support/errors.js';
import { version } from '../support/version.js';
import { bootstrapGit } from './bootstrap-git.js';
import { type Command, flagName } from './command.js';
import { commandHelp, overview } from './help.js';
import { findCommand, parseFlags } from './parse.js';
import { providerInstall } from './provider-install.js';
import { Terminal } from './terminal.js';
import { uninstall } from './uninstall.js';

const commands: readonly Command[] = [bootstrapGit, uninstall, providerInstall];

process.exitCode = await main(process.argv.slice(2));

async function main(args: readonly string[]): Promise<number> {
  const { command, words } = findCommand(commands, args);
  const reword = (text: string): string => renameOptions(text, (option) => command && flagName(command.flags, option));
  const terminal = new Terminal({ verbose: args.some((arg) => /^--verbose(=true)?$/.test(arg)), reword });
  const wantsHelp = args.includes('--help') || args.includes('-h');
  try {
    if (args.length === 1 && ['--version', '-v', 'version'].includes(args[0] ?? ''))
      terminal.print(`fluxstrap ${version}`);
    else if (command && wantsHelp) terminal.print(commandHelp(command));
    else if (command) await command.run({ flags: parseFlags(command, args), terminal, signal: interruption() });
    else if (wantsHelp || args.length === 0 || words[0] === 'help') terminal.print(overview(commands));
    else throw unknownCommand(words);
    return 0;
  } catch (error) {
    if (error instanceof InvalidOptionsError) for (const problem of error.problems) terminal.fail(problem);
    else if (error instanceof FluxstrapError) terminal.fail(error);
    else terminal.fail({ summary: 'fluxstrap failed unexpectedly', detail: messageOf(error) });
    return 1;
  } finally {
    terminal.stop();
  }
}

function unknownCommand(words: readonly string[]): FluxstrapError {
  return new FluxstrapError('invalid-input', {
    summary: words.length > 0 ? `"${words.slice(0, 2).join(' ')}" is not a command` : 'A command is missing',
    remedy: `The commands are: ${commands.map(({ name }) => name).join(', ')}.`,
  });
}

/** The first signal ends the run in good order; a second one ends the process at once. */
function interruption(): AbortSignal {
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.on(name, () => (controller.signal.aborted ? process.exit(1) : controller.abort()));
  }
  return controller.signal;
}
