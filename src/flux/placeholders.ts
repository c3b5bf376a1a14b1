import { sha256 } from '../support/digest.js';

/**
 * A placeholder stands for a value that we cannot read, such as ciphertext. It is a valid name, so it passes through
 * kustomize and helm, and shows in their output wherever the value would. Equal placeholders stand for equal values.
 */

const form = /fxunknown[sl][0-9a-f]{10}/gi;

/** `isShort` says that the value could be a word such as `false` or `0`, which a template treats unlike other text. */
export function placeholderFor(identity: string, isShort = false): string {
  return `fxunknown${isShort ? 's' : 'l'}${sha256(identity).slice(0, 10)}`;
}

export function placeholdersIn(value: unknown): string[] {
  const text = typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
  return text.match(form) ?? [];
}

export function hasPlaceholder(value: unknown): boolean {
  return placeholdersIn(value).length > 0;
}

export function isShortPlaceholder(placeholder: string): boolean {
  return placeholder.startsWith('fxunknowns');
}

export function replacePlaceholders(text: string, replacement: string): string {
  return text.replace(form, replacement);
}
