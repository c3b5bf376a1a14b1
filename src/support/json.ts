/** Undefined when the bytes are not JSON. The parser's message is dropped, because it quotes them. */
export function parseJson(bytes: Uint8Array | string): unknown {
  try {
    return JSON.parse(typeof bytes === 'string' ? bytes.replace(/^\uFEFF/, '') : new TextDecoder().decode(bytes));
  } catch {
    return undefined;
  }
}
