import { LEAN_MB, RUNTIME_MB } from "../core/aws/lambda-sizes.js";
import type { Stage } from "../engine/items.js";
import type { Settings } from "../job/settings.js";
import { USUAL_SORT_BYTES } from "../shuffle/budget.js";

// None of these choices can change a job's output, so they may depend on the machine. docs/scale.md has their effect.

const MiB = 2 ** 20;
/** A stage is large once its data would fill the usual sort memory this many times. */
const LARGE = 64;
/** From this many times, half a core saves enough to be worth some speed, and a small quota's lower share. */
const VERY_LARGE = 1024;
/** Enough for a run to be stored by one request, and for reads and parts that cost little beside the function. */
const LARGE_SORT_BYTES = 512 * MiB;
/** A slice isn't given more sort memory if it would then need more than this, and so perhaps a dearer function. */
const ROOMY_SLICE_BYTES = 1024 * MiB;
/** The most that the default timeout on AWS allows. A shorter timeout cuts it. */
const LONG_SLICE_SECONDS = 180;

/** A stage that sorts or merges. */
export interface SortingWork {
  /** All that its shards read. */
  readonly bytes: number;
  /** What a slice needs beside its sort memory. */
  readonly otherBytes: number;
  /** It does so little with each byte that on AWS the network sets its speed. */
  readonly isLight: boolean;
  /** None of the user's code can tell, or be harmed, if its slices are long. */
  readonly mayRunLong: boolean;
}

export type Tuning = Pick<Stage, "isLean" | "mayShortenSlices"> & {
  readonly memoryBytes: number;
  readonly settings: Settings;
};

/** Its `settings` are defaults for the stage, which those that the user has `given` override. */
export function tune(work: SortingWork, given: Settings, roomBytes: number): Tuning {
  const { bytes, otherBytes, isLight, mayRunLong } = work;
  const fills = bytes / Math.min(given.sortMemoryBytes ?? USUAL_SORT_BYTES, USUAL_SORT_BYTES);
  const isLarge = fills > LARGE;
  const hasRoom = otherBytes + LARGE_SORT_BYTES <= Math.min(roomBytes, ROOMY_SLICE_BYTES);
  const runsLong = isLarge && mayRunLong && given.sliceSeconds === undefined;
  const settings = {
    ...(isLarge && hasRoom && given.sortMemoryBytes === undefined && { sortMemoryBytes: LARGE_SORT_BYTES }),
    ...(runsLong && { sliceSeconds: LONG_SLICE_SECONDS }),
  };
  const memoryBytes = otherBytes + (given.sortMemoryBytes ?? settings.sortMemoryBytes ?? USUAL_SORT_BYTES);
  const isLean = fills > VERY_LARGE && isLight && memoryBytes <= (LEAN_MB - RUNTIME_MB) * MiB;
  return { memoryBytes, settings, ...(isLean && { isLean }), ...(runsLong && { mayShortenSlices: true }) };
}
