import { resolveSpec } from '../../spec/spec.js';
import { type Command, type Flags, option } from '../command.js';
import { deployKeyPrompt } from '../deploy-key.js';
import { controlsFrom } from '../flags/cluster.js';
import { addLogin, loginFlags } from '../flags/git-login.js';
import { installFlags, installOptionsFrom } from '../flags/install.js';
import { bootstrapCommand, withoutQuestions } from './bootstrap-command.js';

const flags: Flags = { url: option('git.url'), ...loginFlags, ...installFlags };

export const bootstrapGit: Command = bootstrapCommand({
  name: 'bootstrap git',
  summary: 'Install, update or repair Flux, from any Git server.',
  flags,
  async prepare(invocation) {
    const controls = controlsFrom(invocation);
    const options = await installOptionsFrom(flags, invocation.flags);
    await addLogin(options, withoutQuestions(invocation));
    const spec = resolveSpec(options);
    const onDeployKey = await deployKeyPrompt(invocation);
    return { spec, controls: { ...controls, onDeployKey } };
  },
});
