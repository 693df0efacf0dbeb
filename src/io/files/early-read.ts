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
    return !this.stop.signal.aborted && start >= this.start && end <= this.end;
  }

  /** The range must be covered. If `signal` fires first, the whole read is given up. */
  async read(start: number, end: number, signal: AbortSignal | undefined): Promise<Buffer> {
    const giveUp = (): void => this.stop.abort();
    signal?.addEventListener("abort", giveUp);
    const bytes = await this.bytes.finally(() => signal?.removeEventListener("abort", giveUp));
    return bytes.subarray(start - this.start, end - this.start);
  }

  /** Nothing is in flight once it resolves. */
  async close(): Promise<void> {
    this.stop.abort();
    await this.bytes.catch(() => {});
  }
}
