import { JobFailureError } from "./errors.js";

/** Keys are read four bytes at a time, so whatever holds one has this many readable bytes after it. */
export const WORD_PADDING = 3;

/** Offsets are kept in 32-bit signed integers. */
const MAX_SINK_BYTES = 2 ** 31 - 1;

/** The same memory seen two ways: single bytes and text through `bytes`, words through `view`. */
export interface Memory {
  readonly bytes: Buffer;
  readonly view: DataView;
}

/** A short cut for a string that is only passing through, which saves making it. */
export interface TextTaker {
  /** The range holds Latin-1. On false nothing has changed, and the string must be made. */
  takeText(source: Memory, start: number, end: number): boolean;
}

export function memoryOf({ buffer, byteOffset, byteLength }: Uint8Array): Memory {
  return {
    bytes: Buffer.from(buffer, byteOffset, byteLength),
    view: new DataView(buffer, byteOffset, byteLength),
  };
}

/** A growing buffer. Writers call `reserve`, fill `bytes` themselves and move `length` on. */
export class ByteSink implements Memory {
  bytes: Buffer;
  view: DataView;
  length = 0;
  private capacity: number;

  constructor(capacity = 256) {
    this.bytes = Buffer.allocUnsafeSlow(capacity + WORD_PADDING);
    this.view = new DataView(this.bytes.buffer);
    this.capacity = capacity;
  }

  /** May replace `bytes` and `view`. */
  reserve(count: number): void {
    if (this.length + count > this.capacity) this.grow(this.length + count);
  }

  byte(value: number): void {
    this.reserve(1);
    this.bytes[this.length++] = value;
  }

  append(source: Uint8Array): void {
    this.reserve(source.length);
    this.bytes.set(source, this.length);
    this.length += source.length;
  }

  /** As UTF-8. */
  text(text: string): void {
    // Three bytes a character is the most that UTF-8 needs, so the text is measured only when room may be short.
    if (this.length + text.length * 3 > this.capacity) this.reserve(Buffer.byteLength(text));
    this.length += this.bytes.write(text, this.length);
  }

  /** Like `append`, with no allocation for a short range. `WORD_PADDING` must follow the range. */
  copy(source: Memory, start: number, end: number): void {
    const count = end - start;
    if (count > 256) {
      this.append(source.bytes.subarray(start, end));
      return;
    }
    this.reserve(count);
    const from = source.view;
    const to = this.view;
    const at = this.length;
    let i = 0;
    for (; i + 16 <= count; i += 16) {
      to.setInt32(at + i, from.getInt32(start + i, true), true);
      to.setInt32(at + i + 4, from.getInt32(start + i + 4, true), true);
      to.setInt32(at + i + 8, from.getInt32(start + i + 8, true), true);
      to.setInt32(at + i + 12, from.getInt32(start + i + 12, true), true);
    }
    for (; i < count; i += 4) to.setInt32(at + i, from.getInt32(start + i, true), true);
    this.length = at + count;
  }

  /** Shares memory with the sink. */
  written(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  private grow(needed: number): void {
    const most = MAX_SINK_BYTES - WORD_PADDING;
    if (needed > most) {
      throw new JobFailureError(
        "More than 2 GiB was emitted before any of it could be stored. " +
          "Emit less from one record or hook, or lower `sortMemoryBytes`.",
      );
    }
    // Grows fourfold: the system gives memory only to pages that are written, so a large step costs little and saves
    // copies.
    this.capacity = Math.min(most, Math.max(needed + 64, this.capacity * 4));
    const bytes = Buffer.allocUnsafeSlow(this.capacity + WORD_PADDING);
    bytes.set(this.written());
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer);
  }
}
