import type { Chunk } from "./chunk.js";

export const FIRST_READ_BYTES = 64 * 1024;
const FIRST_EAGER_BYTES = 4 * 1024 * 1024;
export const LARGEST_READ_BYTES = 8 * 1024 * 1024;
const READS_AHEAD = 3;

/** The most that a `ReadAhead` holds, with the chunk in use. */
export const READ_AHEAD_BYTES = (READS_AHEAD + 1) * LARGEST_READ_BYTES;

export type ReadRange = (start: number, end: number, signal: AbortSignal) => Promise<Buffer>;

export function firstReadBytes(eager: boolean): number {
  return eager ? FIRST_EAGER_BYTES : FIRST_READ_BYTES;
}

interface Read {
  readonly start: number;
  readonly end: number;
  readonly bytes: Promise<Buffer>;
}

/**
 * The reads of one object that have been started. They are shared by all who read it, so bytes that were fetched
 * to find a range's first record aren't fetched again to parse it. A read's failure is met only by whoever asks
 * for its bytes.
 */
export class ReadAhead {
  private readonly reads = new Set<Read>();
  private readonly stop = new AbortController();
  private readonly signal: AbortSignal;
  private inFlight = 0;

  /** `head` is the object's first bytes, up to `headEnd`. They are kept, since a format looks at them often. */
  constructor(
    private readonly read: ReadRange,
    private readonly size: number,
    head: { readonly end: number; readonly bytes: Promise<Buffer> },
    sliceSignal: AbortSignal,
  ) {
    this.signal = AbortSignal.any([sliceSignal, this.stop.signal]);
    this.reads.add({ start: 0, ...head });
  }

  /** Starts fetching `[start, end)`. */
  request(start: number, end: number): Read {
    const read = { start, end, bytes: this.read(start, end, this.signal) };
    const settled = (): void => void this.inFlight--;
    this.inFlight++;
    read.bytes.then(settled, settled);
    this.reads.add(read);
    return read;
  }

  /**
   * The object's bytes from `from` on. Reads grow and overlap as far as `until`, to hide the wait for each one's
   * first byte; past it, bytes are fetched only when asked for. Unless `eager`, the first read is small and
   * alone, since many callers want one batch.
   */
  async *chunks(from: number, until: number, eager: boolean): AsyncGenerator<Chunk> {
    const queue: Read[] = [];
    let next = from;
    let length = firstReadBytes(eager);
    const enqueue = (): void => {
      const started = [...this.reads];
      const stops = [...started.map(({ start }) => start), until, this.size].filter((stop) => stop > next);
      const read =
        started.find(({ start, end }) => start <= next && next < end) ??
        this.request(next, Math.min(next + length, ...stops));
      if (read.start > 0)
        length = read.end >= until ? FIRST_READ_BYTES : Math.min(length * 4, LARGEST_READ_BYTES);
      queue.push(read);
      next = read.end;
    };

    for (let offset = from, fetched = 0; offset < this.size; ) {
      if (queue.length === 0) enqueue();
      if (queue[0]!.start > 0) fetched++;
      if (eager || fetched > 1)
        while (queue.length <= READS_AHEAD && next < Math.min(until, this.size)) enqueue();
      const read = queue.shift()!;
      const bytes = await read.bytes;
      yield { bytes: bytes.subarray(offset - read.start), offset };
      if (bytes.length < read.end - read.start) return; // The object ends here, or was unpinned and shrank.
      if (read.start > 0) this.reads.delete(read);
      offset = read.end;
    }
  }

  /** Gives up what hasn't arrived. Nothing is in flight once it resolves. */
  async close(): Promise<void> {
    // Aborting makes an error with a stack, which is worth avoiding for each of many small files.
    if (this.inFlight > 0) this.stop.abort();
    await Promise.allSettled([...this.reads].map(({ bytes }) => bytes));
  }
}
