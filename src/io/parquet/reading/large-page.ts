import { Codec } from "../file/codecs.js";
import { type Chunk, decoding } from "../file/footer.js";
import type { FileLeaf } from "../file/schema.js";
import { Encoding, PageType, type Thrift } from "../file/thrift.js";
import { Physical } from "../types/leaf.js";
import { bitWidthOf } from "../writing/rle.js";
import type { Waiting } from "./chunk-bytes.js";
import type { PageStream, StreamPlace } from "./page-stream.js";
import type { Storage } from "./page-values.js";
import { countOf, type DataPage } from "./pages.js";
import { RunReader } from "./runs.js";
import { LARGE_PAGE_BYTES } from "./whole-pages.js";

/** What the pages of all the columns that are read may take together, before each is read in parts. */
const ALL_PAGES_BYTES = 64 * 1024 * 1024;
const MOST_PART_ENTRIES = 65_536;
const NUMBER_WIDTHS: Partial<Record<Physical, number>> = {
  [Physical.INT32]: 4,
  [Physical.FLOAT]: 4,
  [Physical.INT64]: 8,
  [Physical.DOUBLE]: 8,
};

/** A part of a large page: how many of the page's entries come before it, and where its values start. */
export type PartPlace = readonly [entry: number, ...values: StreamPlace];

/** From what size a page is read in parts, and in what pieces, where so many leaves are read side by side. */
export function partSizesFor(codec: Codec, leaves: number): { largeBytes: number; pieceBytes: number } {
  const pieceBytes = (leaves > 64 ? 64 : 256) * 1024;
  // Their decompressors take as much memory as an ordinary page does.
  if (codec === Codec.ZSTD || codec === Codec.GZIP) return { pieceBytes, largeBytes: LARGE_PAGE_BYTES };
  const share = Math.min(ALL_PAGES_BYTES / leaves, LARGE_PAGE_BYTES);
  return { pieceBytes, largeBytes: Math.max(share, 4 * pieceBytes) };
}

/** Whether the page is of the kind that DuckDB writes. One with a checksum must be checked whole first. */
export function canBeReadInParts(header: Thrift, { codec, physical }: Chunk, leaf: FileLeaf): boolean {
  return (
    header.field_1 === PageType.DATA &&
    header.field_4 === undefined &&
    header.field_5?.field_2 === Encoding.PLAIN &&
    (leaf.definition === 0 || header.field_5.field_3 === Encoding.RLE) &&
    (leaf.repetition === 0 || header.field_5.field_4 === Encoding.RLE) &&
    physical !== Physical.BOOLEAN &&
    ([Codec.SNAPPY, Codec.GZIP, Codec.ZSTD].includes(codec) ||
      (codec === Codec.NONE && header.field_2 === header.field_3))
  );
}

/** Gives a page for which `canBeReadInParts` holds as a series of small pages. */
export class LargePage {
  private entry = 0;
  private readonly entries: number;
  private readonly partEntries: number;
  private repetitions: RunReader | undefined;
  private definitions: RunReader | undefined;

  constructor(
    /** Of the page's header, in the file. */
    readonly offset: number,
    private readonly location: string,
    header: Thrift,
    readonly stream: PageStream,
    private readonly leaf: FileLeaf,
    private readonly storage: Storage,
  ) {
    this.entries = header.field_5.field_1;
    this.partEntries = Math.min(
      Math.ceil((this.entries * stream.body.pieceBytes) / header.field_2),
      MOST_PART_ENTRIES,
    );
  }

  /** Of the part that `next` would give. */
  get place(): PartPlace {
    return [this.entry, ...this.stream.place];
  }

  /** Reads the levels, which come before all of the values, and goes to `from`. Call it once, before `next`. */
  *open(from: PartPlace | undefined): Waiting<void> {
    this.repetitions = yield* this.runsOf(this.leaf.repetition);
    this.definitions = yield* this.runsOf(this.leaf.definition);
    if (!from) return;
    const [entry, ...values] = from;
    while (this.entry < entry) this.nextLevels(Math.min(entry - this.entry, MOST_PART_ENTRIES));
    yield* this.stream.seek(values);
  }

  /** Undefined after the last part, when the chunk's bytes are at the next page. */
  *next(): Waiting<DataPage | undefined> {
    const entries = Math.min(this.partEntries, this.entries - this.entry);
    if (entries <= 0) return void (yield* this.stream.end());
    const levels = this.nextLevels(entries);
    const count = levels.definitions ? countOf(levels.definitions, this.leaf.definition) : entries;
    const values = yield* this.stream.take(yield* this.lengthOf(count));
    return { entries, ...levels, encoding: Encoding.PLAIN, values };
  }

  private *runsOf(most: number): Waiting<RunReader | undefined> {
    if (most === 0) return undefined;
    const length = (yield* this.stream.take(4)).readUInt32LE(0);
    return new RunReader(yield* this.stream.take(length), bitWidthOf(most));
  }

  private nextLevels(entries: number): Pick<DataPage, "definitions" | "repetitions"> {
    this.entry += entries;
    return decoding(this.location, () => ({
      repetitions: this.repetitions?.read(new Uint16Array(entries)),
      definitions: this.definitions?.read(new Uint16Array(entries)),
    }));
  }

  /** The bytes that the next `count` values take. */
  private *lengthOf(count: number): Waiting<number> {
    const { physical, width = 0 } = this.storage;
    if (physical !== Physical.BYTE_ARRAY) return count * (NUMBER_WIDTHS[physical] ?? width);
    let bytes = yield* this.stream.peek(0);
    let length = 0;
    for (let index = 0; index < count; index++) {
      if (length + 4 > bytes.length) bytes = yield* this.stream.peek(length + 4);
      length += 4 + bytes.readUInt32LE(length);
    }
    return length;
  }
}
