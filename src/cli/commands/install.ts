import { directFields, directInstallFields, resolveDirectSpec, resolveManifests } from '../../spec/direct.js';
import { type RawOptions, setOption } from '../../spec/field.js';
import { omit } from '../../support/data.js';
import { type Command, type Flag, type Flags, flagFor, type Invocation } from '../command.js';
import { clusterFlags, clusterOptionsFrom, controlsFrom } from '../flags/cluster.js';
import { refuseInapplicable } from '../flags/inapplicable.js';
import { installFlags } from '../flags/install.js';
import { bootstrapCommand } from './bootstrap-command.js';

const sync = (name: string, extra?: Partial<Flag>): Flag => flagFor(directFields, `sync.${name}`, extra);
const isShared = ([, { option = '' }]: [string, Flag]): boolean => Object.hasOwn(directInstallFields, option);

const flags: Flags = {
  ...Object.fromEntries(Object.entries(installFlags).filter(isShared)),
  'embedded-manifests': flagFor(directFields, 'embeddedManifests'),
  patches: flagFor(directFields, 'patches', { isFile: true }),
  url: sync('url'),
  bucket: sync('bucket'),
  region: sync('region'),
  prefix: sync('prefix'),
  branch: sync('branch'),
  tag: sync('tag'),
  semver: sync('semver'),
  commit: sync('commit'),
  digest: sync('digest'),
  path: sync('path'),
  interval: sync('interval'),
  'source-name': sync('sourceName'),
  'kustomization-name': sync('kustomizationName'),
  provider: sync('provider'),
  insecure: sync('insecure'),
  username: sync('username', { short: 'u' }),
  password: sync('password', { short: 'p', doc: `${sync('password').doc} Else FLUXSTRAP_SYNC_PASSWORD.` }),
  'private-key-file': sync('privateKey', { isFile: true }),
  'known-hosts-file': sync('knownHosts', { isFile: true }),
  'ca-file': sync('certificateAuthority', { isFile: true }),
  'secret-name': sync('secretName'),
  'verify-key-file': sync('verify.publicKey', { isFile: true }),
  'verify-issuer': sync('verify.issuer'),
  'verify-subject': sync('verify.subject'),
  ...clusterFlags,
};

const installing = bootstrapCommand({
  name: 'install',
  summary: 'Install, update or repair Flux without commits. It syncs Git, OCI, a bucket or nothing.',
  flags,
  optionNames: { sync: '--url', 'sync.verify': 'Verification' },
  readSpec: async (invocation) => resolveDirectSpec(await installOptionsOf(invocation)),
});

export const install: Command = {
  ...installing,
  flags: { ...installing.flags, export: { type: 'bool', doc: 'Print the manifests, without any Secret, and exit.' } },
  run: (invocation) => (invocation.flags.export ? exportManifests(invocation) : installing.run(invocation)),
};

async function exportManifests(invocation: Invocation): Promise<void> {
  refuseInapplicable(invocation.flags, [[true, ['dry-run', 'detailed-exitcode', 'json'], '--export only prints']]);
  const spec = resolveManifests(omit(await installOptionsOf(invocation), ['kubernetes']));
  const { withEngine } = await import('../../install/engine.js');
  const { text } = await withEngine((engine) => engine.renderManifests(spec, controlsFrom(invocation)));
  invocation.terminal.print(text.replace(/\n$/, ''));
}

export async function installOptionsOf({ flags: given }: Invocation): Promise<RawOptions> {
  const options = await clusterOptionsFrom(flags, given);
  if (options.sync && given.password === undefined)
    setOption(options, 'sync.password', process.env.FLUXSTRAP_SYNC_PASSWORD);
  return options;
}
