import { ByteSink } from "../../core/byte-sink.js";
import { type ObjectUpload, type StoredObject, UPLOAD_PART_BYTES } from "../../core/object-store.js";
import type { S3Sender } from "./s3-clients.js";
import { Multipart, putObject } from "./s3-multipart.js";
import { DiskPart, type Payload } from "./s3-payload.js";

const PARTS_IN_FLIGHT = 2;

/** Sends parts while the caller goes on writing. Parts that are larger than usual wait on disk. */
export class S3Upload implements ObjectUpload {
  private readonly stop = new AbortController();
  /** Fires on `abort`, on the caller's signal and on the first failure, which is then its reason. */
  private readonly signal: AbortSignal;
  private readonly multipart: Multipart;
  private readonly inFlight = new Set<Promise<void>>();
  private part: ByteSink | DiskPart | undefined;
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
      const partBytes = Math.max(this.partBytes, UPLOAD_PART_BYTES * 2 ** Math.floor(this.partsSent / 1000));
      this.part ??= this.partBytes > UPLOAD_PART_BYTES ? new DiskPart() : new ByteSink(partBytes);
      const piece = chunk.subarray(offset, offset + partBytes - this.part.length);
      this.part.append(piece);
      offset += piece.length;
      if (this.part.length < partBytes) return;

      this.sendPart();
      if (this.inFlight.size >= PARTS_IN_FLIGHT) await Promise.race(this.inFlight);
      this.signal.throwIfAborted();
    }
  }

  async close(): Promise<StoredObject> {
    try {
      this.signal.throwIfAborted();
      if (this.partsSent === 0) {
        await this.usePart((payload) => putObject(this.client, this.location, payload, this.signal));
      } else {
        if (this.part) this.sendPart();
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
    if (this.part instanceof DiskPart) this.part.close();
    await Promise.all(this.inFlight);
    await this.multipart.abort();
  }

  private sendPart(): void {
    const request = this.usePart((payload) => this.multipart.upload(this.partsSent++, payload))
      .catch((error) => this.stop.abort(error))
      .finally(() => this.inFlight.delete(request));
    this.inFlight.add(request);
  }

  private async usePart(send: (payload: Payload) => Promise<void>): Promise<void> {
    const { part = new ByteSink(0) } = this;
    this.part = undefined;
    if (part instanceof DiskPart) await send(part).finally(() => part.close());
    else await send(part.written());
  }
}
