import type { Recovery } from "../core/errors.js";
import type { Scratch } from "../core/object-store.js";
import type { Clock, Random } from "../core/ports.js";
import type { Tally } from "../core/tally.js";
import type { JobItem, LogLine, Sequel, StageRecord } from "./items.js";
import type { Ledger } from "./ledger.js";
import type { SliceTiming } from "./slice-timing.js";

/** One attempt at moving a shard on from its last commit. */
export interface Slice {
  readonly job: JobItem;
  readonly stage: StageRecord;
  readonly shard: number;
  /** How many slices of this shard have been committed. */
  readonly number: number;
  /** Undefined at the start of a shard. */
  readonly checkpoint: string | undefined;
  /** What the shard has committed so far. */
  readonly counters: Tally;
  readonly statistics: Tally;
  /** How many of the shard's attempts have failed so far, in any slice. */
  readonly failures: number;
  /** Higher for each later attempt at the shard. */
  readonly turn: number;
  readonly timing: SliceTiming;
  readonly scratch: Scratch;
  /** The bytes that this attempt has stored at `scratch`'s locations so far, by their labels. */
  readonly stored: Tally;
  /** A temporary folder that every attempt at this slice is given, for what a retry should find. Ends in "/". */
  readonly sharedFolder: string;
  readonly ledger: Ledger;
  readonly clock: Clock;
  readonly random: Random;
  /** Whether it is time to commit. */
  isDue(now: number): boolean;
  /** Whether it is due because its process was asked to stop. */
  isStopped(): boolean;
  /** Puts the time to commit off, as far as the slice's timeout safely allows. */
  runOnFor(ms: number): void;
  /** Makes it time to commit. */
  endEarly(): void;
  /** Kept whether or not the slice commits. */
  log(line: LogLine): void;
  /** For a fault that shows only after this slice has committed. Resolves to false if the job isn't running any more. */
  failJob(error: unknown): Promise<boolean>;
  reportProgress(progress: number, records: number): void;
}

/** When the shard's next slice may start. */
export interface Wait {
  readonly notBefore?: number;
  /** Set if nothing but this `recordsPerSecond` calls for the wait, which a change of the rate then ends. */
  readonly awaitedRate?: number;
}

/** All of it is committed in one write, or none of it. */
export interface Commit extends Wait {
  readonly checkpoint: string;
  readonly done: boolean;
  readonly progress?: number;
  /** What this slice adds. */
  readonly counters?: Tally;
  readonly statistics?: Tally;
  /** Only from the last slice of a stage's only shard. */
  readonly sequel?: Sequel;
}

/** The slice did nothing, and wants to be tried again later. */
export interface Postponement extends Pick<Wait, "awaitedRate"> {
  readonly postponedUntil: number;
}

export interface Task {
  readonly allowSliceRetry: boolean;
  run(): Promise<Commit | Postponement>;
}

/** Turns a slice into the work to do. It is all that the engine knows of what a job's stages are for. */
export interface Program {
  /**
   * Prepares the work, and must have no outside effects: until it returns, the lease doesn't say whether they may be
   * repeated.
   */
  task(slice: Slice): Promise<Task>;
}

/** Lets a task say more about the error that stopped it. */
export class TaskFailure extends Error {
  constructor(
    override readonly cause: unknown,
    readonly details: {
      /** The record being handled. */
      readonly record?: string;
      /** See `Failure`. */
      readonly rejected?: number;
      /** Replaces the task's own `allowSliceRetry` for this failure. */
      readonly allowSliceRetry?: boolean;
      /** What to do if the error itself doesn't say. */
      readonly recovery?: Recovery;
    },
  ) {
    super("A slice failed.");
  }
}
