import { resolveSpec } from '../spec/spec.js';
import { controlsFrom } from './cluster-flags.js';
import { type Command, type Flags, type Invocation, option } from './command.js';
import { deployKeyPrompt } from './deploy-key.js';
import { addLogin, loginFlags } from './git-login.js';
import { installFlags, installOptionsFrom } from './install-flags.js';

const flags: Flags = { url: option('git.url'), ...loginFlags, ...installFlags };

export const bootstrapGit: Command = {
  name: 'bootstrap git',
  summary: 'Install, update or repair Flux, from any Git server.',
  flags,
  async run(invocation: Invocation): Promise<void> {
    const controls = controlsFrom(invocation);
    const options = await installOptionsFrom(flags, invocation.flags);
    await addLogin(options, invocation);
    const spec = resolveSpec(options);
    const onDeployKey = await deployKeyPrompt(invocation);
    const { withEngine } = await import('../bootstrap/engine.js');
    await withEngine((engine) => engine.converge(spec, { ...controls, onDeployKey }));
  },
};
