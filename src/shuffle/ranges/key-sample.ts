import { ByteSink, type Memory } from "../../core/byte-sink.js";
import { closingAfter } from "../../core/errors.js";
import { mapToRest } from "../../core/map-to-rest.js";
import { beginField, endField, fieldEnd, fieldStart, hashRange } from "../encoding/bytes.js";
import { groupEnd } from "../encoding/key-reader.js";
import { BOUNDARY_BYTES } from "../runs/key-index.js";
import { READS_IN_FLIGHT, ReadPool } from "../runs/read-pool.js";
import { RunWriter } from "../runs/run-writer.js";
import { SequenceReader } from "../runs/sequence-reader.js";
import { UploadQueue } from "../runs/upload-queue.js";
import type { Run, ShuffleIo } from "../types.js";

// A priority sample. Each record's rank is a hash, from 0 to 1, divided by its weight, and a sample holds the records
// whose ranks lie below a cutoff. The cutoff depends only on the set of records seen, so neither slices nor spills
// change a sample, and samples join into what one would have held. Ranks are rounded to levels, four to each halving.

/** A partition's size is then known to 4%, so that 25% over the mean is six standard deviations. */
const KEYS_PER_PARTITION = 640;
const MOST_KEYS = 4_000_000;
const MOST_BYTES = 128 * 2 ** 20;
/**
 * A shard can't tell whether it emits most of the job's keys, so it keeps the whole job's number if these allow: a number
 * for each shard, or its share of one for them all.
 */
const DENSE_KEYS = { perShard: 32_768, perJob: 16_000_000 };
/** Beyond that it keeps a share by its bytes, which allows for a job that emits one part in this many of what it reads. */
const OVERSAMPLING = 4;
const READ_BYTES = 4 * 2 ** 20;

const float = new Float32Array(1);
const bits = new Int32Array(float.buffer);

function levelOf(rank: number): number {
  float[0] = rank;
  return bits[0]! >>> 21;
}

/** The least rank of a level. */
function rankOf(level: number): number {
  bits[0] = level << 21;
  return float[0]!;
}

const ALL_LEVELS = levelOf(1) + 1;

/** A sample between slices. It is a run that has a partition for each level, so its lowest can be read alone. */
export type StoredSample = {
  /** Absent if it is empty. */
  readonly run?: Run;
  /** The first level that it lacks. */
  readonly cutoff: number;
  /** How many records it was drawn from. */
  readonly seen: number;
};

/** Each entry is two fields: the start of a key's group, and then its weight and hash, in four bytes each. */
interface Level {
  readonly entries: ByteSink;
  count: number;
  /** With `combine`, the entries as text. A key then counts once, since it will be one record. */
  readonly known: Set<string> | undefined;
}

export interface SampleSource {
  /** Tells one shard's records from another's. */
  readonly seed: number;
  /** The job's whole input. Absent for the sample of the whole job. */
  readonly inputBytes?: number;
  /** How many share that input. */
  readonly shards?: number;
}

/** A sample of the keys that were emitted, in which each is likely in proportion to the bytes that it stands for. */
export class KeySample {
  private readonly levels: (Level | undefined)[] = new Array(ALL_LEVELS).fill(undefined);
  private readonly entry = new ByteSink();
  private readonly seed: number;
  private readonly mostKeys: number;
  private readonly denseKeys: number;
  /** Levels from here on are kept only until there are `denseKeys`. */
  private readonly sparseFrom: number;
  private cutoff = ALL_LEVELS;
  private count = 0;
  private bytes = 0;
  private seen = 0;

  constructor(
    private readonly io: ShuffleIo,
    { seed, inputBytes, shards = 1 }: SampleSource,
  ) {
    this.seed = scramble(seed + 1);
    this.mostKeys = Math.min(KEYS_PER_PARTITION * io.config.partitions, MOST_KEYS);
    this.denseKeys = Math.min(this.mostKeys, Math.max(DENSE_KEYS.perShard, DENSE_KEYS.perJob / shards));
    this.sparseFrom = inputBytes ? levelOf((OVERSAMPLING * this.mostKeys) / inputBytes) + 1 : ALL_LEVELS;
  }

  /** The weight that each entry stands for, unless its own is more. */
  get leastWeight(): number {
    return 1 / rankOf(this.cutoff);
  }

  /** `records` are in the order they were emitted, and lie back to back up to `end`. */
  offer(memory: Memory, records: Int32Array, end: number): void {
    const { view } = memory;
    const { combine, dropsKeys } = this.io.config;
    let cutoffRank = rankOf(this.cutoff);
    for (let i = 0; i < records.length; i++) {
      const record = records[i]!;
      const recordEnd = i + 1 < records.length ? records[i + 1]! : end;
      const hash = scramble(
        combine ? hashRange(view, record, fieldEnd(view, record)) : this.seed + this.seen + i,
      );
      const chance = ((hash >>> 0) + 1) / 2 ** 32;
      // Nearly every record is out even at its whole size, which is known without waiting for its bytes.
      if (chance / (recordEnd - record) >= cutoffRank) continue;
      const weight = recordEnd - (dropsKeys && !combine ? fieldEnd(view, record) : record);
      const rank = chance / weight;
      if (rank >= cutoffRank) continue;
      this.writeEntry(memory, record, weight, hash);
      this.add(levelOf(rank), this.entry, 0, this.entry.length);
      cutoffRank = rankOf(this.cutoff);
    }
    this.seen += records.length;
  }

  /** Takes in stored samples, as if their records had been offered. */
  async absorb(samples: readonly StoredSample[]): Promise<void> {
    for (const { cutoff, seen } of samples) {
      while (this.cutoff > cutoff) this.dropLastLevel();
      this.seen += seen;
    }
    const reads = new ReadPool(this.io);
    const read = async ({ run }: StoredSample): Promise<void> => {
      if (!run || run.first >= this.cutoff) return;
      const reader = new SequenceReader(reads, [run], { first: 0, end: this.cutoff }, READ_BYTES, [0, 0, 0]);
      for (;;) {
        while (!reader.next()) await reader.fill();
        if (reader.ended || reader.block.partition >= this.cutoff) return;
        if (!reader.block.preview) this.add(reader.block.partition, reader.block, reader.start, reader.end);
      }
    };
    await closingAfter(
      () => mapToRest(samples, READS_IN_FLIGHT, read),
      () => reads.close(),
    );
  }

  /** The sample exists only once `uploads` has finished. */
  store(uploads: UploadQueue): StoredSample {
    const { cutoff, seen } = this;
    if (this.count === 0) return { cutoff, seen };
    const writer = new RunWriter(this.io, uploads, { label: "sample" });
    this.visitEntries((level, entries, start, end) => writer.add(level, entries, start, end));
    return { run: writer.end(), cutoff, seen };
  }

  async save(): Promise<StoredSample> {
    const uploads = new UploadQueue(this.io, 0);
    const stored = this.store(uploads);
    await uploads.finish();
    return stored;
  }

  /** All the entries, and where each starts. */
  entries(): { readonly memory: Memory; readonly starts: Int32Array } {
    const memory = new ByteSink(this.bytes);
    const starts = new Int32Array(this.count);
    let count = 0;
    this.visitEntries((_, entries, start, end) => {
      starts[count++] = memory.length;
      memory.copy(entries, start, end);
    });
    return { memory, starts };
  }

  private visitEntries(visit: (level: number, entries: Memory, start: number, end: number) => void): void {
    for (const [number, level] of this.levels.entries()) {
      for (let start = 0, end = 0; level && start < level.entries.length; start = end) {
        end = fieldEnd(level.entries.view, fieldEnd(level.entries.view, start));
        visit(number, level.entries, start, end);
      }
    }
  }

  private writeEntry(memory: Memory, record: number, weight: number, hash: number): void {
    const { entry } = this;
    const { groupBy } = this.io.config;
    const start = fieldStart(memory.view, record);
    const end = groupBy ? groupEnd(memory.bytes, start, groupBy) : fieldEnd(memory.view, record);
    entry.length = 0;
    beginField(entry);
    entry.copy(memory, start, Math.min(end, start + BOUNDARY_BYTES));
    endField(entry, 0);
    entry.reserve(9);
    entry.view.setUint8(entry.length, 8);
    entry.view.setUint32(entry.length + 1, weight, true);
    entry.view.setInt32(entry.length + 5, hash, true);
    entry.length += 9;
  }

  private add(number: number, source: Memory, start: number, end: number): void {
    if (number >= this.cutoff) return;
    this.levels[number] ??= { entries: new ByteSink(), count: 0, known: this.io.config.combine && new Set() };
    const level = this.levels[number];
    const { known } = level;
    if (known && known.size === known.add(source.bytes.toString("latin1", start, end)).size) return;
    level.entries.copy(source, start, end);
    level.count++;
    this.count++;
    this.bytes += end - start;
    while (this.hasLevelToSpare()) this.dropLastLevel();
  }

  private hasLevelToSpare(): boolean {
    const last = this.levels[this.cutoff - 1];
    const wanted = this.cutoff > this.sparseFrom ? this.denseKeys : this.mostKeys;
    return (
      this.count - (last?.count ?? 0) >= wanted || this.bytes - (last?.entries.length ?? 0) >= MOST_BYTES
    );
  }

  private dropLastLevel(): void {
    const last = this.levels[--this.cutoff];
    this.levels[this.cutoff] = undefined;
    this.count -= last?.count ?? 0;
    this.bytes -= last?.entries.length ?? 0;
  }
}

/** The weight in the entry that starts at `start`. */
export function weightAt(view: DataView, start: number): number {
  return view.getUint32(fieldEnd(view, start) + 1, true);
}

/** Changing it changes which file a key lands in. */
function scramble(value: number): number {
  let hash = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}
