/**
 * Matches a pattern in which `*` stands for any text, and `anyCharacter`, if given, for one character. It is not made
 * into a regular expression, which a pattern of many stars would keep busy for ever.
 */
export function matchesGlob(pattern: string, text: string, anyCharacter?: '?'): boolean {
  let ends = [0];
  for (const symbol of pattern.split('')) {
    const [first] = ends;
    if (first === undefined) return false;
    ends =
      symbol === '*'
        ? Array.from({ length: text.length - first + 1 }, (_, index) => first + index)
        : ends
            .filter((end) => end < text.length && (symbol === anyCharacter || symbol === text[end]))
            .map((end) => end + 1);
  }
  return ends.includes(text.length);
}
