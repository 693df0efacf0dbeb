import { UPLOAD_PART_BYTES } from "../core/object-store.js";
import type { ShuffleConfig } from "./types.js";

const KiB = 1024;
const MiB = 1024 * KiB;

/** The sort memory of a job that isn't large. What a slice has beyond it goes mostly into making fewer requests. */
export const USUAL_SORT_BYTES = 128 * MiB;

/** What holds sorted bytes until they are stored. */
export interface UploadBudget {
  /** Bytes that the store hasn't been given yet. */
  readonly backlogBytes: number;
  /** The store holds two parts of this size. */
  readonly partBytes: number;
}

/** How a slice divides `sortMemoryBytes`. */
export interface Budget {
  readonly totalBytes: number;
  readonly fanIn: number;
  /** While mapping: records that wait to be sorted. `spilling` has the rest. */
  readonly bufferBytes: number;
  readonly spilling: UploadBudget;
  /** While merging: bytes read ahead. `merging` has the rest. */
  readonly readBytes: number;
  readonly merging: UploadBudget;
  /** The unit of checksums and compression. */
  readonly blockBytes: number;
  /** The unit of writes. */
  readonly chunkBytes: number;
}

export function budgetOf(
  config: Pick<ShuffleConfig, "sortMemoryBytes" | "mergeFanIn" | "bufferFactor">,
): Budget {
  const totalBytes = config.sortMemoryBytes ?? USUAL_SORT_BYTES;
  const fanIn = config.mergeFanIn ?? clamp(totalBytes / (512 * KiB), 256, 1000);
  const usual = Math.min(totalBytes, USUAL_SORT_BYTES);
  const extra = totalBytes - usual;
  const readBytes = Math.floor(0.75 * usual + 0.4 * extra);
  // Well short of what a buffer can address, since the record that fills it may go on emitting.
  const bufferBytes = Math.min(Math.ceil(totalBytes * (config.bufferFactor ?? 0.5)), 1024 * MiB);
  return {
    totalBytes,
    fanIn,
    bufferBytes,
    spilling: spillBudget(totalBytes - bufferBytes, bufferBytes),
    readBytes,
    merging: { backlogBytes: usual / 4, partBytes: UPLOAD_PART_BYTES + Math.floor(0.3 * extra) },
    blockBytes: clamp(readBytes / (8 * fanIn), 256, 32 * KiB),
    chunkBytes: clamp(totalBytes / 8, KiB, MiB),
  };
}

/** With room for it, a run waits whole in one part: that is a single request, where several parts take two more. */
function spillBudget(room: number, runBytes: number): UploadBudget {
  if (room <= USUAL_SORT_BYTES) return { backlogBytes: room, partBytes: UPLOAD_PART_BYTES };
  return { backlogBytes: 4 * MiB, partBytes: room >= runBytes ? runBytes : Math.floor(room / 2) };
}

/** The size of one read. Each run being merged holds two: one in use and one on its way. */
export function windowBytes({ readBytes, blockBytes }: Budget, runs: number): number {
  return clamp(readBytes / (2 * runs), blockBytes, 4 * MiB);
}

export function clamp(value: number, least: number, most: number): number {
  return Math.max(least, Math.min(most, Math.floor(value)));
}
