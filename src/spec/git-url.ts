export interface GitUrl {
  readonly scheme: 'http' | 'https' | 'ssh';
  readonly username: string | undefined;
  readonly password: string | undefined;
  /** With its brackets, if it is an IPv6 address. */
  readonly host: string;
  readonly port: string | undefined;
  /** Starts with a slash. */
  readonly path: string;
}

const host = String.raw`(?<host>\[[0-9A-Fa-f:.]+\]|\w[\w.-]*)`;
const urlPattern = new RegExp(
  String.raw`^(?<scheme>https?|ssh)://(?:(?<username>[^:/]*)(?::(?<password>[^/]*))?@)?${host}(?::(?<port>\d{1,5}))?(?<path>/[^?#]*)$`,
  'i',
);
const scpPattern = new RegExp(`^(?<username>[^@:/]+)@${host}:/?(?<path>[^?#/][^?#]*)$`);
const maxUrlLength = 2048;

/**
 * Reads a URL or an scp-style address. The URL class would normalise it, but the URL is written to Git,
 * where a different spelling would cause a commit.
 */
export function parseGitUrl(text: string): GitUrl | undefined {
  if (text.length > maxUrlLength || /\p{Cc}/u.test(text)) return undefined;
  const parts = (urlPattern.exec(text) ?? scpPattern.exec(text))?.groups;
  if (!parts?.host || !parts.path || Number(parts.port ?? 0) > 65_535) return undefined;
  // Rejects hosts such as 10.0.0.256, on which later steps would throw.
  if (!URL.canParse(`https://${parts.host}`)) return undefined;
  try {
    const [username, password] = [parts.username, parts.password].map((part) =>
      part ? decodeURIComponent(part) : undefined,
    );
    const scheme = (parts.scheme?.toLowerCase() ?? 'ssh') as GitUrl['scheme'];
    const path = (parts.scheme ? parts.path : `/${parts.path}`).replaceAll(' ', '%20');
    return { scheme, username, password, host: parts.host, port: parts.port, path };
  } catch {
    return undefined;
  }
}

/** Omits the password, and includes the user only in an SSH URL. */
export function formatGitUrl({ scheme, username, host, port, path }: GitUrl): string {
  const user = scheme === 'ssh' && username ? `${encodeURIComponent(username)}@` : '';
  return `${scheme}://${user}${host}${port ? `:${port}` : ''}${path}`;
}

/** Whether two addresses name one repository, whatever the protocol. */
export function sameRepository(a: string, b: string): boolean {
  const [left, right] = [parseGitUrl(a), parseGitUrl(b)];
  if (!left || !right) return a === b;
  const hostAndPath = (url: GitUrl): string => `${url.host.toLowerCase()}${url.path.replace(/(\.git)?\/?$/, '')}`;
  return hostAndPath(left) === hostAndPath(right) && (left.scheme !== right.scheme || left.port === right.port);
}

/** The rules of `git check-ref-format --branch`. */
export function checkBranch(name: string): string | undefined {
  const forbidden = /[\p{Cc} ~^:?*[\\]|\.\.|@\{|\/\/|^[-/]|[/.]$|(^|\/)\.|\.lock(\/|$)|^(@|HEAD)$/u;
  return name.length > 1024 || forbidden.test(name) ? 'must be a name that Git allows for a branch' : undefined;
}

/** Parses an address that has already passed the checks of its option. */
export function checkedUrl(text: string): GitUrl {
  const parsed = parseGitUrl(text);
  if (!parsed) throw new TypeError('The URL was not checked');
  return parsed;
}
