const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const MINUS = 0x2d;
const POINT = 0x2e;
const ZERO = 0x30;
const NINE = 0x39;
const TRUE = wordOf("true");
const FALS = wordOf("fals");
const NULL = wordOf("null");

/** From this length on, V8 makes a substring a view that keeps the whole text alive. */
const SHORTEST_VIEW = 13;
/** Longer text that isn't ASCII is decoded faster with the rest of its block. */
const LONGEST_DECODED_BYTES = 300;
/** A double holds any integer of this many digits, so dividing it by a power of ten rounds only once. */
const EXACT_DIGITS = 15;
const POWERS_OF_TEN = Float64Array.from({ length: EXACT_DIGITS + 1 }, (_, power) => Number(`1e${power}`));
/** Leaves out the integers that a number may not hold. */
const NUMBER = /-?(?:0|[1-9]\d{0,14})(?:\.\d+)?(?:[eE][+-]?\d+)?/y;

/** The Node internals behind `Buffer`'s `toString`, whose checks of its arguments double the time. */
interface SlicingBuffer extends Buffer {
  latin1Slice(start: number, end: number): string;
  utf8Slice(start: number, end: number): string;
}

/** At least four bytes, as the words that `skipWords` compares. The last word may overlap the one before. */
export class Words {
  readonly length: number;
  readonly words: Int32Array;

  constructor(text: string) {
    const bytes = Buffer.from(text);
    this.length = bytes.length;
    this.words = Int32Array.from({ length: Math.ceil(bytes.length / 4) }, (_, word) =>
      bytes.readInt32LE(Math.min(4 * word, bytes.length - 4)),
    );
  }
}

/**
 * Reads JSON's scalars straight from UTF-8. ASCII values become one-byte strings, even if others in the block aren't,
 * and none keeps the block alive. Where it meets anything else, valid or not, it gives undefined or false, and leaves
 * the verdict to `JSON.parse`. A token may end past `end`, which the caller must check.
 */
export class JsonTokens {
  at = 0;
  /** Where white space stops being skipped. */
  end = 0;
  /** A character for each byte. */
  readonly latin1: string;
  private readonly bytes: SlicingBuffer;
  private readonly view: DataView;
  /** The last index from which a word can be read. */
  private readonly lastWord: number;

  constructor(bytes: Buffer) {
    this.bytes = bytes as SlicingBuffer;
    this.latin1 = bytes.toString("latin1");
    // Reaches a little further where it can, so that a value at the very end is read like any other.
    const length = Math.min(bytes.length + 3, bytes.buffer.byteLength - bytes.byteOffset);
    this.view = new DataView(bytes.buffer, bytes.byteOffset, length);
    this.lastWord = length - 4;
  }

  /** Returns the byte after it, or -1 at the end. */
  skipSpace(): number {
    for (; this.at < this.end; this.at++) {
      const byte = this.view.getUint8(this.at);
      if (byte > 0x20 || (byte !== 0x20 && byte !== 0x0a && byte !== 0x0d && byte !== 0x09)) return byte;
    }
    return -1;
  }

  skipByte(byte: number): boolean {
    if (this.skipSpace() !== byte) return false;
    this.at++;
    return true;
  }

  skipWords({ words, length }: Words): boolean {
    this.skipSpace();
    const { view, at } = this;
    const last = at + length - 4;
    if (last > this.lastWord) return false;
    for (let word = 0; word < words.length; word++)
      if (view.getInt32(Math.min(at + 4 * word, last), true) !== words[word]) return false;
    this.at = at + length;
    return true;
  }

  /** With `asDigits`, a number is given as its text. */
  scalar(asDigits: boolean): string | number | boolean | null | undefined {
    const first = this.skipSpace();
    if (first === QUOTE) return this.string();
    if (first <= NINE) return asDigits ? this.digits() : this.number();
    if (this.at > this.lastWord) return undefined;
    const word = this.view.getInt32(this.at, true);
    this.at += 4;
    if (word === FALS) return this.latin1[this.at++] === "e" ? false : undefined;
    return word === TRUE ? true : word === NULL ? null : undefined;
  }

  private string(): string | undefined {
    const { view, lastWord } = this;
    const start = this.at + 1;
    let end = start;
    let highBits = 0;
    let hasEscapes = false;
    for (;;) {
      if (end > lastWord) return undefined;
      const word = view.getInt32(end, true);
      // Sets the top bit of the first byte that is a control character, a quote or a backslash, and of none before it.
      const stops =
        (((word ^ 0x02020202) - 0x21212121) | ((word ^ 0x5c5c5c5c) - 0x01010101)) & ~word & 0x80808080;
      if (stops === 0) {
        highBits |= word;
        end += 4;
        continue;
      }
      const before = (stops - 1) & ~stops;
      highBits |= word & before;
      end += (32 - Math.clz32(before)) >>> 3;
      const stop = view.getUint8(end);
      if (stop === QUOTE) break;
      if (stop !== BACKSLASH) return undefined;
      hasEscapes = true;
      end += 2;
    }
    if (end >= this.end) return undefined;
    this.at = end + 1;
    const isAscii = (highBits & 0x80808080) === 0;
    if (isAscii && !hasEscapes) return this.ascii(start, end);
    if (!isAscii && end - start > LONGEST_DECODED_BYTES) return undefined;
    const text = hasEscapes ? this.bytes.utf8Slice(start - 1, end + 1) : this.bytes.utf8Slice(start, end);
    // It may stand for bytes that aren't UTF-8.
    if (text.includes("\uFFFD")) return undefined;
    return hasEscapes ? unescaped(text) : text;
  }

  private ascii(start: number, end: number): string {
    return end - start < SHORTEST_VIEW ? this.latin1.slice(start, end) : this.bytes.latin1Slice(start, end);
  }

  private number(): number | undefined {
    const { view, end } = this;
    const isNegative = this.at < end && view.getUint8(this.at) === MINUS;
    const start = isNegative ? this.at + 1 : this.at;
    let at = start;
    let point = -1;
    let units = 0;
    let byte = 0;
    for (; at < end; at++) {
      byte = view.getUint8(at);
      if (byte >= ZERO && byte <= NINE) units = units * 10 + (byte - ZERO);
      else if (byte === POINT && point < 0) point = at;
      else break;
    }
    const whole = (point < 0 ? at : point) - start;
    const fraction = point < 0 ? 0 : at - point - 1;
    const isPlain =
      (whole === 1 || (whole > 1 && view.getUint8(start) !== ZERO)) &&
      point !== at - 1 &&
      whole + fraction <= EXACT_DIGITS &&
      (byte | 0x20) !== 0x65;
    if (!isPlain) {
      const digits = this.digits();
      return digits === undefined ? undefined : Number(digits);
    }
    this.at = at;
    const size = fraction === 0 ? units : units / POWERS_OF_TEN[fraction]!;
    return isNegative ? -size : size;
  }

  private digits(): string | undefined {
    const start = this.at;
    NUMBER.lastIndex = start;
    if (!NUMBER.test(this.latin1)) return undefined;
    this.at = NUMBER.lastIndex;
    return this.ascii(start, this.at);
  }
}

function unescaped(token: string): string | undefined {
  try {
    return JSON.parse(token);
  } catch {
    return undefined;
  }
}

function wordOf(text: string): number {
  return Buffer.from(text).readInt32LE();
}
