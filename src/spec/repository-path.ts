import { posix } from 'node:path';

export const howToMove = 'To move the cluster and its folder, set `moveFrom` to the old path.';

/** A path as Git trees spell it: no `.` segments, no outer slashes, and empty for the root. */
export function cleanPath(...parts: readonly string[]): string {
  const path = posix.join('.', ...parts).replace(/\/$/, '');
  return path === '.' ? '' : path;
}

export function checkPath(path: string): string | undefined {
  if (path.length > 1024) return 'must be at most 1024 characters long';
  if (/\p{Cc}/u.test(path)) return 'must be one line of text';
  if (path.includes('\\')) return 'must use forward slashes';
  const names = cleanPath(path).split('/');
  if (names[0] === '..') return 'must stay inside the repository';
  // Git also refuses the spellings that Windows and macOS take for .git.
  const isGitFolder = (name: string): boolean => /^(\.git|git~1)[. ]*(:|$)/i.test(name.replace(/\p{Cf}/gu, ''));
  return names.some(isGitFolder) ? 'must not pass through a folder named .git' : undefined;
}

/** Whether the clean path `inner` is `outer` or lies under it. */
export function isWithin(inner: string, outer: string): boolean {
  return outer === '' || inner === outer || inner.startsWith(`${outer}/`);
}
