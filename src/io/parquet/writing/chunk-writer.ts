import { ByteSink } from "../../../core/byte-sink.js";
import type { Compressor } from "../file/codecs.js";
import type { Chunk } from "../file/footer.js";
import { Encoding, encodeThrift, PageType, type Thrift } from "../file/thrift.js";
import { type Leaf, Physical, type Stored } from "../types/leaf.js";
import { Bounds } from "./bounds.js";
import { Dictionary } from "./dictionary.js";
import { writePlain, writeText } from "./plain.js";
import { bitWidthOf, packBits, writeRuns } from "./rle.js";

/** A page ends at the first row's end past either of these. The bytes also limit a dictionary. */
const PAGE_VALUES = 20_000;
const PAGE_BYTES = 1024 * 1024;
/** A dictionary is dropped if this many first values hardly repeat, or if less than half of the first page does. */
const TRIAL_VALUES = 1024;
/** Values wait to be looked up in the dictionary until there are this many, or this many bytes of them. */
const WAITING = { values: TRIAL_VALUES, bytes: 64 * 1024 };

/** A finished chunk that has no place in a file yet. */
export interface EncodedChunk {
  readonly about: Omit<Chunk, "start">;
  readonly parts: readonly Uint8Array[];
}

/** Every page is put together here, just before it is compressed. */
const page = new ByteSink();

/** Encodes and compresses one leaf's values for one row group, a page at a time. */
export class ChunkWriter {
  private readonly physical: Physical;
  private readonly bounds: Bounds;
  private readonly parts: Uint8Array[] = [];
  private dictionaryParts: Uint8Array[] = [];
  private readonly encodings = new Set([Encoding.PLAIN, Encoding.RLE]);
  private readonly totals = { bytes: 0, rawBytes: 0, count: 0, nulls: 0 };

  // The open page. Each entry has levels, and those that aren't null have a value.
  private entries = 0;
  private values = 0;
  private definitions = new Uint16Array(32);
  private repetitions: Uint16Array | undefined;
  /** Of the first `interned` values, their indexes in the dictionary. Of the rest, where they end in `plain`. */
  private indexes = new Int32Array(32);
  private interned = 0;
  /** The dictionary's values and those that wait for it while there is one, and otherwise the open page's. */
  private plain = new ByteSink(32);
  private dictionary: Dictionary | undefined;
  private isOnTrial = true;
  private checkAtEntries = WAITING.values;
  private checkAtBytes = WAITING.bytes;

  // What `undo` goes back to.
  private rows = 0;
  private rowEntries = 0;
  private rowValues = 0;
  private rowBytes = 0;

  constructor(
    leaf: Leaf,
    private readonly maxDefinition: number,
    private readonly maxRepetition: number,
    private readonly compressor: Compressor,
  ) {
    this.physical = leaf.physical;
    this.bounds = new Bounds(leaf);
    this.repetitions = maxRepetition > 0 ? new Uint16Array(32) : undefined;
    const isTiny = leaf.physical === Physical.BOOLEAN || (leaf.width ?? 4) < 4;
    this.dictionary = isTiny ? undefined : new Dictionary(this.plain);
  }

  /** Roughly the memory that it takes. */
  get heldBytes(): number {
    return this.totals.bytes + this.plain.length + this.entries * 6 + (this.dictionary?.heldBytes ?? 0);
  }

  /** An entry with no value: a null or an empty list, at the depth that `definition` gives. */
  addLevels(repetition: number, definition: number): void {
    if (repetition === 0) this.beginRow();
    const at = this.entries++;
    if (at === this.definitions.length) this.grow();
    this.definitions[at] = definition;
    if (this.repetitions) this.repetitions[at] = repetition;
  }

  /** Returns the value's size. */
  add(value: Stored, repetition: number): number {
    this.addLevels(repetition, this.maxDefinition);
    const start = this.plain.length;
    writePlain(this.plain, this.physical, value);
    return this.endValue(start);
  }

  /** Like `add`, but returns -1 for a string that UTF-8 can't hold, which must then be undone. */
  addText(text: string, repetition: number): number {
    this.addLevels(repetition, this.maxDefinition);
    const start = this.plain.length;
    if (writeText(this.plain, text)) return this.endValue(start);
    this.plain.length = start;
    return -1;
  }

  /** Drops the last row, or what there is of it, if that leaves `rows`. */
  undo(rows: number): void {
    if (this.rows === rows) return;
    this.rows = rows;
    this.entries = this.rowEntries;
    this.values = this.rowValues;
    this.plain.length = this.rowBytes;
  }

  finish(): EncodedChunk {
    this.intern();
    this.endPage();
    this.endDictionary();
    const dictionaryBytes = this.dictionaryParts.reduce((sum, part) => sum + part.length, 0);
    const { physical, totals, compressor } = this;
    const about = {
      physical,
      codec: compressor.codec,
      encodings: [...this.encodings],
      dictionaryBytes,
      ...totals,
    };
    return {
      about: { ...about, bounds: this.bounds.result() },
      parts: [...this.dictionaryParts, ...this.parts],
    };
  }

  private endValue(start: number): number {
    const size = this.plain.length - start;
    if (this.dictionary !== undefined) this.indexes[this.values] = this.plain.length;
    this.values++;
    return size;
  }

  private beginRow(): void {
    if (this.entries >= this.checkAtEntries || this.plain.length >= this.checkAtBytes) this.check();
    this.rows++;
    this.rowEntries = this.entries;
    this.rowValues = this.values;
    this.rowBytes = this.plain.length;
  }

  private check(): void {
    this.intern();
    if (this.entries >= PAGE_VALUES || this.plain.length >= PAGE_BYTES) {
      this.endPage();
      if (this.plain.length >= PAGE_BYTES) this.endDictionary();
      this.isOnTrial = false;
    } else if (this.isOnTrial && this.values >= TRIAL_VALUES) {
      if (this.dictionary && this.dictionary.size > 0.98 * this.values) this.dropDictionary();
      this.isOnTrial = false;
    }
    this.checkAtEntries = Math.min(this.entries + WAITING.values, PAGE_VALUES);
    this.checkAtBytes = Math.min(this.plain.length + WAITING.bytes, PAGE_BYTES);
  }

  private intern(): void {
    this.dictionary?.intern(this.indexes.subarray(this.interned, this.values));
    this.interned = this.values;
  }

  private grow(): void {
    const grown = <T extends Uint16Array | Int32Array>(old: T, larger: T): T => {
      larger.set(old);
      return larger;
    };
    const length = 4 * this.definitions.length;
    this.definitions = grown(this.definitions, new Uint16Array(length));
    this.repetitions &&= grown(this.repetitions, new Uint16Array(length));
    if (this.dictionary) this.indexes = grown(this.indexes, new Int32Array(length));
  }

  /** Only before the first page. */
  private dropDictionary(): void {
    this.plain = this.dictionary!.expand(this.indexes.subarray(0, this.values));
    this.dictionary = undefined;
  }

  /** Later pages are plain. */
  private endDictionary(): void {
    if (!this.dictionary) return;
    this.bounds.include(this.plain);
    const header = { field_7: { field_1: this.dictionary.size, field_2: Encoding.PLAIN } };
    this.dictionaryParts = this.encodePage(PageType.DICTIONARY, header, this.plain.written());
    this.dictionary = undefined;
    this.plain.length = 0;
  }

  private endPage(): void {
    const { entries, values } = this;
    if (entries === 0) return;
    const isFirst = this.parts.length === 0;
    if (this.dictionary && isFirst && (values === 0 || this.dictionary.size > values / 2))
      this.dropDictionary();
    page.length = 0;
    if (this.repetitions) writeLevels(this.repetitions, entries, this.maxRepetition);
    if (this.maxDefinition > 0) writeLevels(this.definitions, entries, this.maxDefinition);
    const encoding = this.dictionary ? Encoding.RLE_DICTIONARY : Encoding.PLAIN;
    if (this.dictionary) {
      const width = Math.max(bitWidthOf(this.dictionary.size - 1), 1);
      page.byte(width);
      writeRuns(page, this.indexes, values, width);
    } else {
      this.bounds.include(this.plain);
      if (this.physical === Physical.BOOLEAN) packBits(page, this.plain.bytes, 0, values, 1);
      else page.append(this.plain.written());
      this.plain.length = 0;
    }
    const header = {
      field_5: { field_1: entries, field_2: encoding, field_3: Encoding.RLE, field_4: Encoding.RLE },
    };
    this.parts.push(...this.encodePage(PageType.DATA, header, page.written()));
    this.encodings.add(encoding);
    this.totals.count += entries;
    this.totals.nulls += entries - values;
    this.entries = 0;
    this.values = 0;
    this.interned = 0;
  }

  private encodePage(type: PageType, details: Thrift, content: Uint8Array): Uint8Array[] {
    const body = this.compressor.compress(content);
    const header = encodeThrift({ field_1: type, field_2: content.length, field_3: body.length, ...details });
    this.totals.bytes += header.length + body.length;
    this.totals.rawBytes += header.length + content.length;
    return [header, body];
  }
}

function writeLevels(levels: Uint16Array, count: number, most: number): void {
  page.reserve(4);
  const start = page.length;
  page.length += 4;
  writeRuns(page, levels, count, bitWidthOf(most));
  page.view.setInt32(start, page.length - start - 4, true);
}
