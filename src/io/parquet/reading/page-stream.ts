import { compressionByOption } from "../../compression/compression.js";
import type { Chunk } from "../../files/chunk.js";
import { Codec, type Decompress } from "../file/codecs.js";
import { damaged, decoding } from "../file/footer.js";
import { type ChunkBytes, finish, type Waiting, waitFor } from "./chunk-bytes.js";
import { unpack } from "./pages.js";

/** A byte of a page, by its place once unpacked, and where the piece that holds it starts in the file and in the page. */
export type StreamPlace = readonly [at: number, pieceOffset: number, pieceAt: number];

/** Where a page's body lies in the file, and how it is packed. */
export interface PageBody {
  readonly location: string;
  readonly start: number;
  readonly end: number;
  /** Once unpacked. */
  readonly size: number;
  readonly codec: Codec;
  /** How much to unpack at a time. Snappy's usual compressors start afresh every 64 KiB, so it is a multiple of that. */
  readonly pieceBytes: number;
  readonly decompress: Decompress;
  /** Fetches it again, from that place in the file. */
  reopen(offset: number): ChunkBytes;
  /** Call it before holding so many bytes of it at once. Throws if they are too many. */
  hold(length: number): void;
}

/** Unpacks one page a piece at a time, so that neither its stored nor its unpacked bytes are held whole. */
export class PageStream {
  /** Unpacked and not yet skipped. */
  private held: Buffer = Buffer.alloc(0);
  private at = 0;
  private unpacked = 0;
  private readonly pieces: (readonly [offset: number, at: number])[] = [];
  /** For gzip and Zstandard, which can be unpacked only from the start. */
  private readonly serial: AsyncGenerator<Chunk> | undefined;

  /** `bytes` are at the body's start. */
  constructor(
    private readonly bytes: ChunkBytes,
    readonly body: PageBody,
  ) {
    const { codec, location, start, end } = body;
    this.serial = compressionByOption({ gzip: codec === Codec.GZIP, zstd: codec === Codec.ZSTD })?.unpack(
      { location: `A page of ${location}`, size: end - start, chunksFrom: (offset) => this.stored(offset) },
      undefined,
    );
  }

  /** Where the next byte is. */
  get place(): StreamPlace {
    const { at } = this;
    if (this.serial) return [at, this.body.start, 0];
    const piece =
      at < this.unpacked || at === this.body.size
        ? this.pieces.findLast(([, start]) => start <= at)
        : undefined;
    return [at, ...(piece ?? ([this.bytes.offset, at] as const))];
  }

  /** Goes on to a place that `place` gave, without fetching what lies between if the codec allows. */
  *seek([at, pieceOffset, pieceAt]: StreamPlace): Waiting<void> {
    if (pieceAt > this.unpacked) {
      this.bytes.skip(pieceOffset - this.bytes.offset);
      this.held = Buffer.alloc(0);
      this.at = this.unpacked = pieceAt;
    }
    while (this.at < at) yield* this.take(Math.min(at - this.at, this.body.pieceBytes));
  }

  /** At least `length` of the next bytes. Throws if the page has fewer. */
  *peek(length: number): Waiting<Buffer> {
    const { location, size } = this.body;
    if (this.at + length > size) throw damaged(location, "a page is short of values");
    if (this.held.length >= length) return this.held;
    this.body.hold(length);
    const parts = [this.held];
    // At least doubling, or a run of long values would be copied once for each piece.
    const end = Math.min(this.at + Math.max(length, 2 * this.held.length), size);
    while (this.unpacked < end) {
      this.pieces.push([this.bytes.offset, this.unpacked]);
      parts.push(yield* this.nextPiece());
      this.unpacked += parts.at(-1)!.length;
    }
    this.held = Buffer.concat(parts);
    return this.held;
  }

  /** Exactly `length` bytes, which it then passes. */
  *take(length: number): Waiting<Buffer> {
    const bytes = yield* this.peek(length);
    this.held = bytes.subarray(length);
    this.at += length;
    return bytes.subarray(0, length);
  }

  /** Leaves the chunk's bytes at the next page. A checksum of the codec's is checked only now. */
  *end(): Waiting<void> {
    const { location, size, end } = this.body;
    while (this.serial && this.unpacked <= size) {
      const { done, value } = yield* waitFor(this.serial.next());
      if (done) break;
      this.unpacked += value.bytes.length;
    }
    if (this.serial && this.unpacked !== size)
      throw damaged(location, "a page isn't as long as its header says");
    this.bytes.skip(end - this.bytes.offset);
    this.body.hold(0);
  }

  /** For a page that is left before its end. */
  async close(): Promise<void> {
    await this.serial?.return(undefined);
  }

  /** The body as it is stored, from that many bytes into it. */
  private async *stored(from: number): AsyncGenerator<Chunk> {
    const { start, end } = this.body;
    const bytes = start + from === this.bytes.offset ? this.bytes : this.body.reopen(start + from);
    while (bytes.offset < end) {
      const length = Math.min(this.body.pieceBytes, end - bytes.offset);
      const chunk = {
        bytes: (await finish(bytes.peek(length))).subarray(0, length),
        offset: bytes.offset - start,
      };
      bytes.skip(length);
      yield chunk;
    }
  }

  private *nextPiece(): Waiting<Buffer> {
    const { bytes } = this;
    const { location, start, end, size, codec, decompress, pieceBytes } = this.body;
    if (this.serial) {
      const { done, value } = yield* waitFor(this.serial.next());
      if (done) throw damaged(location, "a page isn't as long as its header says");
      return value.bytes;
    }
    const wanted = Math.min(pieceBytes, size - this.unpacked);
    const mostPacked = 32 + pieceBytes + Math.ceil(pieceBytes / 6);
    const stored = (yield* bytes.peek(mostPacked)).subarray(0, end - bytes.offset);
    if (codec === Codec.NONE) {
      bytes.skip(wanted);
      return stored.subarray(0, wanted);
    }
    // Snappy starts with its unpacked length, so each piece is given one of its own.
    const first = bytes.offset === start ? stored.findIndex((byte) => byte < 0x80) + 1 : 0;
    const last = snappyPieceEnd(stored, first, wanted);
    if (last === undefined) {
      this.body.hold(size);
      const whole = yield* this.body.reopen(start).peek(end - start);
      return decoding(location, () => unpack(whole, size, decompress)).subarray(this.unpacked);
    }
    bytes.skip(last);
    const piece = Buffer.concat([varintOf(wanted), stored.subarray(first, last)]);
    return decoding(location, () => unpack(piece, wanted, decompress));
  }
}

/** Where the Snappy elements from `at` have made `size` bytes. Undefined if they don't end there, or copy from earlier. */
function snappyPieceEnd(bytes: Buffer, at: number, size: number): number | undefined {
  let made = 0;
  while (made < size && at < bytes.length) {
    const tag = bytes[at++]!;
    const kind = tag & 3;
    const count = tag >>> 2;
    // A literal's length, if it is long, or a copy's distance follows the tag.
    const width = kind === 0 ? Math.max(count - 59, 0) : kind === 3 ? 4 : kind;
    let number = 0;
    for (let index = width - 1; index >= 0; index--) number = number * 256 + bytes[at + index]!;
    at += width;
    if (kind === 0) {
      const length = (width === 0 ? count : number) + 1;
      at += length;
      made += length;
    } else {
      if ((kind === 1 ? number + (tag >>> 5) * 256 : number) > made) return undefined;
      made += kind === 1 ? (count & 7) + 4 : count + 1;
    }
  }
  return made === size && at <= bytes.length ? at : undefined;
}

function varintOf(number: number): Buffer {
  const bytes: number[] = [];
  for (; number >= 0x80; number >>>= 7) bytes.push((number & 0x7f) | 0x80);
  return Buffer.from([...bytes, number]);
}
