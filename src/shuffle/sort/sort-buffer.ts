import { ByteSink } from "../../core/byte-sink.js";
import type { Key } from "../../core/key.js";
import { budgetOf, USUAL_SORT_BYTES } from "../budget.js";
import { fieldEnd } from "../encoding/bytes.js";
import { KeyWriter } from "../encoding/key-writer.js";
import { writeValueField } from "../encoding/values.js";
import type { KeySample } from "../ranges/key-sample.js";
import type { RunWriter } from "../runs/run-writer.js";
import type { ShuffleConfig } from "../types.js";
import { customSort } from "./custom-sort.js";
import { Partitioning } from "./partitioning.js";
import { PREFETCH_COUNT, prefetch } from "./prefetch.js";
import { radixSort, type SortedRecords } from "./radix-sort.js";

/** What a record takes beside its bytes: its offset and partition, and its share of the sort's arrays. */
export const OVERHEAD_BYTES = 30;

/**
 * The memory of the last buffer that was spilled, kept for the next one. Reusing it saves the page faults that
 * fresh memory costs.
 */
let spare: ByteSink | undefined;
/**
 * Frees the spare memory unless another buffer soon takes it. A `WeakRef` would usually be collected before the
 * next slice began.
 */
let expiry: NodeJS.Timeout | undefined;
const SPARE_MS = 500;

/** The records of one spill, back to back in the order they arrived. Each is a key field and a value field. */
export class SortBuffer {
  protected readonly sink = spare ?? new ByteSink();
  protected readonly codec: ShuffleConfig["codec"];
  private readonly keys: KeyWriter;
  private readonly partitioning: Partitioning;
  /** Where the last whole record ends. What an `add` that threw left beyond it is overwritten. */
  protected end = 0;
  private count = 0;
  private offsets = new Int32Array(16);
  private partitions = new Uint16Array(16);

  constructor(private readonly config: ShuffleConfig) {
    spare = undefined;
    // Growing into a large buffer would hold much of it twice. Pages that aren't written cost nothing.
    const { bufferBytes } = budgetOf(config);
    this.sink.length = 0;
    if (bufferBytes > USUAL_SORT_BYTES) this.sink.reserve(bufferBytes);
    this.codec = config.codec;
    this.keys = new KeyWriter(config);
    this.partitioning = new Partitioning(config);
  }

  get usedBytes(): number {
    return this.end + this.count * OVERHEAD_BYTES;
  }

  add(key: Key, value: unknown): void {
    writeValueField(this.writeKey(key), value, this.codec, "value");
    this.keep(key);
  }

  /** Brings `usedBytes` up to date, where it is an estimate. */
  measure(): void {}

  /** Undefined if there are no records. Nothing can be added afterwards. */
  sort(sample: KeySample | undefined): SortedRecords | undefined {
    const { sink, count, partitions, partitioning } = this;
    if (count === 0) return undefined;
    const { sorter } = this.config;
    const offsets = this.offsets.subarray(0, count);
    sample?.offer(sink, offsets, this.end);
    return sorter
      ? customSort(sorter, sink, offsets, partitions, partitioning.count)
      : radixSort(sink.view, offsets, partitions, partitioning.count);
  }

  /** Writes records from `start` on, until `end` or until the writer has a chunk. Returns where it stopped. */
  writeTo(writer: RunWriter, partition: number, records: Int32Array, start: number, end: number): number {
    const reach = Math.min(128, Math.floor(this.end / this.count));
    let i = start;
    while (i < end && !writer.hasChunk) {
      prefetch(this.sink.view, records, i, end, reach);
      const stop = Math.min(end, i + PREFETCH_COUNT);
      while (i < stop && !writer.hasChunk) i = this.writeRecord(writer, partition, records, i, end);
    }
    return i;
  }

  /** Leaves the memory to the next buffer. This one can't be used again. */
  release(): void {
    spare = this.sink;
    clearTimeout(expiry);
    expiry = setTimeout(dropSpare, SPARE_MS).unref();
  }

  /** Writes one record, and returns the index of the next to write. */
  protected writeRecord(
    writer: RunWriter,
    partition: number,
    records: Int32Array,
    i: number,
    _end: number,
  ): number {
    const sink = this.sink;
    const record = records[i]!;
    writer.add(partition, sink, record, fieldEnd(sink.view, fieldEnd(sink.view, record)));
    return i + 1;
  }

  /** Starts a record at `end`. */
  protected writeKey(key: Key): ByteSink {
    const sink = this.sink;
    sink.length = this.end;
    this.keys.writeField(sink, key);
    return sink;
  }

  /** Makes what was written since `end` a record. */
  protected keep(key: Key): void {
    const count = this.count;
    if (count === this.offsets.length) this.growIndex();
    this.partitions[count] = this.partitioning.of(key, this.sink, this.end);
    this.offsets[count] = this.end;
    this.count = count + 1;
    this.end = this.sink.length;
  }

  private growIndex(): void {
    const { offsets, partitions } = this;
    this.offsets = new Int32Array(4 * offsets.length);
    this.offsets.set(offsets);
    this.partitions = new Uint16Array(4 * offsets.length);
    this.partitions.set(partitions);
  }
}

function dropSpare(): void {
  spare = undefined;
}
