import type { Chunk } from "./byte-cursor.js";

export const FIRST_READ_BYTES = 64 * 1024;
const FIRST_EAGER_BYTES = 4 * 1024 * 1024;
const LARGEST_READ_BYTES = 8 * 1024 * 1024;
const READS_AHEAD = 3;

/** The most that `readAhead` holds, with the chunk in use. */
export const READ_AHEAD_BYTES = (READS_AHEAD + 1) * LARGEST_READ_BYTES;

export type ReadRange = (start: number, end: number, signal: AbortSignal) => Promise<Buffer>;

export function firstReadBytes(eager: boolean): number {
  return eager ? FIRST_EAGER_BYTES : FIRST_READ_BYTES;
}

interface Extent {
  readonly from: number;
  /** Where the caller expects to stop. Bytes past it are fetched only when asked for. */
  readonly until: number;
  readonly size: number;
  /** Bytes just before `from` that are at hand already. They come first. */
  readonly head?: Chunk;
  /** Where the first read ends at the latest, because the bytes up to there are on their way. */
  readonly firstEnd?: number;
  /** The caller is likely to read all the way to `until`. */
  readonly eager: boolean;
}

/**
 * An object's bytes in order. Reads grow and overlap, to hide the wait for each one's first byte. Unless
 * `eager`, the first is small and alone, since many callers want one batch. Nothing is in flight once it returns.
 */
export async function* readAhead(
  read: ReadRange,
  { from, until, size, head, firstEnd = size, eager }: Extent,
  sliceSignal: AbortSignal,
): AsyncGenerator<Chunk> {
  if (from >= size) {
    if (head) yield head;
    return;
  }
  const stop = new AbortController();
  const signal = AbortSignal.any([sliceSignal, stop.signal]);
  const pending: { offset: number; end: number; bytes: Promise<Buffer> }[] = [];
  let next = from;
  let length = firstReadBytes(eager);

  const request = (): void => {
    const end = Math.min(next + length, next === from ? firstEnd : size, next < until ? until : size);
    const bytes = read(next, end, signal);
    bytes.catch(() => {}); // Thrown when its turn comes.
    pending.push({ offset: next, end, bytes });
    length = end === until ? FIRST_READ_BYTES : Math.min(length * 4, LARGEST_READ_BYTES);
    next = end;
  };

  const requestUpTo = (count: number): void => {
    while (pending.length < count && next < Math.min(until, size)) request();
  };

  try {
    if (eager) requestUpTo(READS_AHEAD);
    if (head) yield head;
    while (pending.length > 0 || next < size) {
      if (pending.length === 0) request();
      if (pending[0]!.offset > from) requestUpTo(READS_AHEAD + 1);
      const { offset, end, bytes } = pending.shift()!;
      const chunk = { bytes: await bytes, offset };
      yield chunk;
      if (chunk.bytes.length < end - offset) return; // An unpinned file shrank.
    }
  } finally {
    if (pending.length > 0) stop.abort();
    await Promise.allSettled(pending.map(({ bytes }) => bytes));
  }
}
