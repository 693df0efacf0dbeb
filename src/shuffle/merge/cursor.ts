import { ByteSink, type TextTaker } from "../../core/byte-sink.js";
import type { Key } from "../../core/key.js";
import { fieldEnd, fieldStart, sharedLength } from "../encoding/bytes.js";
import { groupEnd, readKey } from "../encoding/key-reader.js";
import { Tag } from "../encoding/value-format.js";
import { readValueField } from "../encoding/values.js";
import type { Codec, ShuffleConfig, ShuffleIo } from "../types.js";
import { BandReader, type CursorPosition, type Forecast, type Resumption } from "./band-reader.js";
import type { RecordSource } from "./merge.js";
import { partitionInput, type ShufflePlan } from "./run-index.js";

/** One partition's records by key, and within a key in input order. With `combine`, one record a key. */
export interface SortedCursor {
  /** Moves to the next record, at first to the first. False at the end. A promise only if it must wait. */
  advance(): boolean | Promise<boolean>;
  /** Whether the current record's group differs from the one before. True for the first after opening. */
  readonly startsGroup: boolean;
  /** The current key. Like `value`, it decodes a new copy for each call. */
  key(): Key;
  value(): unknown;
  /** Offers the current value as it is stored, if it is a string of one-byte characters. True if it was taken. */
  offerText(taker: TextTaker): boolean;
  /**
   * A cursor that is opened at this position gives the current record first. Taking a position costs time in
   * proportion to the number of runs.
   */
  position(): CursorPosition;
  forecast(): Forecast | undefined;
  /** The encoded size of the records that it has moved past. */
  readonly passedBytes: number;
  /** From 0 to 1, by bytes. */
  progress(): number;
  /** Time spent waiting for storage, opening included. */
  readonly waitMs: number;
  /** Stops the reads in flight and waits for them. */
  close(): Promise<void>;
}

/** `plan` must be one with no merge shards left to run. */
export async function openPartition(
  io: ShuffleIo,
  plan: ShufflePlan,
  partition: number,
  from: Resumption = {},
): Promise<SortedCursor> {
  const band = await BandReader.open(io, (reads) => partitionInput(reads, plan, partition), from);
  return new Cursor(band, io.config);
}

class Cursor implements SortedCursor {
  startsGroup = true;
  passedBytes = 0;
  private recordBytes = 0;
  private readonly records: RecordSource;
  private readonly codec: Codec<unknown> | undefined;
  private readonly groupBy: number;
  /** With `groupBy`, the bytes that every key of the current group starts with. */
  private readonly group = new ByteSink();

  constructor(
    private readonly band: BandReader,
    config: ShuffleConfig,
  ) {
    this.records = band.records;
    this.codec = config.codec;
    this.groupBy = config.groupBy ?? 0;
  }

  get waitMs(): number {
    return this.band.waitMs;
  }

  advance(): boolean | Promise<boolean> {
    this.passedBytes += this.recordBytes;
    this.recordBytes = 0;
    const found = this.records.step();
    return found === undefined ? this.advanceAfterWaiting() : found && this.arrive();
  }

  key(): Key {
    return readKey(this.records.memory.bytes, this.records.keyStart);
  }

  value(): unknown {
    return readValueField(this.records.memory, this.records.keyEnd, this.codec);
  }

  offerText(taker: TextTaker): boolean {
    const { memory, keyEnd } = this.records;
    const { view } = memory;
    const tag = fieldStart(view, keyEnd);
    if (this.codec !== undefined || view.getUint8(tag) !== Tag.LATIN1) return false;
    return taker.takeText(memory, fieldStart(view, tag + 1), fieldEnd(view, tag + 1));
  }

  position(): CursorPosition {
    return this.records.places();
  }

  forecast(): Forecast | undefined {
    return this.band.forecast();
  }

  progress(): number {
    return this.band.progress();
  }

  close(): Promise<void> {
    return this.band.close();
  }

  private async advanceAfterWaiting(): Promise<boolean> {
    return (await this.band.stepAfterWaiting()) && this.arrive();
  }

  private arrive(): true {
    this.recordBytes = this.records.end - this.records.start;
    this.startsGroup = !this.records.repeatsKey && (this.groupBy === 0 || this.entersGroup());
    return true;
  }

  private entersGroup(): boolean {
    const { group } = this;
    const { memory, keyStart } = this.records;
    const size = group.length;
    if (size > 0 && sharedLength(group.view, 0, memory.view, keyStart, size) === size) return false;
    group.length = 0;
    group.copy(memory, keyStart, groupEnd(memory.bytes, keyStart, this.groupBy));
    return true;
  }
}
