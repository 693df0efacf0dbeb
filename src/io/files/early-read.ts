import type { ReadRange } from "./read-ahead.js";

/** A read that starts before anyone asks for its bytes. Its failure is met only by whoever does. */
export class EarlyRead {
  private readonly stop = new AbortController();
  private readonly bytes: Promise<Buffer>;

  constructor(
    read: ReadRange,
    private readonly start: number,
    readonly end: number,
    sliceSignal: AbortSignal,
  ) {
    this.bytes = read(start, end, AbortSignal.any([sliceSignal, this.stop.signal]));
    this.bytes.catch(() => {});
  }

  covers(start: number, end: number): boolean {
    return start >= this.start && end <= this.end;
  }

  /** The range must be covered. */
  async read(start: number, end: number): Promise<Buffer> {
    return (await this.bytes).subarray(start - this.start, end - this.start);
  }

  /** Nothing is in flight once it resolves. */
  async close(): Promise<void> {
    this.stop.abort();
    await this.bytes.catch(() => {});
  }
}
