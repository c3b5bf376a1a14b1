import { expect, test } from 'vitest';
import { decodeMemory, decodePriorMemory, encodeMemory } from '../../../../src/terraform/plugin/memory.js';

const base64 = (text: string) => Buffer.from(text).toString('base64');

test('memory is a JSON object of base64 values that are JSON', () => {
  const bytes = encodeMemory(Object.fromEntries([['__proto__', 'é"']]));
  expect(Buffer.from(bytes).toString()).toBe(`{"__proto__":"${base64('"é\\""')}"}`);
  expect(Object.entries(decodeMemory(bytes))).toEqual([['__proto__', 'é"']]);
  expect(encodeMemory({})).toHaveLength(0);
});

test("a plan's memory also holds the prior one", () => {
  const planned = encodeMemory({ a: 'new' }, { a: 'old', b: 'old' });
  expect(decodeMemory(planned)).toEqual({ a: 'new' });
  expect(decodePriorMemory(planned)).toEqual({ a: 'old', b: 'old' });
  expect(decodePriorMemory(encodeMemory({ a: 'new' }, {}))).toEqual({});
  expect(decodePriorMemory(encodeMemory({ a: 'saved' }))).toEqual({ a: 'saved' });
});

test('what other providers left is ignored', () => {
  const foreign = { '.import_before_read': base64('"x"'), object: base64('{}'), raw: '!', sdk: {}, a: base64('"b"') };
  expect(decodeMemory(Buffer.from(JSON.stringify(foreign)))).toEqual({ a: 'b' });
  for (const text of ['', 'null', '[1]', '{"a', '\0']) expect(decodeMemory(Buffer.from(text))).toEqual({});
});
