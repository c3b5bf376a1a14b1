import type { RawOptions } from '../../spec/field.js';
import { type Flags, type Invocation, option } from '../command.js';
import { addLogin, loginFlags } from './git-login.js';
import { installFlags, installOptionsFrom } from './install.js';

/** The flags that describe a bootstrap on any Git server. `destroy` and `doctor` take them too. */
export const bootstrapGitFlags: Flags = { url: option('git.url'), ...loginFlags, ...installFlags };

/** May prompt for a password, unless the invocation is silent. */
export async function bootstrapGitOptionsFrom(flags: Flags, invocation: Invocation): Promise<RawOptions> {
  const options = await installOptionsFrom(flags, invocation.flags);
  await addLogin(options, invocation);
  return options;
}
