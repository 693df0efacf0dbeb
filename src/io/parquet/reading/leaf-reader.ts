import { type Decompress, loadDecompressor } from "../file/codecs.js";
import { type Chunk, damaged, decoding } from "../file/footer.js";
import type { FileLeaf } from "../file/schema.js";
import { Encoding, PageType, type Thrift } from "../file/thrift.js";
import type { Stored } from "../types/leaf.js";
import { ChunkBytes, type Fetcher, type Waiting, waitFor } from "./chunk-bytes.js";
import { canBeReadInParts, LargePage, type PartPlace, partSizesFor } from "./large-page.js";
import { PageStream } from "./page-stream.js";
import { isDictionaryEncoding, type Storage, type TakeValues, valuesOf } from "./page-values.js";
import {
  countOf,
  type DataPage,
  decodeDataPage,
  readHeader,
  readPage,
  type StoredPage,
  unpack,
} from "./pages.js";
import type { WholePages } from "./whole-pages.js";

/** One leaf's part of some consecutive rows. A kind of level that the leaf doesn't have is undefined. */
export interface Stretch {
  readonly definitions: Uint16Array | undefined;
  readonly repetitions: Uint16Array | undefined;
  /** Those that aren't null. */
  readonly values: Stored[];
}

/**
 * A page, or a part of a large one, from which reading can go on: the page's place in the file, and how many of the
 * group's rows begin before the page or the part.
 */
export type PagePlace = readonly [offset: number, rowsBefore: number, part?: PartPlace];

/** What the readers of one row group's leaves share. */
export interface GroupAccess {
  readonly location: string;
  readonly fetcher: Fetcher;
  readonly whole: WholePages;
  /** How many are read. */
  readonly leaves: number;
}

/** Reads one column chunk, some rows at a time. It holds one page, or a part of one, and the dictionary. */
export class LeafReader {
  /** The page that holds the next row's start, or one before it. */
  place: PagePlace;
  /** How many of the group's rows have begun. */
  private rows: number;
  private readonly location: string;
  private readonly storage: Storage;
  private decompress: Decompress | undefined;
  private dictionary: Stored[] | undefined;
  private large: LargePage | undefined;
  private page: DataPage | undefined;
  private takeValues: TakeValues | undefined;
  private entry = 0;
  /** Whether each of the page's entries has a value. */
  private isFull = false;

  /** `bytes` start at `place`. */
  constructor(
    private readonly group: GroupAccess,
    private readonly leaf: FileLeaf,
    private readonly chunk: Chunk,
    private readonly bytes: ChunkBytes,
    place: PagePlace,
  ) {
    this.location = group.location;
    this.place = place;
    this.rows = place[1];
    this.storage = { physical: chunk.physical, width: leaf.width, isText: leaf.type.isText === true };
  }

  get isInLargePage(): boolean {
    return this.large !== undefined;
  }

  /** Needed only in a large page, whose decompressor may have memory to free. */
  async close(): Promise<void> {
    await this.large?.stream.close();
  }

  /** Passes over all that comes before that row of the group, a few rows at a time. */
  *seek(row: number, step: number): Waiting<void> {
    // Even with no row to pass, the page may start with the end of one.
    do yield* this.take(Math.min(row - this.rows, step));
    while (this.rows < row);
  }

  *take(rows: number): Waiting<Stretch> {
    const endRow = this.rows + rows;
    const parts: Omit<Stretch, "values">[] = [];
    const values: Stored[] = this.leaf.repetition === 0 ? new Array(rows) : [];
    let count = 0;
    for (;;) {
      const isSpent = this.entry === (this.page?.entries ?? 0);
      // A list may go on in the next page, so its row is over only once the next has begun.
      const isAtRowStart =
        this.leaf.repetition === 0 || (!isSpent && this.page!.repetitions![this.entry] === 0);
      if (this.rows === endRow && isAtRowStart) break;
      if (isSpent) {
        if (yield* this.nextPage()) continue;
        if (this.rows < endRow) throw damaged(this.location, "a column is short of values");
        break;
      }
      const start = this.entry;
      this.advance(endRow);
      const definitions = this.page!.definitions?.subarray(start, this.entry);
      const present = this.isFull ? this.entry - start : countOf(definitions!, this.leaf.definition);
      decoding(this.location, () => this.takeValues!(values, count, present));
      count += present;
      parts.push({ definitions, repetitions: this.page!.repetitions?.subarray(start, this.entry) });
    }
    values.length = count;
    const definitions = joined(parts.map((part) => part.definitions));
    return { definitions, repetitions: joined(parts.map((part) => part.repetitions)), values };
  }

  /** Moves on in the page, up to the start of that row. */
  private advance(endRow: number): void {
    const { entries, repetitions } = this.page!;
    if (!repetitions) {
      const count = Math.min(endRow - this.rows, entries - this.entry);
      this.rows += count;
      this.entry += count;
      return;
    }
    let { entry, rows } = this;
    for (; entry < entries && (rows < endRow || repetitions[entry] !== 0); entry++)
      if (repetitions[entry] === 0) rows++;
    this.entry = entry;
    this.rows = rows;
  }

  private *nextPage(): Waiting<boolean> {
    const { location, leaf } = this;
    // Let go first, so that two pages aren't held together.
    [this.page, this.takeValues, this.entry] = [undefined, undefined, 0];
    const page = yield* this.readDataPage();
    if (!page) return false;
    if (isDictionaryEncoding(page.encoding) && !this.dictionary) yield* this.fetchDictionary();
    const total = page.definitions ? countOf(page.definitions, leaf.definition) : page.entries;
    this.takeValues = decoding(location, () =>
      valuesOf(page.values, page.encoding, total, this.storage, this.dictionary),
    );
    this.page = page;
    this.isFull = total === page.entries;
    return true;
  }

  /** The next page of values, or part of a large one, to which it moves `place`. */
  private *readDataPage(): Waiting<DataPage | undefined> {
    const { bytes, location } = this;
    this.decompress ??= yield* decompressorFor(this.chunk.codec);
    for (;;) {
      if (this.large) {
        const place = [this.large.offset, this.rows, this.large.place] as const;
        const part = yield* this.large.next();
        if (part) {
          this.place = place;
          return part;
        }
        this.large = undefined;
      }
      if (bytes.left <= 0) return undefined;
      const { offset } = bytes;
      const header = yield* readHeader(bytes, location);
      const { largeBytes, pieceBytes } = partSizesFor(this.chunk.codec, this.group.leaves);
      // A job that is resumed with changed code may read fewer columns than when it saved a part's place.
      const from = offset === this.place[0] ? this.place[2] : undefined;
      if ((from || header.field_2 > largeBytes) && canBeReadInParts(header, this.chunk, this.leaf)) {
        this.large = new LargePage(
          offset,
          location,
          header,
          this.streamOf(header, pieceBytes),
          this.leaf,
          this.storage,
        );
        yield* this.large.open(from);
        continue;
      }
      const stored = yield* this.readWhole(bytes, header);
      if (stored.type === PageType.DICTIONARY) this.useDictionary(stored);
      if (stored.type !== PageType.DATA && stored.type !== PageType.DATA_V2) continue;
      this.place = [offset, this.rows];
      return decoding(location, () => decodeDataPage(stored, this.leaf, this.decompress!));
    }
  }

  private readWhole(bytes: ChunkBytes, header: Thrift): Waiting<StoredPage> {
    // A dictionary is held for as long as the chunk is read, beside each page in turn.
    const holder = header.field_1 === PageType.DICTIONARY ? this.chunk : this;
    this.group.whole.hold(holder, Math.max(header.field_2, header.field_3));
    return readPage(bytes, header, this.location);
  }

  private streamOf({ field_2: size, field_3: length }: Thrift, pieceBytes: number): PageStream {
    const { bytes, location, group } = this;
    const [start, end] = [bytes.offset, bytes.offset + length];
    return new PageStream(bytes, {
      ...{ start, end, location, size },
      codec: this.chunk.codec,
      pieceBytes,
      decompress: this.decompress!,
      reopen: (offset) => new ChunkBytes(group.fetcher, { start: offset, end }, undefined, 0),
      hold: (held) => group.whole.hold(this, held),
    });
  }

  /** For a reader that began after the chunk's first page. */
  private *fetchDictionary(): Waiting<void> {
    const { start, bytes } = this.chunk;
    const chunk = new ChunkBytes(this.group.fetcher, { start, end: start + bytes }, undefined, 0);
    const header = yield* readHeader(chunk, this.location);
    if (header.field_1 === PageType.DICTIONARY) this.useDictionary(yield* this.readWhole(chunk, header));
  }

  private useDictionary({ header, body }: StoredPage): void {
    this.dictionary = decoding(this.location, () => {
      const count: number = header.field_7.field_1;
      const values: Stored[] = [];
      valuesOf(
        unpack(body, header.field_2, this.decompress!),
        Encoding.PLAIN,
        count,
        this.storage,
        undefined,
      )(values, 0, count);
      return values;
    });
  }
}

function joined(parts: readonly (Uint16Array | undefined)[]): Uint16Array | undefined {
  if (parts.length <= 1 || !parts[0]) return parts[0];
  const all = new Uint16Array(parts.reduce((sum, part) => sum + part!.length, 0));
  let at = 0;
  for (const part of parts) {
    all.set(part!, at);
    at += part!.length;
  }
  return all;
}

const decompressors = new Map<number, Decompress>();

function* decompressorFor(codec: number): Waiting<Decompress> {
  if (!decompressors.has(codec)) decompressors.set(codec, yield* waitFor(loadDecompressor(codec)));
  return decompressors.get(codec)!;
}
