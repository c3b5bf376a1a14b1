import { checkSize, damaged } from './object.js';

/** Rebuilds an object that a pack stores as copies from `base` and insertions. See gitformat-pack(5). */
export function applyDelta(base: Buffer, delta: Buffer, name: string): Buffer {
  let at = 0;
  const readSize = (): number => {
    let size = 0;
    for (let scale = 1, byte = 0x80; byte & 0x80; scale *= 128) {
      byte = delta.readUInt8(at++);
      size += (byte & 0x7f) * scale;
    }
    return size;
  };
  /** Each bit of `present` says whether one byte of the number is stored. */
  const readSparse = (present: number): number => {
    let value = 0;
    for (let place = 0; present >> place; place++) {
      if ((present >> place) & 1) value += delta.readUInt8(at++) * 256 ** place;
    }
    return value;
  };

  if (readSize() !== base.length) throw damaged(`The delta for ${name} does not fit its base.`);
  const size = readSize();
  checkSize(size, name);
  const result = Buffer.alloc(size);
  let filled = 0;
  while (at < delta.length) {
    const instruction = delta.readUInt8(at++);
    if (instruction & 0x80) {
      const start = readSparse(instruction & 0x0f);
      const length = readSparse((instruction >> 4) & 0x07) || 0x10000;
      filled += base.copy(result, filled, start, start + length);
    } else {
      filled += delta.copy(result, filled, at, at + instruction);
      at += instruction;
    }
  }
  if (filled !== size) throw damaged(`The delta for ${name} is cut short.`);
  return result;
}
