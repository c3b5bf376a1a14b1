/** Go's patterns for a name: `*`, `?`, classes such as `[^a-c]`, and backslash escapes. */

type Token = '*' | ((character: string) => boolean);

const member = String.raw`\\.|[^\]\\-]`;
const ranges = new RegExp(`(${member})(?:-(${member}))?`, 'gsuy');

/**
 * A test that takes at most the pattern's length times the name's in steps, unlike a regular expression with many stars.
 * A malformed pattern matches nothing.
 */
export function compileGlob(pattern: string): (name: string) => boolean {
  const tokens = tokensOf(pattern);
  return (name) => {
    if (!tokens) return false;
    const characters = [...name];
    // After a mismatch, only the latest star needs to take one more character.
    let [next, afterStar, starEnd] = [0, -1, 0];
    for (let at = 0; at < characters.length; ) {
      const token = tokens[next];
      if (token === '*') [afterStar, starEnd] = [++next, at];
      else if (token?.(characters[at] ?? '')) [next, at] = [next + 1, at + 1];
      else if (afterStar >= 0) [next, at] = [afterStar, ++starEnd];
      else return false;
    }
    return tokens.slice(next).every((token) => token === '*');
  };
}

function tokensOf(pattern: string): Token[] | undefined {
  const tokens: Token[] = [];
  const codeOf = (text: string): number => [...text].at(-1)?.codePointAt(0) ?? 0;
  for (const [text, negation, members] of pattern.matchAll(/\[(\^?)((?:\\.|[^\]\\])*)\]?|\\.|./gsu)) {
    if (members !== undefined) {
      const found = [...members.matchAll(ranges)];
      const isWhole = text === `[${negation}${found.map(([range]) => range).join('')}]`;
      if (!isWhole || found.length === 0) return undefined;
      const has = (code: number): boolean =>
        found.some(([, from = '', to = from]) => codeOf(from) <= code && code <= codeOf(to));
      tokens.push((character) => has(codeOf(character)) !== Boolean(negation));
    } else if (text === '\\') return undefined;
    else tokens.push(text === '*' ? text : (character) => text === '?' || character === [...text].at(-1));
  }
  return tokens;
}
