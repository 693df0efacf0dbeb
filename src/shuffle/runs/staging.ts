import type { Clock } from "../../core/ports.js";
import type { StagingFile } from "../../core/staging-disk.js";
import { type Budget, clamp, PART_SHARE_OF_DISK, USUAL_SORT_BYTES, windowBytes } from "../budget.js";
import type { StagingIo } from "../types.js";
import type { RangeSource } from "./block-stream.js";
import { READS_IN_FLIGHT, type ReadPool } from "./read-pool.js";

// Memory shared among hundreds of sequences makes for reads so small that the requests cost more than the function.
// So a slice fetches to disk, at its start, about all that it will take from each sequence, and ends when that runs
// out. What each sequence gave to one slice is the forecast for the next.

/** A first slice expects to merge this many bytes in a second, with the fetching and the storing. */
const FIRST_BYTES_PER_SECOND = 25e6;
/** Later ones plan for this share of their time, at the last one's speed. */
export const PLANNED_SHARE = 0.85;
/** A slice that has used this share of its plan ends rather than fetch more. */
export const USED_UP = 0.8;
/** Nor does it end before it has read this many times what it took to open, or it might merge one record and no more. */
const LEAST_PER_OPENING = 4;
const BYTES_PER_SORT_BYTE = 12;

/** The sizes with which a slice reads through the disk. */
export interface StagingSizes {
  /** The most that a slice plans to merge. */
  readonly mostBytes: number;
  readonly firstBytes: number;
  /** The most in one request. */
  readonly requestBytes: number;
  /** One read from the disk. */
  readonly windowBytes: number;
}

/** Whether a reader with this much to merge would make so many reads of each sequence that it should use the disk. */
export function gainsFromStaging({ readBytes }: Budget, bytes: number, diskBytes: number): boolean {
  return Math.min(bytes, diskBytes / 2) >= 2 * Math.min(readBytes, USUAL_SORT_BYTES);
}

export function stagingSizes(
  budget: Budget,
  sequences: number,
  diskBytes: number,
  sliceMs: number,
): StagingSizes {
  // The other half of the disk is for uploads, and for sequences that give more than was forecast.
  const mostBytes = Math.floor(Math.min(diskBytes / 2, BYTES_PER_SORT_BYTE * budget.totalBytes));
  return {
    mostBytes,
    firstBytes: Math.min(mostBytes, (FIRST_BYTES_PER_SECOND * sliceMs) / 1000),
    requestBytes: Math.floor(budget.readBytes / 2 / READS_IN_FLIGHT),
    windowBytes: Math.min(windowBytes(budget, 4 * sequences), budget.chunkBytes / 4),
  };
}

/** One slice's file, and its plan of how much to fetch. */
export class Staging {
  readonly sources: readonly StagedSource[];
  readonly sizes: StagingSizes;
  /** Undefined once closed, so that a read which arrives late can't be written to a descriptor that is another's. */
  file: StagingFile | undefined;
  private readonly startedAt: number;
  private readonly plannedBytes: number;
  private openingBytes = Number.POSITIVE_INFINITY;
  private fileBytes = 0;
  private hasRunOut = false;

  /** `forecast` has the bytes to fetch from each sequence. A first slice has none. */
  constructor(
    readonly reads: ReadPool,
    readonly io: StagingIo,
    private readonly clock: Clock,
    budget: Budget,
    sequences: number,
    forecast: readonly number[] | undefined,
  ) {
    this.sizes = stagingSizes(budget, sequences, io.disk.bytes, io.sliceMs);
    const shares = forecast ?? Array<number>(sequences).fill(Math.floor(this.sizes.firstBytes / sequences));
    // However little the last slice took, this one doesn't end before it has had a few windows of each sequence.
    this.plannedBytes = Math.max(
      budget.readBytes,
      shares.reduce((total, share) => total + share, 0),
    );
    this.sources = shares.map((share) => new StagedSource(this, share));
    this.startedAt = clock.now();
    this.file = io.disk.open();
  }

  /** Call it once every sequence is at its first record. */
  noteOpened(): void {
    this.openingBytes = this.givenBytes();
  }

  /** For the next slice. It plans for much more only if this one ended for want of bytes. */
  forecast(): number[] {
    const bySpeed = (PLANNED_SHARE * this.io.sliceMs) / Math.max(1, this.clock.now() - this.startedAt);
    const byRoom = this.sizes.mostBytes / Math.max(1, this.givenBytes());
    const scale = Math.min(bySpeed, byRoom, this.hasRunOut ? Number.POSITIVE_INFINITY : 1 / USED_UP);
    return this.sources.map(({ givenBytes }) => Math.floor(givenBytes * scale));
  }

  /**
   * How much more to fetch for a sequence that has given all that was forecast: its share of what is left of the plan,
   * or of what has been read beyond it, as when a reducer must finish its key.
   */
  topUp({ givenBytes }: StagedSource): number {
    const given = Math.max(1, this.givenBytes());
    if (given >= Math.max(USED_UP * this.plannedBytes, LEAST_PER_OPENING * this.openingBytes)) {
      this.hasRunOut = true;
      this.io.endSlice();
    }
    const share = givenBytes * Math.min(3, Math.abs(this.plannedBytes - given) / given);
    return clamp(share, 0, READS_IN_FLIGHT * this.sizes.requestBytes);
  }

  /** The offset of a new region of the file, or undefined if the disk has no room for it. */
  allocate(bytes: number): number | undefined {
    if (this.fileBytes + bytes > (1 - 3 * PART_SHARE_OF_DISK) * this.io.disk.bytes) return undefined;
    this.fileBytes += bytes;
    return this.fileBytes - bytes;
  }

  close(): void {
    this.file?.close();
    this.file = undefined;
  }

  private givenBytes(): number {
    return this.sources.reduce((total, source) => total + source.givenBytes, 0);
  }
}

/** Serves one sequence's reads from its region of the file, which it refills when they pass what is there. */
class StagedSource implements RangeSource {
  givenBytes = 0;
  private region = { offset: 0, bytes: 0 };
  private held = { location: "", start: 0, end: 0 };

  constructor(
    private readonly staging: Staging,
    /** What is left to fetch of the forecast. */
    private expectedBytes: number,
  ) {}

  async read(location: string, start: number, end: number, limit: number): Promise<Uint8Array> {
    const { staging } = this;
    const isHeld = (): boolean =>
      location === this.held.location && start >= this.held.start && start < this.held.end;
    if (!isHeld()) await this.refill(location, start, end, limit);
    const bytes = isHeld()
      ? staging.file!.read(this.region.offset + start - this.held.start, Math.min(end, this.held.end) - start)
      : await staging.reads.read(location, start, end);
    this.givenBytes += bytes.length;
    this.expectedBytes -= bytes.length;
    return bytes;
  }

  /** Fetches nothing if that would be no more than the read that is wanted. */
  private async refill(location: string, start: number, end: number, limit: number): Promise<void> {
    const { staging } = this;
    const { io, reads, sizes } = staging;
    // A slice that is due, because it is paused or S3 is slow, no longer needs what was forecast.
    if (io.isDue()) this.expectedBytes = 0;
    const isExpected = this.expectedBytes > 0;
    let bytes = Math.min(limit - start, isExpected ? this.expectedBytes : staging.topUp(this));
    if (bytes <= end - start) return;
    const offset = bytes > this.region.bytes ? staging.allocate(bytes) : undefined;
    if (offset !== undefined) this.region = { offset, bytes };
    bytes = Math.min(bytes, this.region.bytes);

    const held = { location, start, end: start };
    this.held = held;
    const requestBytes = Math.ceil(bytes / Math.ceil(bytes / sizes.requestBytes));
    while (held.end < start + bytes && !(isExpected && io.isDue())) {
      const fetched = await reads.read(location, held.end, Math.min(held.end + requestBytes, start + bytes));
      staging.file!.write(this.region.offset + held.end - start, fetched);
      held.end += fetched.length;
    }
  }
}
