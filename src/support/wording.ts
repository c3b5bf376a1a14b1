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
