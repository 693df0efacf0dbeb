import { damaged, type RowGroup } from "../file/footer.js";
import type { FileColumn } from "../file/schema.js";
import type { Source } from "../file/source.js";
import { Fetcher, finish, type Waiting } from "./chunk-bytes.js";
import { LeafReader, type PagePlace, type Stretch } from "./leaf-reader.js";
import { WholePages } from "./whole-pages.js";

/** Few enough rows, and bytes of them, that their records are garbage before the young generation fills. */
const BATCH_ROWS = 512;
const BATCH_BYTES = 8 * 1024 * 1024;
/** Narrow rows come in longer batches, up to both of these, or passing each batch on would cost more than its rows. */
const NARROW_BATCH = { rows: 2048, bytes: 192 * 1024 };
const DECODED_VALUE_BYTES = 16;
/** In a smaller row group, reading on from a row starts at the group's first pages, which keeps positions small. */
const SEEKABLE_BYTES = 4 * 1024 * 1024;

/** A row of a group, from 0, and for each selected leaf a page from which to reach it. */
export interface GroupPlace {
  readonly row: number;
  readonly pages?: readonly PagePlace[];
}

/** Some consecutive rows, still in columns. */
export interface Rows {
  readonly place: GroupPlace;
  readonly count: number;
  /** By the leaf's index in the file. */
  readonly stretches: readonly Stretch[];
}

/** Reads some columns of one row group, in bounded memory. It starts fetching at once. The caller closes it. */
export class GroupReader {
  private readonly fetcher: Fetcher;
  private readonly readers: readonly { readonly index: number; readonly reader: LeafReader }[];
  private readonly batchRows: number;
  private readonly isSeekable: boolean;
  private row: number;
  private hasSought: boolean;

  constructor(
    source: Source,
    private readonly group: RowGroup,
    columns: readonly FileColumn[],
    from: GroupPlace | undefined,
    signal?: AbortSignal,
  ) {
    const leaves = columns.flatMap((column) => column.leaves);
    const chunks = leaves.map(({ index }) => group.chunks[index]!);
    if (!chunks.every(Boolean)) throw damaged(source.location, "a row group is short of columns");
    // A job that was resumed with changed code may have selected other columns when it saved the pages.
    const places = chunks.map(({ start, bytes }, at): PagePlace => {
      const saved = from?.pages?.[at];
      return saved && saved[0] >= start && saved[0] < start + bytes ? saved : [start, 0];
    });
    this.fetcher = new Fetcher(source, signal);
    const extents = chunks.map(({ start, bytes }, at) => ({ start: places[at]![0], end: start + bytes }));
    const windows = this.fetcher.open(extents, from?.pages !== undefined);
    const { location } = source;
    const shared = {
      location,
      fetcher: this.fetcher,
      whole: new WholePages(location),
      leaves: leaves.length,
    };
    this.readers = leaves.map((leaf, at) => ({
      index: leaf.index,
      reader: new LeafReader(shared, leaf, chunks[at]!, windows[at]!, places[at]!),
    }));
    const decodedBytes = chunks.reduce(
      (sum, chunk) => sum + chunk.rawBytes + chunk.count * DECODED_VALUE_BYTES,
      1,
    );
    const rowsIn = (bytes: number): number => Math.ceil((group.rows * bytes) / decodedBytes);
    this.batchRows = Math.max(
      Math.min(rowsIn(BATCH_BYTES), BATCH_ROWS),
      Math.min(rowsIn(NARROW_BATCH.bytes), NARROW_BATCH.rows),
    );
    this.isSeekable = decodedBytes > SEEKABLE_BYTES;
    this.row = from?.row ?? 0;
    this.hasSought = this.row === 0;
  }

  /** Where `next` would go on. */
  get place(): GroupPlace {
    return {
      row: this.row,
      pages: this.isSeekable ? this.readers.map(({ reader }) => reader.place) : undefined,
    };
  }

  /** Undefined after the last row. */
  async next(): Promise<Rows | undefined> {
    const count = Math.min(this.batchRows, this.group.rows - this.row);
    return count > 0 ? finish(this.take(count)) : undefined;
  }

  /** Nothing is in flight once it resolves. */
  async close(): Promise<void> {
    await this.fetcher.close();
    for (const { reader } of this.readers) if (reader.isInLargePage) await reader.close();
  }

  private *take(count: number): Waiting<Rows> {
    if (!this.hasSought) for (const { reader } of this.readers) yield* reader.seek(this.row, this.batchRows);
    this.hasSought = true;
    const { place } = this;
    const stretches: Stretch[] = [];
    for (const { index, reader } of this.readers) stretches[index] = yield* reader.take(count);
    this.row += count;
    return { place, count, stretches };
  }
}
