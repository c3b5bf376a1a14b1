import { decode, ExtData, encode } from '@msgpack/msgpack';
import { describe, expect, test } from 'vitest';
import { decodeObject, decodeSavedState, encodeObject } from '../../../../src/terraform/plugin/codec.js';
import type { Attribute, Attributes, ValueType } from '../../../../src/terraform/plugin/types.js';
import { isKnown, type ObjectValue, unknown, type Value } from '../../../../src/terraform/plugin/value.js';
import { type Random, seeded } from '../../../support/random.js';

const typed = (type: ValueType, traits: Partial<Attribute> = {}): Attribute => ({ type, description: '', ...traits });
const several = <T>(random: Random, make: (index: number) => T) =>
  Array.from({ length: random.integer(0, 4) }, (_, index) => make(index));

function someType(random: Random): ValueType {
  if (random.chance(0.6)) return random.pick(['string', 'number', 'bool'] as const);
  return [random.pick(['list', 'set', 'map'] as const), someType(random)];
}

function someAttributes(random: Random, depth = 0): Attributes {
  const attribute = () =>
    depth < 3 && random.chance(0.3)
      ? { description: '', nested: someAttributes(random, depth + 1) }
      : typed(someType(random));
  return Object.fromEntries(several(random, (index) => [`a${index}`, attribute()]));
}

function someText(random: Random) {
  if (random.chance(0.4)) return random.pick(['', '__proto__', 'constructor', 'toString', ':', '1', 'null']);
  return random.pick(['', '\ufeff']) + random.text('a \n\0"é世😀', 1, 5).repeat(random.pick([1, 300]));
}

function someValue(random: Random, { type, nested }: Attribute, gaps: readonly Value[]): Value {
  if (random.chance(0.15)) return random.pick(gaps);
  if (!type) return someObject(random, nested ?? {}, gaps);
  if (type === 'string') return someText(random);
  if (type === 'bool') return random.chance();
  if (type === 'number') return random.pick([0, -1, 255, 2 ** 32, 2 ** 53, -1e30, 0.1, random.fraction()]);
  const items = several(random, () => someValue(random, typed(type[1]), gaps));
  return type[0] === 'map' ? Object.fromEntries(items.map((item) => [someText(random), item])) : items;
}

function someObject(random: Random, attributes: Attributes, gaps: readonly Value[]): ObjectValue {
  return Object.fromEntries(Object.entries(attributes).map(([name, one]) => [name, someValue(random, one, gaps)]));
}

const spelled = (value: unknown) => JSON.stringify(value, (_, item) => (item === unknown ? '<unknown>' : item));

describe('any value of any schema', () => {
  const seeds = Array.from({ length: 300 }, (_, seed) => seed);

  test('survives the wire', () => {
    for (const seed of seeds) {
      const random = seeded(seed);
      const attributes = someAttributes(random);
      const value = someObject(random, attributes, [null, unknown]);
      expect(spelled(decodeObject(encodeObject(value, attributes), attributes)), `seed ${seed}`).toBe(spelled(value));
      expect(isKnown(value), `seed ${seed}`).toBe(!spelled(value).includes('<unknown>'));
    }
  });

  test('survives the state file', () => {
    for (const seed of seeds) {
      const random = seeded(seed);
      const attributes = someAttributes(random);
      const json = spelled(someObject(random, attributes, [null]));
      expect(spelled(decodeSavedState(Buffer.from(json), attributes)), `seed ${seed}`).toBe(json);
    }
  });

  test('is refused when its bytes are cut short', () => {
    for (const seed of seeds) {
      const random = seeded(seed);
      const attributes = someAttributes(random);
      const wire = encodeObject(someObject(random, attributes, [null, unknown]), attributes);
      if (wire.length < 2) continue;
      const cut = wire.subarray(0, random.integer(1, wire.length - 1));
      expect(() => decodeObject(cut, attributes), `seed ${seed}`).toThrow();
    }
  });

  test('loses a write-only attribute at any depth, and nothing else', () => {
    for (const seed of seeds) {
      const random = seeded(seed);
      const nest = (depth: number): [Attributes, ObjectValue, ObjectValue] => {
        const attributes = someAttributes(random);
        const value = someObject(random, attributes, [null]);
        const [nested, given, kept] = depth > 0 ? nest(depth - 1) : [{}, null, null];
        const secret = typed(someType(random), { writeOnly: true });
        return [
          { ...attributes, inner: { description: '', nested }, secret },
          { ...value, inner: given, secret: someValue(random, secret, [unknown]) },
          { ...value, inner: kept, secret: null },
        ];
      };
      const [attributes, given, kept] = nest(random.integer(0, 3));
      expect(spelled(decodeObject(encodeObject(given, attributes), attributes)), `seed ${seed}`).toBe(spelled(kept));
    }
  });
});

test('any number goes out as an exact integer or as decimal text, and comes back the same', () => {
  const random = seeded('numbers');
  const attributes = { size: typed('number') };
  for (let round = 0; round < 1000; round++) {
    const drawn = (random.fraction() - 0.5) * 10 ** random.integer(-20, 30);
    const size = random.pick([drawn, Math.ceil(Math.abs(drawn)), -(2 ** random.integer(0, 64))]);
    const wire = encodeObject({ size }, attributes);
    expect(decode(wire)).toEqual({ size: Number.isSafeInteger(size) ? size : String(size) });
    // The types 0xca and 0xcb are floats, which Terraform would compare by their binary value.
    expect([0xca, 0xcb]).not.toContain(wire[6]);
    expect(decodeObject(wire, attributes)).toEqual({ size });
  }
});

const attributes = {
  size: typed('number'),
  tags: typed(['list', 'string']),
  token: typed('string', { writeOnly: true }),
  login: { description: '', nested: { user: typed('string'), password: typed('string', { writeOnly: true }) } },
};
const empty = { size: null, tags: null, token: null, login: null };

test('every extension is unknown, at any depth', () => {
  const refined = new ExtData(12, encode({ 1: false }));
  const wire = encode({ tags: ['a', refined], login: new ExtData(0, Uint8Array.of(0)) });
  expect(decodeObject(wire, attributes)).toEqual({ ...empty, tags: ['a', unknown], login: unknown });
});

test('an unknown value is written as extension 0', () => {
  expect(Buffer.from(encodeObject({ a: unknown }, { a: typed('string') })).toString('hex')).toBe('81a161d40000');
});

test('a resource that does not exist is null', () => {
  expect([...encodeObject(undefined, attributes)]).toEqual([0xc0]);
  expect(decodeObject(Uint8Array.of(0xc0), attributes)).toBeUndefined();
});

test('write-only values are read but never written', () => {
  const config = { ...empty, token: 't', login: { user: 'u', password: 'p' } };
  expect(decodeObject(encode(config), attributes)).toEqual(config);
  expect(decode(encodeObject(config, attributes))).toEqual({ ...empty, login: { user: 'u', password: null } });
});

test('a saved state gains the absent attributes and loses the undeclared ones', () => {
  const saved = Buffer.from('{"gone": 1, "login": {"user": "u", "gone": 2}}');
  expect(decodeSavedState(saved, attributes)).toEqual({ ...empty, login: { user: 'u', password: null } });
});

test.each([
  ['{"login": {"user": ["hunter2"]}}', ['login', 'user']],
  ['{"size": "hunter2"}', ['size']],
  ['{"tags": {"hunter2": "a"}}', ['tags']],
  ['{"login": "hunter2"}', ['login']],
  ['{"hunter2', undefined],
])('the saved state %s is refused without being quoted', (json, path) => {
  const diagnostic = { severity: 'error', summary: expect.any(String), detail: expect.not.stringContaining('hunter2') };
  expect(() => decodeSavedState(Buffer.from(json), attributes)).toThrow(
    expect.objectContaining({ diagnostic: { ...diagnostic, path } }),
  );
});
