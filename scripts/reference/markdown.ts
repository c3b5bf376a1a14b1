export const generatedNote = '<!-- Written by "npm run reference" from the declarations in src/. Edit those. -->';

export function table(heads: readonly string[], rows: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]): string =>
    `| ${cells.map((cell) => cell.replaceAll('|', '\\|')).join(' | ')} |`;
  return [line(heads), `|${heads.map(() => '---|').join('')}`, ...rows.map(line)].join('\n');
}

export function page(blocks: readonly (string | false)[]): string {
  return `${blocks.filter(Boolean).join('\n\n')}\n`;
}
