import { ByteSink, type Memory } from "../../core/byte-sink.js";

export const WRITE_BLOCK_BYTES = 1024 * 1024;
/** A block is sealed at this size. The next starts a quarter larger, so that its last write seldom has to grow it. */
const SEALED_AT_BYTES = WRITE_BLOCK_BYTES / 2;
/** Text is encoded this many characters at a time: one call for many records, while they are still young. */
const TEXT_BATCH_LENGTH = 16 * 1024;

/** One value in each of a word's four bytes. */
enum Each {
  ONE = 0x01010101,
  LINE_FEED = 0x0a0a0a0a,
  HIGH_BIT = 0x80808080 | 0,
}

/** Has a high bit set if the word has a byte outside ASCII or a line feed, which alone becomes 0 and so borrows. */
function marksOf(word: number): number {
  return word | ((word ^ Each.LINE_FEED) - Each.ONE);
}

/** Gathers the text and bytes that an encoder writes into blocks, which its writer takes and sends on. */
export class OutputBuffer {
  /** Whether a block's worth is waiting for `take`. */
  full = false;
  private readonly sealed: Buffer[] = [];
  /** The bytes in all blocks before the open one, taken or not. */
  private sealedBytes = 0;
  private block = new ByteSink(0);
  private pendingText = "";

  /** All the bytes written so far. */
  get length(): number {
    this.encodePendingText();
    return this.sealedBytes + this.block.length;
  }

  /** As UTF-8. */
  text(text: string): void {
    this.pendingText += text;
    if (this.pendingText.length >= TEXT_BATCH_LENGTH) this.encodePendingText();
  }

  /** Copies them. */
  bytes(bytes: Uint8Array): void {
    this.encodePendingText();
    this.block.append(bytes);
    this.sealIfFull();
  }

  /** Writes the range and a line feed, if the range is ASCII and has none of its own. */
  asciiLine({ view: from }: Memory, start: number, end: number): boolean {
    this.encodePendingText();
    const { block } = this;
    const count = end - start;
    block.reserve(count + 1);
    const { view: to, length: at } = block;
    let marks = 0;
    let i = 0;
    for (; i + 8 <= count; i += 8) {
      const first = from.getInt32(start + i, true);
      const second = from.getInt32(start + i + 4, true);
      marks |= marksOf(first) | marksOf(second);
      to.setInt32(at + i, first, true);
      to.setInt32(at + i + 4, second, true);
    }
    for (; i < count; i++) {
      const byte = from.getUint8(start + i);
      marks |= marksOf(byte);
      to.setUint8(at + i, byte);
    }
    if ((marks & Each.HIGH_BIT) !== 0) return false;
    to.setUint8(at + count, 0x0a);
    block.length = at + count + 1;
    this.sealIfFull();
    return true;
  }

  /** Hands over what has been written, for the caller to keep. */
  take(): Buffer[] {
    this.encodePendingText();
    if (this.block.length > 0) this.seal(0);
    this.full = false;
    return this.sealed.splice(0);
  }

  private encodePendingText(): void {
    if (this.pendingText === "") return;
    this.block.text(this.pendingText);
    this.pendingText = "";
    this.sealIfFull();
  }

  private sealIfFull(): void {
    if (this.block.length < SEALED_AT_BYTES) return;
    this.seal(SEALED_AT_BYTES * 1.25);
    this.full = true;
  }

  private seal(nextCapacity: number): void {
    this.sealed.push(this.block.written());
    this.sealedBytes += this.block.length;
    this.block = new ByteSink(nextCapacity);
  }
}
