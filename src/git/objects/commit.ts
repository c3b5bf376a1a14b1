import type { Author } from '../types.js';
import type { GitObject } from './object.js';

export interface CommitFields {
  readonly tree: string;
  readonly parent: string | undefined;
  readonly author: Author;
  readonly message: string;
}

/** Every commit that we push is made here. */
export function createCommit({ tree, parent, author, message }: CommitFields): GitObject {
  const person = `${plain(author.name)} <${plain(author.email)}> ${Math.floor(Date.now() / 1000)} +0000`;
  const headers = [`tree ${tree}`, ...(parent ? [`parent ${parent}`] : []), `author ${person}`, `committer ${person}`];
  const body = message.replaceAll('\0', '').trimEnd();
  return { type: 'commit', content: Buffer.from(`${headers.join('\n')}\n\n${body}\n`) };
}

/** The ids that a commit or tag gives under one header. */
export function linksOf({ content }: GitObject, header: 'tree' | 'parent' | 'object'): string[] {
  const end = content.indexOf('\n\n');
  return content
    .toString('latin1', 0, end < 0 ? undefined : end)
    .split('\n')
    .filter((line) => line.startsWith(`${header} `))
    .map((line) => line.slice(header.length + 1));
}

/** Git has no escapes for the characters that delimit a person, and drops them too. */
function plain(text: string): string {
  return text
    .replace(/[<>]/g, '')
    .replace(/\p{Cc}+/gu, ' ')
    .trim();
}
