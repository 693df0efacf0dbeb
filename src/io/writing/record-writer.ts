import type { Memory } from "../../core/byte-sink.js";
import { JobFailureError } from "../../core/errors.js";
import type { Json } from "../../core/json.js";
import type { StoredObject } from "../../core/object-store.js";
import { type OutputFile, OutputWriter, type WriteStatistics } from "../output.js";
import { BACKLOG_BYTES, BlockSender } from "./block-sender.js";
import type { Destination } from "./destination.js";
import type { Encoder, EncoderStart, Encoding } from "./encoding.js";
import { OutputBuffer } from "./output-buffer.js";
import type { TableFormat } from "./table-format.js";

export type { Encoder, EncoderStart, Encoding };

/** What a record writer carries from one slice to the next. */
export interface RecordWriterState {
  readonly pieces: readonly StoredObject[];
  readonly encoder?: unknown;
}

/** Where `copyFrom` stops. With neither, it copies everything. */
export interface CopyLimits {
  readonly maxRecords?: number;
  /** Counted before compression. The record that reaches the limit is the last, and is written whole. */
  readonly maxBytes?: number;
}

/** What one call of `copyFrom` did. */
export interface CopyResult {
  /** Whether the source said it had no more. If not, its next record is the first that wasn't copied. */
  readonly ended: boolean;
  readonly records: number;
  readonly bytes: number;
}

const closed: Encoder = {
  encode() {
    throw new JobFailureError("This record writer isn't open: write after beginSlice and before it closes.");
  },
};

/** Writes records in a file format. Get one from a format's `createWriter` or `writeTo`. */
export class RecordWriter<T> extends OutputWriter<T, RecordWriterState> {
  private readonly sink = new OutputBuffer();
  private readonly sender: BlockSender;
  private encoder = closed;
  private saved: unknown;
  private written: Json | undefined;
  private records = 0;
  private finished: Promise<void> | undefined;

  constructor(
    private readonly format: TableFormat,
    private readonly destination: Destination,
    private readonly state: RecordWriterState | undefined,
    /** See `EncoderStart`. */
    private readonly settledLater = false,
  ) {
    super();
    this.sender = new BlockSender(destination, format.compression);
  }

  override async beginSlice(): Promise<void> {
    const start = {
      atStart: this.state === undefined,
      saved: this.state?.encoder,
      settledLater: this.settledLater,
    };
    this.encoder = await this.format.encoding.openEncoder(this.sink, start);
  }

  /** Encodes the record now, or throws having written none of it. */
  write(record: T): void {
    this.encoder.encode(this.format.validate(record));
    this.records++;
  }

  /** For the runner: see `TextTaker`. */
  takeText(source: Memory, start: number, end: number): boolean {
    if (!this.encoder.takeText?.(source, start, end)) return false;
    this.records++;
    return true;
  }

  /** Writes them all, flushing as it goes. */
  async writeMany(records: Iterable<T> | AsyncIterable<T>): Promise<void> {
    const source =
      Symbol.asyncIterator in records ? records[Symbol.asyncIterator]() : records[Symbol.iterator]();
    try {
      await this.copyFrom(source);
    } catch (error) {
      await source.return?.();
      throw error;
    }
  }

  /** Copies until the source ends or a limit is reached. It takes no record that it doesn't write. */
  async copyFrom(source: Iterator<T> | AsyncIterator<T>, limits: CopyLimits = {}): Promise<CopyResult> {
    const { maxRecords = Number.POSITIVE_INFINITY, maxBytes } = limits;
    const before = this.sink.length;
    let records = 0;
    let ended = false;
    while (records < maxRecords && (maxBytes === undefined || this.sink.length - before < maxBytes)) {
      const pending = source.next();
      const next = "then" in pending ? await pending : pending;
      ended = next.done === true;
      if (ended) break;
      this.write(next.value);
      records++;
      if (this.full) await this.flush();
    }
    return { ended, records, bytes: this.sink.length - before };
  }

  /** Whether a block has gathered, so that `flush` should be awaited before more is written. */
  get full(): boolean {
    return this.sink.full;
  }

  /** Starts sending what has gathered, and waits only if storage has fallen behind. */
  flush(): Promise<void> {
    return this.sender.send(this.sink.take());
  }

  override async endSlice(): Promise<void> {
    await this.encoder.pause?.();
    this.saved = this.encoder.save?.();
    await this.flush();
    await this.sender.close();
  }

  override endShard(): Promise<void> {
    return this.close();
  }

  /** Ends the file, and resolves when all of it is stored. */
  close(): Promise<void> {
    this.finished ??= this.finish();
    return this.finished;
  }

  /** Drops what isn't stored yet, and waits for work in flight. */
  override async abort(): Promise<void> {
    this.encoder = closed;
    await this.sender.abort();
  }

  /** After `endSlice`: what the next slice's writer is created with. */
  override save(): RecordWriterState {
    return { pieces: this.destination.pieces, encoder: this.saved };
  }

  /** After `close`. Undefined if nothing was written and the format has no empty file. */
  override file(): OutputFile | undefined {
    const { extension, neverEmpty } = this.format.encoding;
    const { pieces } = this.destination;
    if (neverEmpty && pieces.length === 0) return undefined;
    return {
      extension: extension + (this.format.compression?.extension ?? ""),
      pieces,
      written: this.written,
    };
  }

  /** `bytes` are counted before compression. */
  override statistics(): WriteStatistics {
    const { blocks, waitMs } = this.sender;
    return { blocks, records: this.records, bytes: this.sink.length, waitMs: Math.round(waitMs) };
  }

  override estimateMemoryRequirement(): number {
    return 2 * BACKLOG_BYTES + (this.format.encoding.workingBytes ?? 0);
  }

  private async finish(): Promise<void> {
    const { encoder } = this;
    if (encoder === closed)
      throw new JobFailureError("This record writer isn't open, so it can't be closed.");
    this.encoder = closed;
    await encoder.finish?.();
    this.written = encoder.written?.();
    await this.flush();
    // A file of no bytes isn't valid gzip or Zstandard.
    const isEmpty = this.sender.blocks === 0 && this.destination.pieces.length === 0;
    if (isEmpty && this.format.compression) await this.sender.send([Buffer.alloc(0)]);
    await this.sender.close();
  }
}
