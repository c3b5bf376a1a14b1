/** The one place that takes logins out of text. Every error and every progress event passes through it. */

const proxyVariable = /^(https?|all)_proxy$/i;
/** A port and a path, as in `host:5000/app@sha256:…`, look like a password with a slash. */
const afterScheme = /\b([a-z][a-z\d+.-]{0,20}:\/\/)([^\s/:@]{0,4096}:(?!\d{1,5}\/)\S{0,4096}|[^\s/]{1,4096})@/gi;
/** `user:password@host`, but not `image:tag@sha256:…` or Git's `ref:name@{1}`. */
const withoutScheme = /(?<![^\s"'=(/])[^\s/:@"'=(]{1,256}:(?!\/\/|\d{1,5}\/)[^\s"]{1,4096}@(?!sha\d+:|\{)/g;

/** Over HTTP the user alone may be a token, so only an SSH URL keeps its user. `mask` takes the place of a login. */
export function withoutLogins(text: string, mask = ''): string {
  if (!text.includes('@')) return text;
  return proxyLogins()
    .reduce((rest, login) => rest.replaceAll(login, mask), text)
    .replace(afterScheme, (_, scheme: string, login: string) =>
      /^ssh:/i.test(scheme) ? `${scheme}${login.replace(/:.*/, '')}@` : scheme + mask,
    )
    .replace(withoutScheme, mask);
}

/** Programs quote a proxy's address when it is malformed, and then no pattern is sure to find its login. */
function proxyLogins(): string[] {
  return Object.entries(process.env).flatMap(([name, value = '']) =>
    proxyVariable.test(name) ? (/^(?:\w+:\/\/)?(.+@)/s.exec(value.trim())?.[1] ?? []) : [],
  );
}
