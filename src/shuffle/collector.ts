import { ShardlineError } from "../core/errors.js";
import type { Key } from "../core/key.js";
import { budgetOf } from "./budget.js";
import { CombiningBuffer } from "./combine/combining-buffer.js";
import type { KeySample, StoredSample } from "./ranges/key-sample.js";
import { RunWriter } from "./runs/run-writer.js";
import { UploadQueue } from "./runs/upload-queue.js";
import { SortBuffer } from "./sort/sort-buffer.js";
import type { Run, ShuffleIo } from "./types.js";

/** Gathers what one slice emits, and stores it as sorted runs. */
export class Collector {
  private readonly bufferBytes: number;
  private readonly uploads: UploadQueue;
  private readonly runs: Run[] = [];
  /** Made by the first record after a spill, so that it takes over the memory that the spill released. */
  private buffer: SortBuffer | undefined = undefined;
  private ended = false;
  private busyMs = 0;

  /** Under range partitions, `sample` is offered every record. */
  constructor(
    private readonly io: ShuffleIo,
    private readonly sample?: KeySample,
  ) {
    const { bufferBytes, backlogBytes } = budgetOf(io.config);
    this.bufferBytes = bufferBytes;
    this.uploads = new UploadQueue(io, backlogBytes.mapping);
  }

  /** True when it is time to `drain`. */
  get full(): boolean {
    return this.buffer !== undefined && this.buffer.usedBytes >= this.bufferBytes;
  }

  /** Time spent sorting records and laying out runs, without waits for storage. */
  get sortMs(): number {
    return this.busyMs;
  }

  /** Takes a snapshot of both. It keeps the record even when `full`, and keeps nothing of one it refuses. */
  emit(key: Key, value: unknown): void {
    (this.buffer ?? this.newBuffer()).add(key, value);
  }

  /** Makes room. What it spills may still be on its way to storage when it resolves. */
  async drain(): Promise<void> {
    if (!this.buffer) return;
    const { buffer } = this;
    const overfull = this.full;
    this.timed(() => buffer.measure());
    if (!overfull || buffer.usedBytes > this.bufferBytes / 2) await this.spill();
  }

  /** Resolves when every record is stored. The runs are in the order they were spilled. */
  async close(): Promise<{ runs: Run[]; sample: StoredSample | undefined }> {
    while (this.buffer) await this.spill();
    this.ended = true;
    const sample = this.sample?.store(this.uploads);
    await this.uploads.finish();
    return { runs: this.runs, sample };
  }

  /** Stops writing and waits for requests in flight. Never throws. */
  async abort(): Promise<void> {
    this.ended = true;
    this.buffer = undefined;
    await this.uploads.abort();
  }

  private newBuffer(): SortBuffer {
    if (this.ended) throw new ShardlineError("emit was called after its slice had ended.");
    const { config } = this.io;
    this.buffer = config.combine ? new CombiningBuffer(config, config.combine) : new SortBuffer(config);
    return this.buffer;
  }

  private async spill(): Promise<void> {
    const buffer = this.buffer;
    this.buffer = undefined;
    const sorted = buffer && this.timed(() => buffer.sort(this.sample));
    if (!sorted) return;
    const { records, ends } = sorted;
    const writer = new RunWriter(this.io, this.uploads, {
      indexesKeys: this.io.config.partition === "range",
    });
    let written = 0;
    let partition = 0;
    while (written < records.length) {
      if (writer.hasChunk) await writer.flush();
      this.timed(() => {
        while (written < records.length && !writer.hasChunk) {
          while (ends[partition] === written) partition++;
          written = buffer.writeTo(writer, partition, records, written, ends[partition]!);
        }
      });
    }
    this.runs.push(writer.end());
    await this.uploads.room();
    buffer.release();
  }

  private timed<T>(work: () => T): T {
    const start = this.io.clock.now();
    const result = work();
    this.busyMs += this.io.clock.now() - start;
    return result;
  }
}
