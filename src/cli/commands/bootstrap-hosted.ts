import type { Command } from '../command.js';
import { controlsFrom } from '../flags/cluster.js';
import { type HostKind, hostedFlags, hostKinds } from '../hosted/flags.js';
import { readHostedRequest } from '../hosted/request.js';
import { bootstrapCommand, type Ending, withoutQuestions } from './bootstrap-command.js';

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
    async run(invocation): Promise<Ending> {
      const controls = controlsFrom(invocation);
      const request = await readHostedRequest(kind, withoutQuestions(invocation));
      const { runHosted } = await import('../hosted/run.js');
      return runHosted(request, controls);
    },
  });
}
