import { type DoctorSpec, resolveWithoutGit } from '../../spec/diagnosis.js';
import { resolveDirectSpec } from '../../spec/direct.js';
import { resolveSpec } from '../../spec/spec.js';
import { omit } from '../../support/data.js';
import type { Command, Flags, Invocation } from '../command.js';
import { bootstrapGitOptionsFrom } from '../flags/bootstrap-git.js';
import { controlsFrom } from '../flags/cluster.js';
import { doctorDocument, doctorText } from '../output/doctor.js';
import { bootstrapGit } from './bootstrap.js';
import { install, installOptionsOf } from './install.js';

/** Longer than ssh and the cluster's client wait for a connection, so that their error is reported, not a timeout. */
const timeout = '45s';

const ownFlags: Flags = {
  'dry-run': {
    type: 'bool',
    doc: 'Accepted so that the flags of a bootstrap can be reused. This command never writes.',
  },
  'detailed-exitcode': {
    type: 'bool',
    doc: 'Accepted so that the flags of a bootstrap can be reused. The exit code stays 0 or 1.',
  },
  json: { type: 'bool', doc: 'Print one JSON document in place of the list.' },
  timeout: { type: 'string', default: timeout, doc: 'The deadline for each check.' },
};

const flags: Flags = { ...bootstrapGit.flags, ...ownFlags };

export const doctor: Command = {
  name: 'doctor',
  summary: 'Check the tools, Git and the cluster, and suggest fixes. "doctor install" takes the flags of install.',
  flags,
  failureDocument: doctorDocument,
  run: (invocation) =>
    runDoctor(invocation, async (unattended) => {
      const options = await bootstrapGitOptionsFrom(flags, unattended);
      return unattended.flags.url === undefined ? resolveWithoutGit(options) : resolveSpec(options);
    }),
};

/** An alias, so that users can replace `bootstrap` with `doctor` in a `bootstrap git` command line. */
export const doctorGit: Command = { ...doctor, name: 'doctor git' };

export const doctorInstall: Command = {
  ...doctor,
  name: 'doctor install',
  summary: 'Check the tools and the cluster for a direct install, and suggest fixes.',
  flags: { ...omit(install.flags, ['export']), ...ownFlags },
  optionNames: { ...install.optionNames },
  run: (invocation) => runDoctor(invocation, async (given) => resolveDirectSpec(await installOptionsOf(given))),
};

async function runDoctor(
  invocation: Invocation,
  readSpec: (unattended: Invocation) => Promise<DoctorSpec>,
): Promise<number> {
  const { terminal, flags: given } = invocation;
  const unattended = { ...invocation, flags: { timeout, ...given, silent: true } };
  // A real bootstrap can generate and show a key, so a missing key is not a problem. This handler is never called.
  const controls = { ...controlsFrom(unattended), onDeployKey: (): void => {} };
  const spec = await readSpec(unattended);
  const { withEngine } = await import('../../install/engine.js');
  const checks = await withEngine((engine) => engine.doctor(spec, controls));
  if (given.json) terminal.printJson(doctorDocument({ warnings: terminal.warnings }, checks));
  else terminal.print(doctorText(checks, terminal));
  return checks.some(({ result }) => result === 'failed') ? 1 : 0;
}
