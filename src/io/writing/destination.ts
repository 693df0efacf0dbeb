import { Writable } from "node:stream";
import type { ObjectUpload, Scratch, StoredObject } from "../../core/object-store.js";

/** This many pieces in a row are joined if they are small, so that tiny slices don't swell the checkpoint. */
const JOIN_PIECES = 32;
const JOIN_BYTES = 8 * 1024 * 1024;

/** Where a record writer's bytes go. Call one method at a time. */
export interface Destination {
  /** The temporary objects that hold the file so far, in order. */
  readonly pieces: readonly StoredObject[];
  write(bytes: Uint8Array): Promise<void>;
  /** Stores what was written. */
  close(): Promise<void>;
  abort(): Promise<void>;
}

/** A shard's file, as a temporary object for each slice that wrote something, or fewer if the store joins them. */
export class PieceDestination implements Destination {
  private upload: ObjectUpload | undefined;
  private writtenBytes = 0;

  constructor(
    private readonly scratch: Scratch,
    public pieces: readonly StoredObject[],
  ) {}

  write(bytes: Uint8Array): Promise<void> {
    const { scratch } = this;
    if (!this.upload) {
      this.upload = scratch.objects.upload(scratch.newLocation("output"), scratch.signal, {
        earlierPieces: this.pieces,
        partBytes: scratch.partBytes,
      });
      this.writtenBytes = 0;
    }
    this.writtenBytes += bytes.length;
    return this.upload.write(bytes);
  }

  async close(): Promise<void> {
    if (!this.upload) return;
    const { location, size } = await this.upload.close();
    this.upload = undefined;
    const includesLast = size > this.writtenBytes;
    this.pieces = [...(includesLast ? this.pieces.slice(0, -1) : this.pieces), { location, size }];
    await this.joinSmallPieces();
  }

  async abort(): Promise<void> {
    await this.upload?.abort();
    this.upload = undefined;
  }

  private async joinSmallPieces(): Promise<void> {
    const last = this.pieces.slice(-JOIN_PIECES);
    const size = last.reduce((sum, piece) => sum + piece.size, 0);
    if (last.length < JOIN_PIECES || size > JOIN_BYTES) return;
    const location = this.scratch.newLocation("output");
    await this.scratch.objects.compose(location, last, this.scratch.signal);
    this.pieces = [...this.pieces.slice(0, -JOIN_PIECES), { location, size }];
  }
}

export function streamDestination(stream: Writable): Destination {
  const writer = Writable.toWeb(stream).getWriter();
  return {
    pieces: [],
    write: (bytes) => writer.write(bytes),
    close: () => writer.close(),
    abort: () => writer.abort().catch(() => {}),
  };
}
