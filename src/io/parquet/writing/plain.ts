/// <reference lib="es2024.string" />
import type { ByteSink } from "../../../core/byte-sink.js";
import { Physical, type Stored } from "../types/leaf.js";

/** Below this length, a loop copies ASCII faster than a call into Node. */
const SHORT_TEXT = 20;
/** From this length, text is measured before room is made for it. */
const LONG_TEXT = 4096;

/** The Node internal behind `Buffer`'s `write`, whose checks of its arguments double the time. */
interface Utf8Buffer extends Buffer {
  utf8Write(text: string, at: number, length: number): number;
}

/** Writes one value in Parquet's plain encoding, except that a boolean takes a byte until its page is packed. */
export function writePlain(sink: ByteSink, physical: Physical, value: Stored): void {
  if (typeof value === "string") {
    writeText(sink, value);
    return;
  }
  sink.reserve(8);
  const { view, length: at } = sink;
  if (physical === Physical.DOUBLE) {
    view.setFloat64(at, value as number, true);
    sink.length = at + 8;
  } else if (physical === Physical.INT64) {
    if (typeof value === "bigint") view.setBigInt64(at, value, true);
    else {
      view.setInt32(at, (value as number) | 0, true);
      view.setInt32(at + 4, Math.floor((value as number) / 2 ** 32), true);
    }
    sink.length = at + 8;
  } else if (typeof value === "number") {
    if (physical === Physical.INT32) view.setInt32(at, value, true);
    else view.setFloat32(at, value, true);
    sink.length = at + 4;
  } else if (typeof value === "boolean") {
    view.setUint8(at, value ? 1 : 0);
    sink.length = at + 1;
  } else {
    if (physical === Physical.BYTE_ARRAY) {
      view.setInt32(at, (value as Uint8Array).length, true);
      sink.length = at + 4;
    }
    sink.append(value as Uint8Array);
  }
}

/** Returns false if the string has half of a surrogate pair, which UTF-8 can't hold. */
export function writeText(sink: ByteSink, value: string): boolean {
  // Tells V8 that it is a string. Otherwise each property is looked up again for each of its many layouts of strings.
  const text = `${value}`;
  const count = text.length;
  // Three bytes a character is the most that UTF-8 needs.
  sink.reserve(4 + (count < LONG_TEXT ? 3 * count : Buffer.byteLength(text)));
  const { bytes } = sink;
  const start = sink.length + 4;
  let size = 0;
  if (count < SHORT_TEXT) {
    for (; size < count; size++) {
      const unit = String.prototype.charCodeAt.call(text, size);
      if (unit >= 0x80) break;
      bytes[start + size] = unit;
    }
  }
  if (size < count) size = (bytes as Utf8Buffer).utf8Write(text, start, bytes.length - start);
  sink.view.setInt32(start - 4, size, true);
  sink.length = start + size;
  return size === count || text.isWellFormed();
}
