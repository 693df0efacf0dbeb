import { ByteSink } from "../../core/byte-sink.js";
import type { Key } from "../../core/key.js";
import { fieldEnd, sharedLength } from "../encoding/bytes.js";
import { readValueField, writeValueField } from "../encoding/values.js";
import type { KeySample } from "../ranges/key-sample.js";
import type { RunWriter } from "../runs/run-writer.js";
import type { SortedRecords } from "../sort/radix-sort.js";
import { SortBuffer } from "../sort/sort-buffer.js";
import type { ShuffleConfig } from "../types.js";
import { KeyTable, numberIndex, Slot } from "./key-table.js";
import { packKey, Signature } from "./packed-keys.js";

/**
 * In this buffer a record's key is followed by a cell, not by an encoded value. A cell is a float that stands for
 * the value.
 */
enum Cell {
  BYTES = 8,
  /** A cell below this is the value itself, which needs no object. From here up, cells index `held`. */
  FIRST_HELD = 2 ** 52,
}

/**
 * A table of this many keys fits in the processor's cache. A larger one is slower than sorting unless keys repeat,
 * so past this size it admits one new key for each look-up that found an existing one.
 */
const CACHED_KEYS = 3_100;

/** Look-ups are made this many at a time. Each mostly waits for memory, and in a batch those waits overlap. */
const BATCH = 64;

/** How many keys the last table came to hold. The next, in this slice or another, is likely to need as many. */
let lastKeyCount = 0;

/** A sort buffer that folds each value into the one it has for that key, and encodes values only to spill. */
export class CombiningBuffer extends SortBuffer {
  /** Holds the up-to-date cells. The records' own are stale until `sort` copies these to them. */
  private readonly table = new KeyTable(lastKeyCount);
  private readonly encoded = new ByteSink();
  private readonly held: unknown[] = [];
  /** An upper estimate: it assumes that a combined value is as large as its two parts together. */
  private heldBytes = 0;
  private hits = 0;
  /**
   * Whether a short string with a number is always a valid record. Only then can folding it be put off, since
   * `emit` must be the one to refuse a bad record.
   */
  private readonly canWait: boolean;
  // Numbers under packed keys that are yet to be looked up: those from `folded` up to `waiting`.
  private readonly signatures = new Int32Array(BATCH * Signature.WORDS);
  /**
   * Replaced for each batch. Storing a new string in a long-lived array would trigger the garbage collector's
   * write barrier every time.
   */
  private waitingKeys: string[] = new Array(BATCH);
  private readonly waitingNumbers = new Float64Array(BATCH);
  private folded = 0;
  private waiting = 0;

  constructor(
    config: ShuffleConfig,
    private readonly combine: (a: unknown, b: unknown) => unknown,
  ) {
    super(config);
    this.canWait = !config.codec && !config.groupBy && typeof config.partition !== "function";
  }

  override get usedBytes(): number {
    return super.usedBytes + this.table.usedBytes + this.heldBytes;
  }

  override add(key: Key, value: unknown): void {
    if (this.waiting === BATCH) this.foldWaiting();
    const { waiting } = this;
    const fits = typeof key === "string" && packKey(key, this.signatures, waiting * Signature.WORDS);
    if (fits && typeof value === "number" && this.canWait) {
      this.waitingKeys[waiting] = key;
      this.waitingNumbers[waiting] = value;
      this.waiting = waiting + 1;
    } else this.addNow(key, value, fits);
  }

  override measure(): void {
    this.heldBytes = 0;
    for (const value of this.held) {
      this.encoded.length = 0;
      writeValueField(this.encoded, value, this.codec, "combine(a, b)");
      this.heldBytes += heapBytes(value, this.encoded.length);
    }
  }

  override sort(sample: KeySample | undefined): SortedRecords | undefined {
    this.foldWaiting();
    this.table.copyNumbersTo(this.sink.view);
    lastKeyCount = this.table.count;
    return super.sort(sample);
  }

  /** Folds in the records after it that have the same key. */
  protected override writeRecord(
    writer: RunWriter,
    partition: number,
    records: Int32Array,
    i: number,
    end: number,
  ): number {
    const { sink, encoded, combine } = this;
    const { view } = sink;
    const record = records[i]!;
    const size = fieldEnd(view, record) - record;
    let value = this.valueAt(record + size);
    let next = i + 1;
    while (next < end && sharedLength(view, record, view, records[next]!, size) === size) {
      value = combine(value, this.valueAt(records[next++]! + size));
    }
    encoded.length = 0;
    encoded.copy(sink, record, record + size);
    writeValueField(encoded, value, this.codec, "combine(a, b)");
    writer.add(partition, encoded, 0, encoded.length);
    return next;
  }

  /** A packed key's signature follows those that are waiting. */
  private addNow(key: Key, value: unknown, isPacked: boolean): void {
    const { table, waiting } = this;
    const own = typeof value === "number" && this.codec === undefined ? value : this.snapshot(value);
    // The key may have earlier values among them.
    if (isPacked && waiting > 0) this.foldWaiting();
    const slot = isPacked
      ? table.findPacked(this.signatures, waiting * Signature.WORDS)
      : table.findEncoded(this.writeKey(key).view, this.end, this.sink.length);
    if (table.isTaken(slot)) this.fold(slot, own);
    else if (isPacked) this.insertPacked(slot, key, own);
    else this.insert(slot, key, own);
  }

  /** If `combine` throws, the number stays where it is, so that catching the error can't lose it. */
  private foldWaiting(): void {
    const { table, signatures, waiting, waitingKeys, waitingNumbers } = this;
    table.prefetch(signatures, waiting);
    for (let i = this.folded; i < waiting; this.folded = ++i) {
      const slot = table.findPacked(signatures, i * Signature.WORDS);
      if (table.isTaken(slot)) this.fold(slot, waitingNumbers[i]!);
      else this.insertPacked(slot, waitingKeys[i]!, waitingNumbers[i]!);
    }
    this.folded = this.waiting = 0;
    this.waitingKeys = new Array(BATCH);
  }

  private insertPacked(slot: number, key: Key, value: unknown): void {
    this.writeKey(key);
    this.insert(slot, key, value);
  }

  private fold(slot: number, value: unknown): void {
    const { table, combine } = this;
    const { numbers } = table;
    const cell = numbers[numberIndex(slot)]!;
    this.hits++;
    if (cell < Cell.FIRST_HELD) numbers[numberIndex(slot)] = this.cellFor(combine(cell, value));
    else this.held[cell - Cell.FIRST_HELD] = combine(this.held[cell - Cell.FIRST_HELD], value);
  }

  /** A key that the table doesn't admit gets a record for each of its values. Those are folded after the sort. */
  private insert(slot: number, key: Key, value: unknown): void {
    const { sink } = this;
    const keyEnd = sink.length;
    const cell = this.cellFor(value);
    sink.reserve(Cell.BYTES);
    sink.view.setFloat64(keyEnd, cell, true);
    sink.length += Cell.BYTES;
    this.keep(key);
    const { table } = this;
    if (slot !== Slot.NONE && table.count < Math.max(CACHED_KEYS, this.hits)) table.claim(slot, keyEnd, cell);
  }

  private valueAt(offset: number): unknown {
    const cell = this.sink.view.getFloat64(offset, true);
    return cell < Cell.FIRST_HELD ? cell : this.held[cell - Cell.FIRST_HELD];
  }

  private cellFor(value: unknown): number {
    return typeof value === "number" && value < Cell.FIRST_HELD
      ? value
      : Cell.FIRST_HELD + (this.held.push(value) - 1);
  }

  /**
   * Copies the value by encoding and decoding it. That checks it, keeps later changes by the caller out of it, and
   * stops its strings from holding on to the larger ones that they were cut from.
   */
  private snapshot(value: unknown): unknown {
    const { encoded, codec } = this;
    encoded.length = 0;
    writeValueField(encoded, value, codec, "value");
    this.heldBytes += heapBytes(value, encoded.length);
    return readValueField(encoded, 0, codec);
  }
}

/** A generous guess at what a value takes on the heap. */
function heapBytes(value: unknown, encodedBytes: number): number {
  return 48 + encodedBytes * (typeof value === "string" ? 2 : 8);
}
