import { pemText, positiveInteger, secretToken } from './checks.js';
import type { Fields, Filled } from './field.js';
import { formatGitUrl, type GitUrl, parseGitUrl } from './git-url.js';

/** The options for the API of the service that hosts the repository. */

export const githubApi = 'https://api.github.com';

export const hostFields = {
  type: {
    type: 'string',
    oneOf: ['github', 'gitlab', 'gitea'],
    doc: 'The kind of Git host. Detected for github.com and gitlab.com, and when a GitHub App is used.',
  },
  apiUrl: {
    type: 'string',
    tidy: (text) => text.trim().replace(/(?<=.)\/$/, ''),
    // Not checkText, which would quote a password in the URL.
    check: (text) => {
      const url = parseGitUrl(`${text}/`);
      const isPlain = url && url.scheme !== 'ssh' && !url.username && !url.password;
      return isPlain ? undefined : 'must look like https://host/api/v1, with no login';
    },
    doc: "The base URL of the host's API. If unset, derived from `git.host.type` and `git.url`.",
  },
  token: {
    ...secretToken,
    doc: 'The API token. If unset, the password or GitHub App that pushes. It is also used to push if there is no other credential, and never reaches the cluster.',
  },
} as const satisfies Fields;

export const githubAppFields = {
  appId: { type: 'number', required: true, check: positiveInteger, doc: 'The ID of the GitHub App.' },
  installationId: {
    type: 'number',
    check: positiveInteger,
    doc: "The ID of the App's installation. If unset, it is looked up.",
  },
  privateKey: { ...pemText, required: true, sensitive: true, doc: "The App's private key, as PEM." },
} as const satisfies Fields;

export type HostOptions = Filled<typeof hostFields>;
export type AppOptions = Filled<typeof githubAppFields>;
export type HostType = NonNullable<HostOptions['type']>;

/** Where a repository is in its host's API. */
export interface HostLocation {
  readonly type: HostType;
  /** With /api/v3, /api/v4 or /api/v1 where it applies. */
  readonly apiUrl: string;
  /** `owner/name`, with subgroups on GitLab. */
  readonly repository: string;
}

export interface AppLogin extends AppOptions, Omit<HostLocation, 'type'> {
  readonly kind: 'github-app';
}

export interface HostSpec extends HostLocation {
  readonly login: { readonly kind: 'token'; readonly token: string } | AppLogin;
  readonly certificateAuthority: string | undefined;
}

const publicHosts: readonly (readonly [RegExp, HostType, string])[] = [
  [/^(?:www\.|ssh\.)?github\.com$/i, 'github', githubApi],
  [/^(?:www\.|altssh\.)?gitlab\.com$/i, 'gitlab', 'https://gitlab.com/api/v4'],
];
const apiPaths = { github: '/api/v3', gitlab: '/api/v4', gitea: '/api/v1' };

export function hostTypeOf({ host }: GitUrl): HostType | undefined {
  return publicHosts.find(([name]) => name.test(host))?.[1];
}

export function locationOf(url: GitUrl, type: HostType, givenApi: string | undefined): HostLocation {
  const path = url.path.replace(/(\.git)?\/?$/, '');
  // A server may be hosted under a path prefix, which its SSH URLs lack. Only GitLab nests its repositories.
  const apiBase = parseGitUrl(`${givenApi ?? ''}/`)?.path.replace(/\/api\/v\d+\/$/, '') ?? '';
  const nestedBase = url.scheme !== 'ssh' && path.startsWith(`${apiBase}/`) ? apiBase : '';
  const base = type === 'gitlab' ? nestedBase : path.split('/').slice(0, -2).join('/');
  const site = url.scheme === 'ssh' ? { ...url, scheme: 'https' as const, port: undefined } : url;
  const apiUrl =
    givenApi ??
    publicHosts.find(([name, known]) => known === type && name.test(url.host))?.[2] ??
    formatGitUrl({ ...site, path: base + apiPaths[type] });
  return { type, apiUrl, repository: path.slice(base.length + 1) };
}

export function appLogin(app: AppOptions, url: GitUrl, host: HostOptions | undefined): AppLogin {
  const { apiUrl, repository } = locationOf(url, 'github', host?.apiUrl);
  return { kind: 'github-app', ...app, apiUrl, repository };
}
