import type { Command } from '../command.js';
import { approve } from './approve.js';
import { bootstrapGit, hostedCommands } from './bootstrap.js';
import { completion } from './completion.js';
import { destroy } from './destroy.js';
import { diff, fleetDiff } from './diff.js';
import { doctor, doctorGit, doctorInstall } from './doctor.js';
import { fleetCommands } from './fleet.js';
import { install } from './install.js';
import { providerInstall } from './provider-install.js';
import { status } from './status.js';
import { uninstall } from './uninstall.js';

export const commands: readonly Command[] = [
  bootstrapGit,
  ...hostedCommands,
  install,
  diff,
  status,
  approve,
  doctor,
  uninstall,
  destroy,
  fleetDiff,
  ...fleetCommands,
  providerInstall,
  completion,
];

/** With the forms of `doctor`, which the overview does not list. They come first, since the first match is taken. */
export const commandForms: readonly Command[] = [doctorGit, doctorInstall, ...commands];
