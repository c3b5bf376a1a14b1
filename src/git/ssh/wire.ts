/** SSH's binary encoding (RFC 4251, section 5). */

export function uint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** Encodes each part as an SSH string: its length, and then its bytes. */
export function strings(...parts: readonly (string | Uint8Array)[]): Buffer {
  return Buffer.concat(parts.map((part) => Buffer.from(part)).flatMap((bytes) => [uint32(bytes.length), bytes]));
}

/** The content of an mpint, for an unsigned big-endian number. */
export function mpint(number: Uint8Array): Buffer {
  const digits = withoutLeadingZeros(number);
  return (digits[0] ?? 0) < 0x80 ? digits : Buffer.concat([Buffer.alloc(1), digits]);
}

export function withoutLeadingZeros(number: Uint8Array): Buffer {
  const first = number.findIndex((byte) => byte !== 0);
  return Buffer.from(first < 0 ? [] : number.subarray(first));
}

/** Throws a RangeError when the data ends early. */
export class WireReader {
  #rest: Buffer;

  constructor(data: Buffer) {
    this.#rest = data;
  }

  bytes(count: number): Buffer {
    if (count > this.#rest.length) throw new RangeError('The data ends early');
    const taken = this.#rest.subarray(0, count);
    this.#rest = this.#rest.subarray(count);
    return taken;
  }

  uint32(): number {
    return this.bytes(4).readUInt32BE();
  }

  string(): Buffer {
    return this.bytes(this.uint32());
  }

  text(): string {
    return this.string().toString();
  }
}
