import { type ByteSink, WORD_PADDING } from "../../core/byte-sink.js";
import { fieldEnd, fieldStart } from "../encoding/bytes.js";
import type { Band, Run, RunSequence } from "../types.js";
import { BlockStream, type RangeSource } from "./block-stream.js";
import { type Block, blockOf } from "./blocks.js";
import { isBefore, type KeyRange, locateKeys, type Stretch } from "./key-index.js";
import { locateSections } from "./offset-index.js";
import type { ReadPool } from "./read-pool.js";

/** A record's place in a sequence: which run, the offset of its block, and its own offset in that block. */
export type Place = readonly [run: number, block: number, record: number];

/** What a reader has found out about one of its runs. Handed to the next slice, it saves that a request. */
export type Located = Stretch & { readonly run: number };

interface ReaderOptions {
  /** The band as keys. With it all records count as one partition, since a run may not say which each is in. */
  readonly keys?: KeyRange;
  /** Where blocks come from, if not straight from the pool. */
  readonly source?: RangeSource;
  readonly located?: Located;
}

const ALL_KEYS: KeyRange = { low: undefined, high: undefined };
const NO_BLOCK = blockOf(new Uint8Array(WORD_PADDING), 0, false);

/** Steps through the records that one sequence has for one band. */
export class SequenceReader {
  ended = false;
  // The current record.
  block = NO_BLOCK;
  start = 0;
  keyStart = 0;
  keyEnd = 0;
  end = 0;
  // These two and `start` make up the current record's `Place`. A large record's place is that of its preview
  // block.
  run: number;
  blockOffset: number;
  /** Where in its first block reading resumes. */
  private resumeAt: number;
  located: Located | undefined;
  private stream: BlockStream | undefined;
  /** Whether the run may still have keys that lie before the band. */
  private isSeeking = false;

  /** Every run of `sequence` overlaps `band`. There is no current record until `next` has returned true. */
  constructor(
    private readonly reads: ReadPool,
    private readonly sequence: RunSequence,
    private readonly band: Band,
    private readonly windowBytes: number,
    place: Place,
    private readonly options: ReaderOptions = {},
  ) {
    this.located = options.located;
    [this.run, this.blockOffset, this.resumeAt] = place;
  }

  /** Moves to the next record or to the end. If it returns false instead, await `fill` and call it again. */
  next(): boolean {
    if (this.end >= this.block.end) return this.nextBlock();
    this.select(this.end);
    return true;
  }

  async fill(): Promise<void> {
    if (this.stream) return this.stream.fill();
    const run = this.sequence[this.run]!;
    if (this.located?.run !== this.run) this.located = { ...(await this.locate(run)), run: this.run };
    const { source = this.reads, keys } = this.options;
    const offset = Math.max(this.located.start, this.blockOffset);
    this.stream = new BlockStream(source, run.location, this.located, this.windowBytes, offset);
    this.isSeeking = keys?.low !== undefined;
  }

  place(): Place {
    return this.ended ? [this.sequence.length, 0, 0] : [this.run, this.blockOffset, this.start];
  }

  /** Estimates of the bytes behind the current record, and of all the sequence's bytes in the band. */
  progress(): { readonly done: number; readonly total: number } {
    const { start, end } = this.stream ? this.located! : { start: 0, end: 1 };
    const blockBytes = (this.stream?.offset ?? 0) - this.blockOffset;
    const at = this.blockOffset + (blockBytes * this.start) / Math.max(1, this.block.end);
    let done = 0;
    let total = 0;
    for (const [index, run] of this.sequence.entries()) {
      const bytes = bytesIn(run, this.band);
      total += bytes;
      if (index < this.run) done += bytes;
      else if (index === this.run) done += (bytes * (at - start)) / (end - start);
    }
    return { done, total };
  }

  private async locate(run: Run): Promise<Stretch> {
    if (run.keyIndex !== undefined) return locateKeys(this.reads, run, this.options.keys ?? ALL_KEYS);
    const { first, end } = overlap(run, this.band);
    const range = await locateSections(
      this.reads,
      run,
      run.end - run.first,
      first - run.first,
      end - run.first,
    );
    return { ...range, edge: range.end };
  }

  private select(start: number): void {
    const view = this.block.view;
    this.start = start;
    this.keyStart = fieldStart(view, start);
    this.keyEnd = fieldEnd(view, start);
    this.end = fieldEnd(view, this.keyEnd);
  }

  private nextBlock(): boolean {
    while (this.stream && !this.stream.ended) {
      const offset = this.stream.offset;
      const whole = this.stream.next();
      if (!whole) return false;
      const block = this.options.keys ? this.withinKeys(whole, offset, this.options.keys) : whole;
      const start = this.resumeAt;
      this.resumeAt = 0;
      if (start >= block.end) continue;
      if (!this.block.preview) this.blockOffset = offset;
      this.block = block;
      this.select(start);
      return true;
    }
    if (this.stream) {
      this.stream = undefined;
      this.block = NO_BLOCK;
      this.blockOffset = 0;
      this.run++;
    }
    this.ended = this.run >= this.sequence.length;
    return this.ended;
  }

  /** Moves `resumeAt` past the records that lie before the keys, and cuts off those that lie after them. */
  private withinKeys(block: Block, offset: number, { low, high }: KeyRange): Block {
    if (this.isSeeking) {
      this.resumeAt = firstFrom(block, this.resumeAt, low!);
      this.isSeeking = this.resumeAt === block.end;
    }
    const end = high && offset >= this.located!.edge ? firstFrom(block, this.resumeAt, high) : block.end;
    return { bytes: block.bytes, view: block.view, end, partition: 0, preview: block.preview };
  }
}

/** The first record from `start` on whose key isn't before the boundary, or the block's end. */
function firstFrom({ view, end }: Block, start: number, boundary: ByteSink): number {
  let record = start;
  while (record < end && isBefore(view, record, boundary)) record = fieldEnd(view, fieldEnd(view, record));
  return record;
}

/** An estimate, which takes a run's partitions to be of one size. */
export function bytesIn(run: Run, band: Band): number {
  const { first, end } = overlap(run, band);
  return (run.size * (end - first)) / (run.end - run.first);
}

/** Empty, with `first` at or past `end`, if they share no partition. */
export function overlap(run: Run, band: Band): Band {
  return { first: Math.max(run.first, band.first), end: Math.min(run.end, band.end) };
}
