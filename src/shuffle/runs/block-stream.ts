import { type Block, blockSize, damaged, HEADER_BYTES, openBlock } from "./blocks.js";
import type { ByteRange } from "./offset-index.js";

export interface RangeSource {
  /** The bytes from `start`: at least one, and up to `end`. Later reads will go on from there, but not past `limit`. */
  read(location: string, start: number, end: number, limit: number): Promise<Uint8Array>;
}

/** The blocks in one range of an object, fetched a window at a time and one window ahead. */
export class BlockStream {
  /** Where the next block starts in the object. */
  offset: number;
  /** Bytes that have arrived, from `offset` on. */
  private readonly windows: Uint8Array[] = [];
  private arrivedTo: number;
  /** Where the bytes that the next block needs end, as far as is known. */
  private neededTo = 0;
  /** Stays set if it fails, so that the error reaches whoever comes to need those bytes. */
  private fetching: Promise<void> | undefined;

  constructor(
    private readonly source: RangeSource,
    private readonly location: string,
    private readonly range: ByteRange,
    private readonly windowBytes: number,
    offset: number,
  ) {
    this.offset = offset;
    this.arrivedTo = offset;
  }

  get ended(): boolean {
    return this.offset >= this.range.end;
  }

  /** Undefined if the block hasn't arrived: await `fill` and ask again. */
  next(): Block | undefined {
    const { location, offset } = this;
    const room = this.range.end - offset;
    if (room < HEADER_BYTES) throw damaged(location, offset);
    this.neededTo = offset + HEADER_BYTES;
    if (this.neededTo > this.arrivedTo) return undefined;
    const size = blockSize(this.peek(HEADER_BYTES), room, location, offset);
    this.neededTo = offset + size;
    if (this.neededTo > this.arrivedTo) return undefined;
    const block = openBlock(this.peek(size), location, offset);
    this.skip(size);
    const wantsMore = this.windows.length <= 1 && this.arrivedTo < this.range.end;
    // The caller hears of a failure from `fill`.
    if (wantsMore && !this.fetching) this.fill().catch(() => {});
    return block;
  }

  fill(): Promise<void> {
    this.fetching ??= this.fetch();
    return this.fetching;
  }

  private async fetch(): Promise<void> {
    const start = this.arrivedTo;
    const end = Math.min(this.range.end, Math.max(start + this.windowBytes, this.neededTo));
    const window = await this.source.read(this.location, start, end, this.range.end);
    this.windows.push(window);
    this.arrivedTo += window.length;
    this.fetching = undefined;
  }

  /** Copies only where the bytes straddle windows. */
  private peek(size: number): Uint8Array {
    const first = this.windows[0]!;
    return first.length >= size ? first.subarray(0, size) : Buffer.concat(this.windows, size);
  }

  private skip(size: number): void {
    const windows = this.windows;
    let left = size;
    while (left > 0 && windows[0]!.length <= left) left -= windows.shift()!.length;
    if (left > 0) windows[0] = windows[0]!.subarray(left);
    this.offset += size;
  }
}
