import { JobFailureError } from "../../core/errors.js";
import { limits } from "../../core/limits.js";
import { type Budget, clamp } from "../budget.js";
import type { Band, Run } from "../types.js";

/**
 * Runs are read in pieces, one for each run and partition. Up to `fewPieces`, that costs less than another stage.
 * Beyond, fetching a piece costs about as much as merging `pieceBytes`: in time on a disk, and in money on S3.
 */
const ON_DISK = { fewPieces: 250_000, pieceBytes: 128 * 1024 };
const ON_S3 = { fewPieces: 20_000, pieceBytes: 2 * 2 ** 20 };

export type RunTotals = { readonly runs: number; readonly bytes: number; readonly pieces: number };

export function totalsOf(runs: readonly Run[], before: RunTotals = NO_RUNS): RunTotals {
  return runs.reduce(
    (sum, run) => addTotals(sum, { runs: 1, bytes: run.size, pieces: run.end - run.first }),
    before,
  );
}

export const NO_RUNS: RunTotals = { runs: 0, bytes: 0, pieces: 0 };

export function addTotals(a: RunTotals, b: RunTotals): RunTotals {
  return { runs: a.runs + b.runs, bytes: a.bytes + b.bytes, pieces: a.pieces + b.pieces };
}

/** What a stage has left to be merged. */
export interface Unmerged {
  readonly partitions: number;
  readonly bands: number;
  /** The most that one band has. */
  readonly sequences: number;
  readonly bytes: number;
}

/** Whether merging the mappers' runs first costs less than reading them in so many pieces. */
export function savesReads({ bytes, pieces }: RunTotals, isOnS3: boolean): boolean {
  const { fewPieces, pieceBytes } = isOnS3 ? ON_S3 : ON_DISK;
  return pieces > fewPieces && bytes < pieces * pieceBytes;
}

/** One merge stage. It has a shard for each group of adjacent sequences in each band. */
export interface MergePass {
  /** How many bands each present band is cut into. */
  readonly splits: number;
  readonly groups: number;
}

/** The next merge stage. Undefined if reducers should read the sequences as they are. */
export function planPass(
  { partitions, bands, sequences, bytes }: Unmerged,
  { fanIn, totalBytes }: Pick<Budget, "fanIn" | "totalBytes">,
  isWorthIt = false,
): MergePass | undefined {
  if (sequences <= fanIn && !isWorthIt) return undefined;

  // Use the fewest tiers of merging that the fan-in allows, counting the reducers' own, and make them equally
  // wide. A narrower merge shares its memory among fewer runs, so its reads are larger.
  let tiers = 2;
  while (fanIn ** tiers < sequences) tiers++;
  const mostGroups = Math.floor(limits.shards / bands);
  let width = Math.max(2, Math.ceil(sequences / mostGroups));
  while (width ** tiers < sequences) width++;
  if (width > fanIn) {
    throw new JobFailureError(
      `Merging ${sequences} sorted runs, ${fanIn} at a time, takes more than the limit of ${limits.shards} shards. ` +
        "Start a new job with a higher `mergeFanIn` or `sortMemoryBytes`.",
    );
  }
  const groups = Math.ceil(sequences / width);

  // Each band has to read every one of its sequences. With more bands than this, the stage would make more reads
  // than it saves later ones.
  const bandWidth = Math.floor(partitions / bands);
  const mostSplits = Math.min(Math.ceil(bandWidth / width), Math.floor(mostGroups / groups));
  // A shard gets twice its memory to merge, where bands can be cut that fine.
  return { splits: clamp(Math.ceil(bytes / (bands * groups * 2 * totalBytes)), 1, mostSplits), groups };
}

/** One of `count` nearly equal shares of `total`. Cutting each share again moves no earlier cut. */
export function shareOf(index: number, count: number, total: number): Band {
  return { first: Math.floor((index * total) / count), end: Math.floor(((index + 1) * total) / count) };
}

/** The index of the share that holds `member`. */
export function shareHolding(member: number, count: number, total: number): number {
  return Math.ceil(((member + 1) * count) / total) - 1;
}
