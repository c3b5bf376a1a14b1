/** The first few, and how many more there are: `a, b and 3 more`. */
export function firstNames(names: readonly string[], max: number): string {
  return [names.slice(0, max).join(', '), ...restOf(names, max)].join(' ');
}

/** The same, with a line for each. */
export function firstLines(lines: readonly string[], max: number): string {
  return [...lines.slice(0, max), ...restOf(lines, max)].join('\n');
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

function restOf({ length }: readonly string[], max: number): string[] {
  return length > max ? [`and ${length - max} more`] : [];
}

/** Replaces control characters, which could rewrite a terminal. */
export function printable(line: string): string {
  return line.replace(/\p{C}/gu, '\ufffd');
}

/** Escapes characters that control the terminal or reverse the text. Dropping them would hide them from a reviewer. */
export function escapeInvisible(text: string): string {
  return text.replace(
    /[^\P{Cc}\t]|[\p{Cf}\p{Zl}\p{Zp}]/gu,
    (character) => `\\u{${character.codePointAt(0)?.toString(16)}}`,
  );
}
