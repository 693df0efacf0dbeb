import { ByteSink, type Memory } from "../../core/byte-sink.js";
import { beginField, compareRanges, endField, fieldEnd, fieldStart } from "../encoding/bytes.js";
import type { Run } from "../types.js";
import { beginBlock, endBlock, openBlock } from "./blocks.js";
import type { ByteRange } from "./offset-index.js";
import type { ReadPool } from "./read-pool.js";

// A run that is written before its job's range boundaries are known ends with one more block. That holds the first key
// of every so many blocks, as a field, and after each the block's offset, as a float.

/** The longest that a range boundary can be. Keys that agree for longer than this share a partition. */
export const BOUNDARY_BYTES = 512;
const OFFSET_BYTES = 8;

/** The keys from `low` up to, but not including, `high`. Either may be absent. */
export interface KeyRange {
  readonly low: ByteSink | undefined;
  readonly high: ByteSink | undefined;
}

/** Bytes that hold all of a run's records in some range, and perhaps others in the first blocks and from `edge` on. */
export interface Stretch extends ByteRange {
  readonly edge: number;
}

export function boundaryOf(hex: string | undefined): ByteSink | undefined {
  if (hex === undefined) return undefined;
  const boundary = new ByteSink(hex.length / 2);
  boundary.append(Buffer.from(hex, "hex"));
  return boundary;
}

/** Whether the key in the field at `field` sorts before the boundary. */
export function isBefore(view: DataView, field: number, boundary: ByteSink): boolean {
  return (
    compareRanges(view, fieldStart(view, field), fieldEnd(view, field), boundary.view, 0, boundary.length) < 0
  );
}

/**
 * One block in this many has an entry, if entries for all would take `indexBytes`. A reader fetches the whole index, and
 * overshoots by the bytes between two entries, so this makes those two equal.
 */
export function strideOf(indexBytes: number, blockBytes: number): number {
  return Math.ceil(Math.sqrt(indexBytes / blockBytes));
}

export class KeyIndexWriter {
  private readonly entries = new ByteSink();

  /** The block at `offset` starts with the record at `record`. */
  note(source: Memory, record: number, offset: number): void {
    const { entries } = this;
    const start = fieldStart(source.view, record);
    const field = beginField(entries);
    entries.copy(source, start, Math.min(fieldEnd(source.view, record), start + BOUNDARY_BYTES));
    endField(entries, field);
    entries.reserve(OFFSET_BYTES);
    entries.view.setFloat64(entries.length, offset, true);
    entries.length += OFFSET_BYTES;
  }

  /** `offset` is where the index lies in its run. */
  write(sink: ByteSink, offset: number, blockBytes: number): void {
    const { entries } = this;
    const stride = strideOf(entries.length, blockBytes);
    const block = beginBlock(sink);
    for (let at = 0, number = 0; at < entries.length; number++) {
      const end = fieldEnd(entries.view, at) + OFFSET_BYTES;
      if (number % stride === 0) sink.copy(entries, at, end);
      at = end;
    }
    endBlock(sink, block, { offset, partition: 0, preview: false, compress: false });
  }
}

export async function locateKeys(reads: ReadPool, run: Run, { low, high }: KeyRange): Promise<Stretch> {
  const index = run.keyIndex!;
  if (!low && !high) return { start: 0, edge: index, end: index };
  const { view, end } = openBlock(await reads.read(run.location, index, run.size), run.location, index);
  const found = { start: 0, edge: 0, end: index };
  for (let at = 0; at < end; at = fieldEnd(view, at) + OFFSET_BYTES) {
    const offset = view.getFloat64(fieldEnd(view, at), true);
    if (high && !isBefore(view, at, high)) return { ...found, end: offset };
    if (low && isBefore(view, at, low)) found.start = offset;
    found.edge = offset;
  }
  return found;
}
