import type { JsonObject } from "../core/json.js";
import type { StoredObject } from "../core/object-store.js";
import type { Item, ItemKey } from "../core/state-store.js";
import type { Tally } from "../core/tally.js";

/** The version of every item's layout. All times in items are epoch milliseconds, except `expiresAt`. */
export const ITEM_FORMAT = 1;

export interface FormattedItem extends Item {
  readonly format: number;
}

/** An item as a transition returns it: the ledger adds the rest when it writes. */
export type Draft<T extends FormattedItem> = Omit<T, "version" | "format">;

export interface Stage {
  readonly name: string;
  /** At least 1. */
  readonly shards: number;
  /**
   * For the program that runs the stage; the engine doesn't look inside. Keep it small: it is read with the job on
   * every wake-up.
   */
  readonly data?: JsonObject;
  readonly memoryBytes?: number;
  /** Its slices mostly wait for the network, so half a core will do. */
  readonly isLean?: boolean;
  /** Its `sliceSeconds` is only there to save requests, so a shard that fails may have shorter slices. */
  readonly mayShortenSlices?: boolean;
  /** Defaults for this stage. The job's own settings override them. */
  readonly settings?: EngineSettings;
  /** Its shards share the `recordsInFlight` setting, which then limits how many of them run at once. */
  readonly sharesCalls?: boolean;
  /** Once this stage has started, the job can't be cancelled. */
  readonly irreversible?: boolean;
}

export interface StageRecord extends Stage {
  /** Unique within the job, but not in running order: stages are inserted as they become known. */
  readonly id: number;
  readonly startedAt?: number;
  readonly endedAt?: number;
  /** Summed over its shards when the stage ends. */
  readonly statistics?: Tally;
}

/** How a stage of one shard shapes the rest of the job. It takes effect in the write that ends the stage. */
export interface Sequel {
  /** Run straight after this stage. */
  readonly stages?: readonly Stage[];
  /** Replaces the later stage that has its id. */
  readonly revised?: StageRecord;
  /** Merged into the job's `facts`, replacing those of the same names. */
  readonly facts?: JsonObject;
}

export type Ending = "succeeded" | "failed" | "cancelled";
export type Status = "running" | "paused" | Ending;

/** A stage that runs after a job has ended, and can't change how it ended. */
export interface Closer {
  readonly name: string;
  /** The endings after which it runs. "clean" means after the `clean` command. */
  readonly after: readonly (Ending | "clean")[];
}

/** An error as it is stored: shortened, and without the error's other fields. */
export interface Failure {
  readonly name: string;
  readonly message: string;
  readonly stack?: string;
  /** The place of the record being handled, with its first characters. */
  readonly record?: string;
  /** If the budget of bad records ran out: how many the shard had rejected by then, committed or not. */
  readonly rejected?: number;
}

/** The error that failed a job, and the shard in which it arose. */
export interface JobError extends Failure {
  readonly stage: string;
  readonly shard: number;
}

/** The settings that the engine reads. A job's other settings are stored beside them. */
export interface EngineSettings {
  readonly sliceSeconds?: number;
  readonly sliceTimeoutSeconds?: number;
  readonly maxSliceRetries?: number;
  readonly maxShardRetries?: number;
  readonly maxConcurrency?: number;
  readonly recordsInFlight?: number;
  readonly recordsPerSecond?: number;
}

export interface JobItem extends FormattedItem {
  readonly id: string;
  /**
   * The id of this execution. It tells the job's items and objects from those of an expired job that had the same id.
   */
  readonly run: string;
  readonly name: string;
  readonly status: Status;
  /** Raised by each resume. A shard's failure and retry counts hold only in the epoch that wrote them. */
  readonly epoch: number;
  /** A hash of the start request. */
  readonly fingerprint: string;
  /** What the job is to do, for the program that runs its stages. The engine doesn't look inside. */
  readonly spec: JsonObject;
  /** What finished stages have left for later ones. Keep it small, like a stage's `data`. */
  readonly facts: JsonObject;
  readonly settings: EngineSettings;
  /** In running order. The first that hasn't ended is the current one. */
  readonly stages: readonly StageRecord[];
  /** The closing stages that the job's ending called for, also in running order. */
  readonly closing: readonly StageRecord[];
  readonly closers: readonly Closer[];
  readonly nextStageId: number;
  /** Summed over the stages that have ended. */
  readonly counters: Tally;
  readonly usage: Tally;
  readonly error?: JobError;
  readonly notice?: string;
  readonly cleaned: boolean;
  /**
   * Set while a stage's shards are being woken in several requests, to when that began. If it stays set, the process
   * died midway and the sweeper wakes them again.
   */
  readonly wakeAllAt?: number;
  readonly createdAt: number;
  readonly resumedAt: number;
  /** When its settings were last changed. */
  readonly changedAt?: number;
  readonly endedAt?: number;
}

/** One process's exclusive right to run a shard's next slice. */
export interface Lease {
  readonly holder: string;
  readonly until: number;
  /** Whether the slice may be retried if the lease expires. It is stored because a dead process can't be asked. */
  readonly allowSliceRetry: boolean;
}

export type StoredCheckpoint = { readonly crc: number } & (
  | { readonly text: string }
  | { readonly object: StoredObject }
);

/** The progress that some consecutive slices made, from the first one's claim until the last one's commit. */
export type Gain = readonly [from: number, until: number, progress: number];

export interface ShardItem extends FormattedItem {
  readonly run: string;
  readonly stage: string;
  readonly shard: number;
  readonly status: "running" | "waiting" | "retrying" | "done" | "failed";
  /** How many leases have ended, in any way. A wake-up is dropped unless it carries this number. */
  readonly turn: number;
  /** Slices committed since the shard's start or restart. */
  readonly slice: number;
  readonly epoch: number;
  /** What the shard has used up in `epoch`. A commit resets `sliceRetries` and `throttles`. */
  readonly attempts: {
    readonly slices: number;
    readonly sliceRetries: number;
    readonly shardRetries: number;
    readonly throttles: number;
  };
  readonly failures: number;
  readonly restarts: number;
  readonly lease?: Lease;
  readonly notBefore?: number;
  /** The `recordsPerSecond` that is the only reason for `notBefore`. Under another rate the shard needn't wait. */
  readonly awaitedRate?: number;
  /**
   * The `maxConcurrency` at this shard's last claim. Under that limit all earlier shards of its lane were done, so
   * later wake-ups needn't check again.
   */
  readonly laneClearAt?: number;
  readonly progress: number;
  /** Its latest gains in progress, oldest first. */
  readonly gains?: readonly Gain[];
  readonly counters: Tally;
  readonly statistics: Tally;
  /** Unlike the counters, this includes failed attempts. */
  readonly usage: Tally;
  readonly lastError?: Failure;
  readonly checkpoint?: StoredCheckpoint;
  readonly sequel?: Sequel;
  readonly startedAt: number;
  readonly updatedAt: number;
}

export interface LogLine {
  readonly event: string;
  readonly message: string;
  readonly file?: { readonly path: string; readonly size: number };
}

/** What one attempt logged. */
export interface LogItem extends FormattedItem {
  readonly stage: string;
  readonly shard: number;
  readonly lines: readonly (LogLine & { readonly at: number })[];
}

/** An entry in an index: `ALL_JOBS`, which `list` reads, or `UNSETTLED_JOBS`, which the sweeper reads. */
export interface IndexItem extends FormattedItem {
  readonly id: string;
  readonly at: number;
}

export function settingsOf(job: JobItem, stage: Stage | undefined): EngineSettings {
  return { ...stage?.settings, ...job.settings };
}

export const ALL_JOBS = "jobs";
export const UNSETTLED_JOBS = "unsettled";

const padded = (value: number, digits: number): string => String(value).padStart(digits, "0");

export function jobKey(id: string): ItemKey {
  return { pk: `job#${id}`, sk: "job" };
}

export function shardKey(id: string, stage: number, shard: number): ItemKey {
  return { pk: `job#${id}`, sk: `shard#${padded(stage, 3)}#${padded(shard, 5)}` };
}

export function logPartition(job: JobItem): string {
  return `log#${job.id}#${job.run}`;
}

/** A sort key that orders by time. */
export function timeKey(at: number, unique: string): string {
  return `${padded(Math.floor(at), 14)}#${unique}`;
}
