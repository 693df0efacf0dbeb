import type { ByteSink, Memory } from "../../core/byte-sink.js";
import { budgetOf } from "../budget.js";
import { beginField, endField, fieldEnd } from "../encoding/bytes.js";
import type { Run, ShuffleIo } from "../types.js";
import { beginBlock, endBlock } from "./blocks.js";
import { KeyIndexWriter } from "./key-index.js";
import { writeIndex } from "./offset-index.js";
import type { UploadQueue } from "./upload-queue.js";

const NO_BLOCK = -1;
/** Offsets that travel with the run save each reader a request, but take room in checkpoints and the run index. */
export const MOST_LISTED_PARTITIONS = 64;

interface RunOptions {
  /** The end of the object's name. Default "run". */
  readonly label?: string;
  /** For records that are all given as partition 0, because their ranges aren't known yet. */
  readonly indexesKeys?: boolean;
}

/** Turns records, given in order of partition and key, into one run. */
export class RunWriter {
  /** True when it is time to call `flush`. */
  hasChunk = false;
  private readonly location: string;
  private readonly blockBytes: number;
  private readonly chunkBytes: number;
  private chunk: ByteSink;
  /** The bytes in earlier chunks. */
  private flushedBytes = 0;
  /** Where the open block starts in `chunk`. */
  private block = NO_BLOCK;
  private partition = -1;
  /** Where each partition starts, from the first that has a record. */
  private readonly offsets: number[] = [];
  private readonly keys: KeyIndexWriter | undefined;

  constructor(
    private readonly io: ShuffleIo,
    private readonly uploads: UploadQueue,
    { label = "run", indexesKeys = false }: RunOptions = {},
  ) {
    const { blockBytes, chunkBytes } = budgetOf(io.config);
    this.blockBytes = blockBytes;
    this.chunkBytes = chunkBytes;
    this.location = io.scratch.newLocation(label);
    this.keys = indexesKeys ? new KeyIndexWriter() : undefined;
    this.chunk = uploads.newChunk(1024);
  }

  /** Copies the record that lies from `start` to `end`. */
  add(partition: number, source: Memory, start: number, end: number): void {
    if (partition !== this.partition) this.beginPartition(partition);
    if (end - start > this.blockBytes) this.addPreview(source, start);
    else if (this.block === NO_BLOCK) this.openBlock(source, start);
    const chunk = this.chunk;
    chunk.copy(source, start, end);
    if (chunk.length - this.block >= this.blockBytes) this.closeBlock(false);
  }

  /** Hands a chunk to the upload queue, lets I/O run, and waits if the queue is too long. */
  async flush(): Promise<void> {
    this.closeBlock(false);
    this.flushedBytes += this.chunk.length;
    this.uploads.push(this.location, this.chunk, false);
    this.hasChunk = false;
    await this.io.clock.sleep(0);
    await this.uploads.room();
    this.chunk = this.uploads.newChunk(this.chunkBytes + 3 * this.blockBytes);
  }

  /** Needs at least one record. The run exists only once the upload queue has finished. */
  end(): Run {
    const { chunk, location, offsets } = this;
    const end = this.partition + 1;
    const first = end - offsets.length;
    this.beginPartition(end);
    let finding: Omit<Run, "location" | "size"> = { first, end };
    if (this.keys) {
      finding = { first: 0, end: this.io.config.partitions, keyIndex: offsets[1]! };
      this.keys.write(chunk, offsets[1]!, this.blockBytes);
    } else if (end - first <= MOST_LISTED_PARTITIONS) finding = { first, end, offsets };
    else writeIndex(chunk, offsets);
    this.uploads.push(location, chunk, true);
    return { location, size: this.flushedBytes + chunk.length, ...finding };
  }

  private beginPartition(partition: number): void {
    this.closeBlock(false);
    const begun = this.offsets.length === 0 ? 1 : partition - this.partition;
    for (let i = 0; i < begun; i++) this.offsets.push(this.flushedBytes + this.chunk.length);
    this.partition = partition;
  }

  /**
   * Opens a block for a record that is larger than one, after a preview block with only its key. A merge holds the next
   * block of every run, so without previews it could hold one large record for each of them.
   */
  private addPreview(source: Memory, start: number): void {
    this.closeBlock(false);
    this.openBlock(source, start);
    this.chunk.copy(source, start, fieldEnd(source.view, start));
    endField(this.chunk, beginField(this.chunk));
    this.closeBlock(true);
    this.block = beginBlock(this.chunk);
  }

  /** Opens a block at which a reader may start, with this record. */
  private openBlock(source: Memory, start: number): void {
    this.block = beginBlock(this.chunk);
    this.keys?.note(source, start, this.flushedBytes + this.block);
  }

  private closeBlock(preview: boolean): void {
    const { block, chunk, partition } = this;
    if (block === NO_BLOCK) return;
    const compress = this.io.config.compress ?? false;
    endBlock(chunk, block, { offset: this.flushedBytes + block, partition, preview, compress });
    this.block = NO_BLOCK;
    this.hasChunk = chunk.length >= this.chunkBytes;
  }
}
