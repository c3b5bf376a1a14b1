/** The first few, and how many more there are: `a, b and 3 more`. */
export function firstNames(names: readonly string[], most: number): string {
  return [names.slice(0, most).join(', '), ...restOf(names, most)].join(' ');
}

/** The same, with a line for each. */
export function firstLines(lines: readonly string[], most: number): string {
  return [...lines.slice(0, most), ...restOf(lines, most)].join('\n');
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

function restOf({ length }: readonly string[], most: number): string[] {
  return length > most ? [`and ${length - most} more`] : [];
}
