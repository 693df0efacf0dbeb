import { type ObjectUpload, type StoredObject, UPLOAD_PART_BYTES } from "../../core/object-store.js";
import type { S3Sender } from "./s3-clients.js";
import { Multipart, putObject } from "./s3-multipart.js";

const PARTS_IN_FLIGHT = 2;

/**
 * Parts that have been sent, to be filled again. Left to the garbage collector, a large one would still take memory
 * while its successor filled.
 */
const sentParts: WeakRef<Buffer>[] = [];

function newPart(bytes: number): Buffer {
  for (let sent = sentParts.pop(); sent; sent = sentParts.pop()) {
    const part = sent.deref();
    if (part?.length === bytes) return part;
  }
  return Buffer.allocUnsafeSlow(bytes);
}

/** Sends parts while the caller goes on writing. They are Buffers, because the SDK can't retry a stream. */
export class S3Upload implements ObjectUpload {
  private readonly stop = new AbortController();
  /** Fires on `abort`, on the caller's signal and on the first failure, which is then its reason. */
  private readonly signal: AbortSignal;
  private readonly multipart: Multipart;
  private readonly inFlight = new Set<Promise<void>>();
  private part: Buffer | undefined;
  private filled = 0;
  private partsSent = 0;
  private size = 0;

  constructor(
    private readonly client: S3Sender,
    private readonly location: string,
    signal: AbortSignal | undefined,
    private readonly partBytes = UPLOAD_PART_BYTES,
  ) {
    this.signal = signal ? AbortSignal.any([signal, this.stop.signal]) : this.stop.signal;
    this.multipart = new Multipart(client, location, this.signal);
  }

  async write(chunk: Uint8Array): Promise<void> {
    this.signal.throwIfAborted();
    this.size += chunk.length;
    for (let offset = 0; offset < chunk.length; ) {
      // Parts double in size every thousand, so that S3's 10,000 are enough for terabytes.
      this.part ??= newPart(
        Math.max(this.partBytes, UPLOAD_PART_BYTES * 2 ** Math.floor(this.partsSent / 1000)),
      );
      const piece = chunk.subarray(offset, offset + this.part.length - this.filled);
      this.part.set(piece, this.filled);
      this.filled += piece.length;
      offset += piece.length;
      if (this.filled < this.part.length) return;

      this.sendPart();
      if (this.inFlight.size >= PARTS_IN_FLIGHT) await Promise.race(this.inFlight);
      this.signal.throwIfAborted();
    }
  }

  async close(): Promise<StoredObject> {
    try {
      this.signal.throwIfAborted();
      if (this.partsSent === 0) {
        await this.usePart((bytes) => putObject(this.client, this.location, bytes, this.signal));
      } else {
        if (this.filled > 0) this.sendPart();
        await Promise.all(this.inFlight);
        this.signal.throwIfAborted();
        await this.multipart.complete();
      }
      return { location: this.location, size: this.size };
    } catch (error) {
      await this.abort();
      throw error;
    }
  }

  async abort(): Promise<void> {
    this.stop.abort();
    await Promise.all(this.inFlight);
    await this.multipart.abort();
  }

  private sendPart(): void {
    const request = this.usePart((bytes) => this.multipart.upload(this.partsSent++, bytes))
      .catch((error) => this.stop.abort(error))
      .finally(() => this.inFlight.delete(request));
    this.inFlight.add(request);
  }

  /** Only a part that was sent whole is reused, since a request that failed may still be reading its bytes. */
  private async usePart(send: (bytes: Buffer) => Promise<void>): Promise<void> {
    const { part, filled } = this;
    this.part = undefined;
    this.filled = 0;
    await send(part?.subarray(0, filled) ?? Buffer.alloc(0));
    if (part) sentParts.push(new WeakRef(part));
  }
}
