import { UPLOAD_PART_BYTES } from "../core/object-store.js";
import type { ShuffleConfig, ShuffleIo } from "./types.js";

const KiB = 1024;
const MiB = 1024 * KiB;

/** The sort memory of a job that isn't large. What a slice has beyond it goes mostly into making fewer requests. */
export const USUAL_SORT_BYTES = 128 * MiB;

/** The most of a slice's disk that one part of an upload takes. Three can be there at once. */
export const PART_SHARE_OF_DISK = 0.05;

/** A write to S3 costs as much as a function's wait for this many bytes to be sent. */
const REQUEST_WORTH_BYTES = 32 * MiB;

/** How a slice divides `sortMemoryBytes`. */
export interface Budget {
  readonly totalBytes: number;
  readonly fanIn: number;
  /** While mapping: records that wait to be sorted. */
  readonly bufferBytes: number;
  /** While merging: bytes read ahead. */
  readonly readBytes: number;
  /** Beside each of those two: sorted bytes that wait to be stored. */
  readonly backlogBytes: { readonly mapping: number; readonly merging: number };
  /** The unit of checksums and compression. */
  readonly blockBytes: number;
  /** The unit of writes. */
  readonly chunkBytes: number;
}

export function budgetOf(
  config: Pick<ShuffleConfig, "sortMemoryBytes" | "mergeFanIn" | "bufferFactor">,
): Budget {
  const { sortMemoryBytes: totalBytes = USUAL_SORT_BYTES, bufferFactor } = config;
  const fanIn = config.mergeFanIn ?? clamp(totalBytes / (512 * KiB), 256, 1000);
  const usual = Math.min(totalBytes, USUAL_SORT_BYTES);
  const readBytes = Math.floor(totalBytes * 0.75);
  const gathered = bufferFactor === undefined ? 0.75 * totalBytes - 0.25 * usual : bufferFactor * totalBytes;
  // Well short of what a buffer can address, since the record that fills it may go on emitting.
  const bufferBytes = Math.min(Math.ceil(gathered), 1024 * MiB);
  return {
    totalBytes,
    fanIn,
    bufferBytes,
    readBytes,
    backlogBytes: { mapping: Math.min(totalBytes - bufferBytes, usual / 2), merging: usual / 4 },
    blockBytes: clamp(readBytes / (8 * fanIn), 256, 32 * KiB),
    chunkBytes: clamp(totalBytes / 8, KiB, MiB),
  };
}

/**
 * With more than the usual memory, and a disk, a part holds a mapper's whole run. That is one request, where two parts are
 * four. A shard that merges sends nothing until its first part is whole, so its parts balance that wait against their number.
 */
export function partBytesOf(
  { totalBytes, readBytes }: Budget,
  diskBytes = 0,
  mergedBytes = Number.POSITIVE_INFINITY,
): number {
  const wanted =
    totalBytes > USUAL_SORT_BYTES ? Math.min(readBytes, Math.sqrt(REQUEST_WORTH_BYTES * mergedBytes)) : 0;
  return clamp(wanted, UPLOAD_PART_BYTES, PART_SHARE_OF_DISK * diskBytes);
}

/** `partBytesOf`, for what one slice uploads. */
export function slicePartBytes({ config, staging }: ShuffleIo): number {
  return partBytesOf(budgetOf(config), staging?.disk.bytes, staging?.mergedBytes);
}

/** The size of one read. Each run being merged holds two: one in use and one on its way. */
export function windowBytes({ readBytes, blockBytes }: Budget, runs: number): number {
  return clamp(readBytes / (2 * runs), blockBytes, 4 * MiB);
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, Math.floor(value)));
}
