import type { Source } from "../file/source.js";

/** Fetching a gap this small costs less than another request. */
const GAP_BYTES = 256 * 1024;
const READ_BYTES = 8 * 1024 * 1024;
/** How much of a row group is fetched at a time, over all its columns, and the least for one of them. */
const WINDOW_BYTES = 16 * 1024 * 1024;
const LEAST_WINDOW_BYTES = 64 * 1024;
/** A slice that resumes may be one of many short ones, so it starts with this share of a window. */
const RESUMED_SHARE = 1 / 16;
/** It then fetches ahead only by this share of what it has used. */
const RESUMED_AHEAD_SHARE = 1 / 4;

const NOTHING = Buffer.alloc(0);

interface Extent {
  readonly start: number;
  readonly end: number;
}

/**
 * Work that yields a promise whenever it has to wait, and is then resumed. Most pages are already in memory, and
 * with thousands of columns an `async` function's promises would cost more than decoding them.
 */
export type Waiting<T> = Generator<Promise<unknown>, T, void>;

/** Runs the work to its end. */
export async function finish<T>(work: Waiting<T>): Promise<T> {
  for (let step = work.next(); ; step = work.next()) {
    if (step.done) return step.value;
    await step.value;
  }
}

/** The reverse of `finish`. */
export function* waitFor<T>(promise: Promise<T>): Waiting<T> {
  let result: T;
  yield promise.then((value) => {
    result = value;
  });
  return result!;
}

/** One request. `bytes` is set before `done` resolves. Its failure is met only by whoever awaits it. */
interface Fetch {
  readonly start: number;
  readonly done: Promise<void>;
  bytes?: Buffer;
}

/** The reads of one row group, so that they can be stopped together. */
export class Fetcher {
  private readonly stop = new AbortController();
  private readonly signal: AbortSignal;
  private readonly inFlight = new Set<Promise<unknown>>();

  constructor(
    private readonly source: Source,
    signal: AbortSignal | undefined,
  ) {
    this.signal = signal ? AbortSignal.any([signal, this.stop.signal]) : this.stop.signal;
  }

  read(start: number, end: number): Fetch {
    const done = this.source.read(start, end, this.signal).then((bytes) => {
      fetch.bytes = bytes;
    });
    const fetch: Fetch = { start, done };
    const forget = (): void => void this.inFlight.delete(done);
    this.inFlight.add(done);
    done.then(forget, forget);
    return fetch;
  }

  /** Starts on each extent, sharing requests among those that lie close together. */
  open(extents: readonly Extent[], isResumed: boolean): ChunkBytes[] {
    const total = extents.reduce((sum, { start, end }) => sum + end - start, 1);
    const windows = extents.map(({ start, end }) => {
      const most = Math.max(Math.ceil(((end - start) * WINDOW_BYTES) / total), LEAST_WINDOW_BYTES);
      const first = isResumed ? Math.max(Math.ceil(most * RESUMED_SHARE), LEAST_WINDOW_BYTES) : most;
      return { start, end: Math.min(start + first, end), most, request: { start, end: 0 } };
    });
    let request: { start: number; end: number } | undefined;
    for (const window of windows.toSorted((a, b) => a.start - b.start)) {
      const isNear =
        request && window.start - request.end <= GAP_BYTES && window.end - request.start <= READ_BYTES;
      if (!request || !isNear) request = window.request;
      request.end = Math.max(request.end, window.end);
      window.request = request;
    }
    const reads = new Map<Extent, Fetch>();
    return windows.map(({ end, most, request }, index) => {
      if (!reads.has(request)) reads.set(request, this.read(request.start, request.end));
      return new ChunkBytes(
        this,
        extents[index]!,
        { fetch: reads.get(request)!, end },
        most,
        isResumed ? RESUMED_AHEAD_SHARE : 1,
      );
    });
  }

  /** Nothing is in flight once it resolves. */
  async close(): Promise<void> {
    if (this.inFlight.size > 0) this.stop.abort();
    await Promise.allSettled(this.inFlight);
  }
}

/** Reads through one column chunk, a window at a time, so that a huge one is never held whole. */
export class ChunkBytes {
  /** The place in the file of the next byte. */
  offset: number;
  private held: Buffer = NOTHING;
  /** The bytes that it has given and passed. */
  private used = 0;

  constructor(
    private readonly fetcher: Fetcher,
    private readonly extent: Extent,
    /** The next window, already asked for. */
    private ahead: { readonly fetch: Fetch; readonly end: number } | undefined,
    private readonly windowBytes: number,
    /** How far to fetch ahead, as a share of what has been used. */
    private readonly aheadShare = 1,
  ) {
    this.offset = extent.start;
  }

  get left(): number {
    return this.extent.end - this.offset;
  }

  /** At least `length` of the next bytes, or all that are left. */
  *peek(length: number): Waiting<Buffer> {
    const wanted = Math.min(length, this.left);
    if (this.held.length >= wanted) return this.held;
    // Joining a large page from parts would hold it twice.
    if (wanted > WINDOW_BYTES) [this.held, this.ahead] = [NOTHING, undefined];
    const parts = this.held.length > 0 ? [this.held] : [];
    let reached = this.offset + this.held.length;

    if (this.ahead) {
      parts.push(yield* bytesOf(this.ahead.fetch, reached, this.ahead.end));
      reached = this.ahead.end;
    }
    if (reached < this.offset + wanted) {
      const end = this.offset + wanted;
      parts.push(yield* bytesOf(this.fetcher.read(reached, end), reached, end));
      reached = end;
    }
    this.held = parts.length === 1 ? parts[0]! : Buffer.concat(parts);
    // No further ahead than it has come, since the slice may end at any row.
    const further =
      this.used < LEAST_WINDOW_BYTES ? 0 : Math.min(Math.ceil(this.used * this.aheadShare), this.windowBytes);
    const end = Math.min(reached + further, this.extent.end);
    this.ahead = end > reached ? { fetch: this.fetcher.read(reached, end), end } : undefined;
    return this.held;
  }

  /** What it passes beyond the bytes already asked for is never fetched. */
  skip(length: number): void {
    this.used += Math.min(length, this.held.length);
    // An empty view would keep all of its buffer alive.
    this.held = length < this.held.length ? this.held.subarray(length) : NOTHING;
    this.offset += length;
    if (this.ahead && this.ahead.end <= this.offset) this.ahead = undefined;
  }
}

function* bytesOf(fetch: Fetch, start: number, end: number): Waiting<Buffer> {
  if (!fetch.bytes) yield fetch.done;
  return fetch.bytes!.subarray(start - fetch.start, end - fetch.start);
}
