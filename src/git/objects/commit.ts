import type { Committer } from '../types.js';
import type { GitObject } from './object.js';

export interface CommitFields extends Committer {
  readonly tree: string;
  readonly parents: readonly string[];
  readonly message: string;
}

/** Every commit that we push is made here. */
export async function createCommit({ tree, parents, author, signer, message }: CommitFields): Promise<GitObject> {
  const person = `${plain(author.name)} <${plain(author.email)}> ${Math.floor(Date.now() / 1000)} +0000`;
  const headers = [
    `tree ${tree}`,
    ...parents.map((parent) => `parent ${parent}`),
    `author ${person}`,
    `committer ${person}`,
  ];
  const body = message.replaceAll('\0', '').trimEnd();
  const encode = (lines: readonly string[]): Buffer => Buffer.from(`${lines.join('\n')}\n\n${body}\n`);
  const signature = await signer?.(encode(headers));
  // Git uses this header for SSH signatures too. A leading space continues a header.
  const signed = signature === undefined ? [] : [`gpgsig ${signature.trimEnd().replaceAll('\n', '\n ')}`];
  return { type: 'commit', content: encode([...headers, ...signed]) };
}

/** The ids that a commit or tag gives under one header. */
export function linksOf({ content }: GitObject, header: 'tree' | 'parent' | 'object' | 'committer'): string[] {
  const end = content.indexOf('\n\n');
  return content
    .toString('latin1', 0, end < 0 ? undefined : end)
    .split('\n')
    .filter((line) => line.startsWith(`${header} `))
    .map((line) => line.slice(header.length + 1));
}

/** Drops the characters that delimit a name or email in a commit, as Git does, because they cannot be escaped. */
function plain(text: string): string {
  return text
    .replace(/[<>]/g, '')
    .replace(/\p{Cc}+/gu, ' ')
    .trim();
}
