import { resolveSpec } from '../../spec/spec.js';
import type { Command } from '../command.js';
import { deployKeyPrompt } from '../deploy-key.js';
import { bootstrapGitFlags, bootstrapGitOptionsFrom } from '../flags/bootstrap-git.js';
import { type HostKind, hostedFlags, hostKinds } from '../hosted/flags.js';
import { readHostedSpec } from '../hosted/request.js';
import { bootstrapCommand } from './bootstrap-command.js';

export const bootstrapGit: Command = bootstrapCommand({
  name: 'bootstrap git',
  summary: 'Install, update or repair Flux, from any Git server.',
  flags: bootstrapGitFlags,
  readSpec: async (invocation) => resolveSpec(await bootstrapGitOptionsFrom(bootstrapGitFlags, invocation)),
  deployKeyPrompt,
});

export const hostedCommands: readonly Command[] = hostKinds.map(hostedCommand);

function hostedCommand(kind: HostKind): Command {
  return bootstrapCommand({
    name: `bootstrap ${kind.type}`,
    summary: `Like bootstrap git, and sets up the repository and the cluster's login on ${kind.name}, with ${kind.variable}.`,
    flags: hostedFlags(kind),
    optionNames: {
      'git.url': '--repository',
      'git.host.apiUrl': '--hostname',
      'git.host.token': kind.variable,
      'git.http.password': kind.variable,
    },
    readSpec: (invocation) => readHostedSpec(kind, invocation),
  });
}
