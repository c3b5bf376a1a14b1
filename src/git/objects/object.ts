import { createHash } from 'node:crypto';
import { FluxstrapError } from '../../support/errors.js';

export type ObjectType = 'commit' | 'tree' | 'blob' | 'tag';

export interface GitObject {
  readonly type: ObjectType;
  readonly content: Buffer;
}

export const idBytes = 20;
export const maxObjectBytes = 32 * 1024 * 1024;

export function idOf(object: GitObject): string {
  return createHash('sha1').update(headerOf(object)).update(object.content).digest('hex');
}

export function blobOf(text: string): GitObject {
  return { type: 'blob', content: Buffer.from(text) };
}

export function headerOf({ type, content }: GitObject): Buffer {
  return Buffer.from(`${type} ${content.length}\0`);
}

/** `name` says which file or object has this size. */
export function checkSize(bytes: number, name: string): void {
  if (bytes <= maxObjectBytes) return;
  throw new FluxstrapError('invalid-input', {
    summary: `${name} is larger than 32 MiB, the limit for a file in Git`,
    remedy: 'Split it into smaller files.',
  });
}

export function damaged(detail: string): FluxstrapError {
  return new FluxstrapError('git', {
    summary: 'The data fetched from Git is damaged or incomplete',
    detail,
    remedy: 'Run again. If it fails again, check the repository with git fsck.',
  });
}
