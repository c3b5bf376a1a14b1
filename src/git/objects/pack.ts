import { closeSync, openSync, readFileSync, readSync, statSync } from 'node:fs';
import { inflateSync } from 'node:zlib';
import { applyDelta } from './delta.js';
import { checkSize, damaged, type GitObject, idBytes, type ObjectType } from './object.js';

/** A whole object, or a delta against the entry at another offset. */
type Entry = { readonly data: Buffer } & ({ readonly type: ObjectType } | { readonly base: number });

const types: Readonly<Record<number, ObjectType>> = { 1: 'commit', 2: 'tree', 3: 'blob', 4: 'tag' };
const deltaByOffset = 6;
const idsStart = 8 + 256 * 4;
const maxHeaderBytes = 32;

/**
 * Reads a pack that Git has fetched, checked and indexed (version 2, see gitformat-pack(5)). Asking Git instead
 * would cost a process for each read.
 */
export class Pack {
  readonly #path: string;
  readonly #index: Buffer;
  readonly #count: number;
  /** Where each entry starts, in order, and where the last one ends. */
  readonly #bounds: Float64Array;

  constructor(indexPath: string) {
    this.#path = indexPath.replace(/idx$/, 'pack');
    this.#index = readFileSync(indexPath);
    this.#count = this.#index.readUInt32BE(idsStart - 4);
    const end = statSync(this.#path).size - idBytes;
    this.#bounds = new Float64Array(this.#count + 1).map((_, row) => (row < this.#count ? this.#offsetAt(row) : end));
    this.#bounds.sort();
  }

  offsetOf(id: string): number | undefined {
    const wanted = Buffer.from(id, 'hex');
    const compareTo = (row: number): number =>
      wanted.compare(this.#index, idsStart + row * idBytes, idsStart + (row + 1) * idBytes);
    const row = firstWhere(this.#count, (candidate) => compareTo(candidate) <= 0);
    return row < this.#count && compareTo(row) === 0 ? this.#offsetAt(row) : undefined;
  }

  /** `name` identifies the object in errors. */
  read(offset: number, name: string): GitObject {
    const file = openSync(this.#path, 'r');
    try {
      const deltas: Buffer[] = [];
      let entry = this.#entryAt(file, offset, name);
      while ('base' in entry) {
        if (deltas.push(entry.data) > this.#count) throw damaged(`The deltas for ${name} form a loop.`);
        entry = this.#entryAt(file, entry.base, name);
      }
      const content = deltas.reduceRight((base, delta) => applyDelta(base, delta, name), entry.data);
      return { type: entry.type, content };
    } finally {
      closeSync(file);
    }
  }

  #offsetAt(row: number): number {
    const offsetsStart = idsStart + this.#count * (idBytes + 4);
    const offset = this.#index.readUInt32BE(offsetsStart + row * 4);
    if (offset < 2 ** 31) return offset;
    return Number(this.#index.readBigUInt64BE(offsetsStart + this.#count * 4 + (offset - 2 ** 31) * 8));
  }

  #entryAt(file: number, offset: number, name: string): Entry {
    const header = readBytes(file, offset, maxHeaderBytes);
    let at = 0;
    let byte = header.readUInt8(at++);
    const code = (byte >> 4) & 0x07;
    let size = byte & 0x0f;
    for (let scale = 16; byte & 0x80; scale *= 128) {
      byte = header.readUInt8(at++);
      size += (byte & 0x7f) * scale;
    }
    checkSize(size, name);
    const end = this.#bounds[firstWhere(this.#count, (row) => (this.#bounds[row] ?? 0) > offset)] ?? 0;
    const dataFrom = (start: number): Buffer => inflateSync(readBytes(file, offset + start, end - offset - start));

    const type = types[code];
    if (type) return { type, data: dataFrom(at) };
    if (code === deltaByOffset) {
      let distance = -1;
      do {
        byte = header.readUInt8(at++);
        distance = (distance + 1) * 128 + (byte & 0x7f);
      } while (byte & 0x80);
      return { base: offset - distance, data: dataFrom(at) };
    }
    // Git completes each pack that it keeps, so a base named by its id is in this one.
    const base = this.offsetOf(header.toString('hex', at, at + idBytes));
    if (base === undefined) throw damaged(`The base of ${name} is missing.`);
    return { base, data: dataFrom(at + idBytes) };
  }
}

function readBytes(file: number, position: number, length: number): Buffer {
  const bytes = Buffer.alloc(length);
  return bytes.subarray(0, readSync(file, bytes, 0, length, position));
}

/** Binary search: the first row that passes, or `count`. */
function firstWhere(count: number, passes: (row: number) => boolean): number {
  let low = 0;
  for (let high = count; low < high; ) {
    const middle = (low + high) >>> 1;
    if (passes(middle)) high = middle;
    else low = middle + 1;
  }
  return low;
}
