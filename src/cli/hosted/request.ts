import { setOption } from '../../spec/field.js';
import { formatGitUrl, type GitUrl, parseGitUrl } from '../../spec/git-url.js';
import { type Hosting, type Role, roles, unmadeToken, type Visibility, visibilities } from '../../spec/hosting.js';
import { resolveSpec, type Spec } from '../../spec/spec.js';
import { invalidInput } from '../../support/errors.js';
import type { FlagValues, Invocation } from '../command.js';
import { generationFlags, sshFlags, sshUrl } from '../flags/git-login.js';
import { refuseInapplicable } from '../flags/inapplicable.js';
import { installOptionsFrom } from '../flags/install.js';
import { type HostKind, hostedFlags } from './flags.js';

/** The spec for `bootstrap github`, `gitlab` or `gitea`. The cluster's SSH URL is a guess until the host reports it. */
export async function readHostedSpec(kind: HostKind, invocation: Invocation): Promise<Spec> {
  const { flags } = invocation;
  const [site, names] = [siteOf(kind, flags), namesOf(kind, flags)];
  const hosting: Hosting = {
    hostName: kind.name,
    teamNaming: kind.team,
    owner: names.slice(0, -1).join('/'),
    personal: flags.personal === true,
    visibility: visibilityOf(flags),
    teams: teamsOf(kind, flags),
    reconcile: flags.reconcile === true,
    readWriteKey: flags['read-write-key'] === true,
    deployToken: flags['deploy-token-auth'] === true,
    keepsSshHost: Boolean(flags['ssh-hostname']),
  };
  const usesSsh = !flags['token-auth'] && !flags['deploy-token-auth'];
  refuseInapplicableFlags(kind, flags, site, usesSsh);

  const options = await installOptionsFrom(hostedFlags(kind), flags);
  const token = await findToken(kind, invocation);
  const path = `/${names.join('/')}`;
  setOption(options, 'git.url', formatGitUrl({ ...site, path: `${site.path}${path}.git` }));
  setOption(options, 'git.http.password', token);
  // GitLab nests groups, so its API URL cannot be derived from the repository's URL.
  const apiUrl = kind.type === 'gitlab' ? `${formatGitUrl(site)}/api/v4` : undefined;
  setOption(options, 'git.host', { type: kind.type, apiUrl, token });
  if (usesSsh) setOption(options, 'git.cluster.url', sshUrl({ ...site, path }, flags['ssh-hostname']));
  if (usesSsh && !flags['private-key-file'] && !flags['disable-secret-creation']) {
    setOption(options, 'git.cluster.deployKey', flags['read-write-key'] ? 'read-write' : 'read-only');
  }
  if (hosting.deployToken) setOption(options, 'git.cluster.http', { ...unmadeToken });
  return { ...resolveSpec(options), hosting };
}

/** The server's base URL. Its path is empty unless the server is hosted under a path prefix. */
function siteOf({ hostname }: HostKind, flags: FlagValues): GitUrl {
  const text = String(flags.hostname || hostname).trim();
  const url = parseGitUrl(`${text.includes('://') ? text : `https://${text}`}/`);
  if (!url || url.scheme === 'ssh' || url.username || url.password) {
    throw invalidInput('--hostname must look like host, host:port or https://host/path, with no login');
  }
  if (url.scheme === 'http' && !flags['allow-insecure-http']) {
    throw invalidInput('--hostname is not encrypted', 'Use https, or pass --allow-insecure-http.');
  }
  return { ...url, path: url.path.replace(/\/+$/, '') };
}

function namesOf({ type }: HostKind, flags: FlagValues): string[] {
  return ['owner', 'repository'].flatMap((flag) => {
    const text = String(flags[flag] ?? '').trim();
    if (!text) throw invalidInput(`--${flag} is required`);
    const name = flag === 'repository' ? text.replace(/\.git$/, '') : text;
    const parts = type === 'gitlab' ? name.split('/') : [name];
    if (parts.every((part) => /^(?!\.+$)[\w.-]{1,255}$/.test(part))) return parts;
    const subgroups = type === 'gitlab' ? ', with / after a group' : '';
    throw invalidInput(
      `--${flag} must be a name of letters, digits and _ . -${subgroups}`,
      'Spell it as its URL does.',
    );
  });
}

function visibilityOf(flags: FlagValues): Visibility | undefined {
  const implied = flags.private === undefined ? undefined : flags.private ? 'private' : 'public';
  if (flags.visibility === undefined) return implied;
  const named = visibilities.find((known) => known === flags.visibility);
  if (!named) throw invalidInput('--visibility must be private, internal or public');
  if (implied && implied !== named) throw invalidInput('--private contradicts --visibility', 'Leave --private out.');
  return named;
}

function teamsOf(kind: HostKind, flags: FlagValues): Hosting['teams'] {
  const teams = new Map<string, Role | undefined>();
  for (const entry of Array.isArray(flags.team) ? (flags.team as readonly string[]) : []) {
    const [, name, given] = /^(?!\.+(?::|$))([\w./-]+)(?::(.*))?$/.exec(entry) ?? [];
    const role = roles.find((known) => known === given);
    if (!name) throw invalidInput(`--team must be ${kind.team}, which ${JSON.stringify(entry)} is not`);
    if (given !== undefined && kind.type === 'gitea') {
      const remedy = 'A team on Gitea has one role for all its repositories. Set it there.';
      throw invalidInput(`--team ${name} takes no role`, remedy);
    }
    if (given !== undefined && !role)
      throw invalidInput(`The role in --team ${name} must be one of ${roles.join(', ')}`);
    if (teams.has(name) && teams.get(name) !== role) throw invalidInput(`--team ${name} is given with two roles`);
    teams.set(name, role);
  }
  return teams;
}

function refuseInapplicableFlags({ type }: HostKind, flags: FlagValues, { scheme }: GitUrl, usesSsh: boolean): void {
  const generation = Object.keys(generationFlags);
  const forSsh = [...generation, ...Object.keys(sshFlags), 'password', 'ssh-hostname', 'read-write-key'];
  const forSecret = [...forSsh.filter((name) => name !== 'ssh-hostname'), 'deploy-token-auth'];
  refuseInapplicable(flags, [
    [true, [scheme === 'http' ? 'ca-file' : 'allow-insecure-http'], `--hostname is an ${scheme} address`],
    [flags['token-auth'], ['deploy-token-auth'], "with --token-auth the cluster gets the host's token"],
    [!usesSsh, forSsh, 'with a token the cluster does not use SSH'],
    [flags['private-key-file'], generation, 'with --private-key-file no key is generated'],
    [flags['disable-secret-creation'], forSecret, 'with --disable-secret-creation the cluster is given no login'],
    [flags.personal && type !== 'gitlab', ['team'], 'a --personal repository has no teams'],
  ]);
}

async function findToken({ name, variable }: HostKind, { flags, terminal, signal }: Invocation): Promise<string> {
  const ask = (): Promise<string | undefined> => terminal.ask(`${name} token:`, { signal, secret: true });
  const token = process.env[variable]?.trim() || (flags.silent ? '' : (await ask())?.trim());
  if (!token) throw invalidInput(`bootstrap needs a token for ${name}`, `Set ${variable}.`);
  return token;
}
