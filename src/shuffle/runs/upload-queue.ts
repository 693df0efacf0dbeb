import { ByteSink } from "../../core/byte-sink.js";
import type { ObjectUpload } from "../../core/object-store.js";
import { slicePartBytes } from "../budget.js";
import type { ShuffleIo } from "../types.js";

const REUSED_CHUNKS = 4;

/** Stores objects one after another in the background, so that computing goes on meanwhile. */
export class UploadQueue {
  private readonly aborter = new AbortController();
  private readonly free: ByteSink[] = [];
  /** One for each chunk not yet stored, oldest first. They never reject. */
  private readonly steps: Promise<void>[] = [];
  private queuedBytes = 0;
  private upload: ObjectUpload | undefined;
  /** The closing of the previous object, which has been sent all its chunks. It never rejects. */
  private closing: Promise<void> | undefined;
  private failure: { readonly error: unknown } | undefined;

  constructor(
    private readonly io: ShuffleIo,
    private readonly allowedBytes: number,
  ) {}

  /** An empty sink to fill. It reuses the memory of a chunk that has been stored, if there is one. */
  newChunk(capacity: number): ByteSink {
    const chunk = this.free.pop() ?? new ByteSink(capacity);
    chunk.length = 0;
    return chunk;
  }

  /** Takes the chunk over. The `last` chunk of an object closes it. */
  push(location: string, chunk: ByteSink, last: boolean): void {
    this.queuedBytes += chunk.length;
    this.steps.push(this.store(this.steps.at(-1), location, chunk, last));
  }

  /** Waits until the queue is within its allowance. Throws if a write has failed. */
  async room(): Promise<void> {
    while (this.steps.length > 0 && this.queuedBytes > this.allowedBytes) await this.steps[0];
    if (this.failure) throw this.failure.error;
  }

  /** Waits until everything is stored. */
  async finish(): Promise<void> {
    await this.steps.at(-1);
    await this.closing;
    if (this.failure) throw this.failure.error;
  }

  /** Drops what isn't stored yet and waits for requests in flight. Never throws. */
  async abort(): Promise<void> {
    this.aborter.abort();
    this.failure ??= { error: this.aborter.signal.reason };
    await this.steps.at(-1);
    await this.closing;
    await this.dropUpload();
  }

  private async store(
    before: Promise<void> | undefined,
    location: string,
    chunk: ByteSink,
    last: boolean,
  ): Promise<void> {
    await before;
    try {
      if (!this.failure) {
        this.upload ??= this.open(location);
        await this.upload.write(chunk.written());
        if (last) {
          await this.closing;
          this.closing = this.close(this.upload);
          this.upload = undefined;
        }
      }
    } catch (error) {
      this.failure ??= { error };
      await this.dropUpload();
    }
    this.queuedBytes -= chunk.length;
    this.steps.shift();
    if (this.free.length < REUSED_CHUNKS) this.free.push(chunk);
  }

  private open(location: string): ObjectUpload {
    const { scratch } = this.io;
    return scratch.objects.upload(location, AbortSignal.any([scratch.signal, this.aborter.signal]), {
      partBytes: slicePartBytes(this.io),
    });
  }

  /** Closing takes round trips in which nothing is sent, so the next object starts meanwhile. */
  private async close(upload: ObjectUpload): Promise<void> {
    try {
      if (this.failure) throw this.failure.error;
      await upload.close();
    } catch (error) {
      this.failure ??= { error };
      await upload.abort();
    }
  }

  private async dropUpload(): Promise<void> {
    const upload = this.upload;
    this.upload = undefined;
    await upload?.abort();
  }
}
