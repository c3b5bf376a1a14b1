import type { Check } from './field.js';

const placeholders = ['subject', 'path', 'namespace'] as const;
const placeholder = /\{(\w+)\}/g;

export const checkTemplate: Check<string> = (template) => {
  if (template.trim() === '') return 'must not be blank';
  const known = [...template.matchAll(placeholder)].every(([, name]) => placeholders.some((each) => each === name));
  return known ? undefined : `may hold only the placeholders ${placeholders.map((name) => `{${name}}`).join(', ')}`;
};

/** Replaces in one pass, so that braces in a value are not read as placeholders. */
export function fillTemplate(
  template: string,
  values: Readonly<Record<(typeof placeholders)[number], string>>,
): string {
  return template.replace(placeholder, (_, name: keyof typeof values) => values[name]);
}
