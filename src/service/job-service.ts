import type { Json, JsonObject } from "../core/json.js";
import type { Tally } from "../core/tally.js";
import type { Failure, JobError, Status } from "../engine/items.js";
import type { Locations } from "../job/definition.js";
import type { Settings, SettingsChange } from "../job/settings.js";
import type { CallFigures } from "../plan/flight-item.js";
import type { WriteMode } from "./write-modes.js";

/** Which job to run, and on what. */
export interface StartRequest {
  /** A deployed job's name, or locally the path of its file. */
  readonly job: string;
  /** The same id with the same request is the same job. Letters, digits, ".", "_" and "-", at most 100. */
  readonly id?: string;
  /** A location or several, or that for each name in `inputs()`. */
  readonly input?: Locations | Readonly<Record<string, Locations>>;
  /** For a job of `outputs()`, the folder in which each output of files has a subfolder of its name. */
  readonly output?: string;
  /** For a job of `outputs()`, the locations of those that have their own, by name. */
  readonly outputs?: Readonly<Record<string, string>>;
  /** The folder for rejected records. By default `_rejected/` in the output folder. */
  readonly rejected?: string;
  /** A string is also read as the number, boolean or JSON that it spells, if the schema wants that. */
  readonly params?: JsonObject;
  readonly settings?: Settings;
}

/** For `JobService.start`. */
export interface StartOptions {
  /**
   * Names one attempt to start a job, however often it is sent: up to 100 letters, digits, ".", "_" and "-". A request
   * with no id gets the same one each time.
   */
  readonly key?: string;
}

/** The reply to a start. */
export interface StartedJob extends JobStatus {
  /** Present if an earlier start, with another key or none, had made this job. This one has started nothing. */
  readonly repeated?: true;
}

/** An input or output of a job. */
export interface LocationOutline {
  /** Its name in `inputs()` or `outputs()`. */
  readonly name?: string;
  /** If not, only the job's own code knows what its location means, and whether it needs one. */
  readonly isFiles: boolean;
}

/** A parameter of a job, as far as its schema can describe it. */
export interface ParamOutline {
  readonly name: string;
  /** In JSON Schema's words. Absent if it may be of several. */
  readonly type?: string;
  readonly required: boolean;
  readonly description?: string;
  readonly choices?: readonly Json[];
  /** A deployment tells only a number, a boolean or one of `choices`, since any other may come from a secret. */
  readonly default?: Json;
}

/** What a start request for one job can hold. */
export interface JobOutline {
  readonly name: string;
  readonly inputs: readonly LocationOutline[];
  readonly outputs: readonly LocationOutline[];
  readonly params: readonly ParamOutline[];
  /** Whether the schema takes parameters that it doesn't list. */
  readonly takesOtherParams: boolean;
  /** The ways in which it can write to its folders. */
  readonly modes: readonly WriteMode[];
  /** The job's own, which a request's override. */
  readonly settings: Settings;
}

/** Which jobs to list. By default, all. */
export interface JobFilter {
  /** "running" leaves out the jobs that are stalled. */
  readonly status?: Status | "stalled";
  /** Part of the job's name or id, in any letter case. */
  readonly name?: string;
  /** Started at this time or later, in ISO 8601. */
  readonly since?: string;
  /** Started before this time. */
  readonly before?: string;
}

export type { Failure, JobError, Status };

/** Times are ISO 8601, in UTC. */
export interface StageStatus {
  readonly id: number;
  readonly name: string;
  readonly shards: number;
  readonly status: "pending" | "running" | "done" | "stopped";
  readonly shardsDone: number;
  /** From 0 to 1. */
  readonly progress: number;
  /**
   * Committed work, each name only where it applies: recordsIn, recordsOut, rejected, bytesIn, bytesOut,
   * blocksOut, storageWaitMs, and where the time went: readMs, userMs, sortMs, writeMs.
   */
  readonly statistics: Tally;
  readonly startedAt?: string;
  readonly endedAt?: string;
}

/** A job as `list` gives it. Times are ISO 8601, in UTC. */
export interface JobSummary {
  readonly id: string;
  readonly name: string;
  readonly status: Status;
  /** True once nothing more will run unless someone asks: the closing stages are over too. */
  readonly settled: boolean;
  /** True if the job has work to do and nothing is doing it. Its `status` stays as it was, and `notice` says more. */
  readonly stalled?: boolean;
  /** Whether the job's temporary objects are gone, or going. If so it can't be resumed. */
  readonly cleaned: boolean;
  /** True if nothing goes to the output. */
  readonly dryRun?: boolean;
  /** Present if the job reads only this many records of each input, so that its output isn't a whole result. */
  readonly limit?: number;
  /** The stage that is running, or at which the job stopped. */
  readonly stage?: string;
  /** From 0 to 1. */
  readonly progress: number;
  readonly createdAt: string;
  readonly endedAt?: string;
}

/** What a job has used so far. It is an estimate, not a bill. */
export interface Cost {
  /**
   * objectReads, objectWrites, stateReadUnits, stateWriteUnits, messages, invocations, gbSeconds, diskGbSeconds and
   * storedGbHours. That last is of temporary objects, until the job ended.
   */
  readonly usage: Tally;
  /** That usage at AWS list prices. For a local job, what the same work would have cost there. */
  readonly dollars: number;
}

/** All that is known about a job, as of its last commits. */
export interface JobStatus extends JobSummary {
  /** What the job was started with, its locations made absolute and its settings as they are now. */
  readonly request: StartRequest;
  /** The settings that were given or changed, without the job file's own. */
  readonly overrides: Settings;
  /** The id of this execution, as in the manifests that it writes. */
  readonly run: string;
  readonly counters: Tally;
  readonly error: JobError | null;
  /** Why the runner paused the job, why it is stalled, or why a closing stage was given up. */
  readonly notice?: string;
  /** Those that have run and those already planned, in order. */
  readonly stages: readonly StageStatus[];
  /** An estimate for the current stage, from its recent pace. */
  readonly secondsLeft?: number;
  readonly rejected: number;
  /** Further rejected records, which used up the budget and so failed the job before they could be committed. */
  readonly uncommittedRejects?: number;
  /** Where the rejected records go if the job succeeds. Absent for a dry run, and if the job has no such place. */
  readonly rejectedFolder?: string;
  /** For a job that uses `recordsInFlight`, `maxRecordRetries`, `recordTimeoutSeconds` or `context.throttle`. */
  readonly calls?: CallFigures;
  /** Input files left out for a hidden name, and lines skipped as titles above CSV headers. Absent if there are none. */
  readonly skipped?: { readonly files: number; readonly titleLines: number };
  /** About what its temporary objects take. Those of failed attempts, or that 0.1.0 stored, aren't counted. */
  readonly temporaryBytes: number;
  readonly cost: Cost;
}

/** One shard of a stage, as of its last claim, commit or failure. */
export interface ShardStatus {
  readonly stage: number;
  readonly shard: number;
  /** "waiting" is between slices; "retrying" is the same after a failed attempt. */
  readonly status: "pending" | "running" | "waiting" | "retrying" | "done" | "failed";
  readonly slices: number;
  /** Attempts that failed, in all. */
  readonly failures: number;
  readonly restarts: number;
  readonly progress: number;
  readonly counters: Tally;
  readonly statistics: Tally;
  /** The time that its committed slices worked, without waits for a turn, a rate or a resume. */
  readonly workMs: number;
  /** How long the slice that is running now has worked, at least. */
  readonly runningMs?: number;
  readonly lastError?: Failure;
  readonly startedAt?: string;
  readonly updatedAt?: string;
}

/** The runner's own events are "stage", "retry", "rejected", "dry-run", "file" and "dropped". */
export interface LogEntry {
  readonly at: string;
  readonly stage: string;
  readonly shard: number;
  readonly event: string;
  readonly message: string;
  /** A file written to `context.logDir`. `path` is relative, and is what `logFile` takes. */
  readonly file?: { readonly path: string; readonly size: number };
}

/** A record that couldn't be read, or that the job's code rejected. Long texts are shortened. */
export interface RejectedRecord {
  readonly stage: string;
  readonly shard: number;
  readonly place: string;
  readonly reason: string;
  /** False for one of the job's `uncommittedRejects`. A resume meets it again. */
  readonly committed: boolean;
}

/** New settings for a job that has started. */
export interface JobChange extends SettingsChange {
  /** A folder for rejected records, for a job that has no place for them. */
  readonly rejected?: string;
}

/** Which page of a list to read. By default, the first. */
export interface PageRequest {
  /** The `next` of the page before. */
  readonly cursor?: string;
  /** At most 1,000. */
  readonly limit?: number;
}

/** Which of a log's entries to read. */
export interface LogRequest extends PageRequest {
  /** Only those that have this text, in any letter case, in their stage and shard, event, message or file's path. */
  readonly filter?: string;
}

/** Part of a list. Pass `next` as the `cursor` to read on. */
export interface Page<T> {
  readonly items: T[];
  /** Only its absence means the end. */
  readonly next?: string;
}

/** A page of a job's log. */
export interface LogPage extends Page<LogEntry> {
  /** A cursor past these entries, for following a job that is still logging. */
  readonly tail: string;
}

/**
 * Everything that can be asked about jobs. The runner, the HTTP routes and the client all offer exactly this.
 * A refusal is a `RequestError`.
 */
export interface JobService {
  /** What a request's `job` can be: the deployed jobs, or the job files that were run here or lie nearby. */
  catalog(): Promise<{ readonly items: string[] }>;
  /** Loads the job, to say what a request for it can hold. */
  outline(job: string): Promise<JobOutline>;
  /** Checks the request, records the job and returns; planning is its first stage. */
  start(request: StartRequest, options?: StartOptions): Promise<StartedJob>;
  /** The job as it stands. An unknown id is refused as "not-found", here and in every other method. */
  status(id: string): Promise<JobStatus>;
  /** Newest first. A search reads a bounded number of jobs for each page, which may then be short or empty. */
  list(page?: PageRequest & JobFilter): Promise<Page<JobSummary>>;
  /** Every shard of the stage with that id, pending ones too. By default, of the current stage. */
  shards(id: string, page?: PageRequest & { readonly stage?: number }): Promise<Page<ShardStatus>>;
  /** Oldest first. While the job runs, the last second's entries are held back. */
  logs(id: string, page?: LogRequest): Promise<LogPage>;
  /** The first 10 to 100 rejected records of each shard, each once, by stage and shard. */
  rejects(id: string, page?: PageRequest): Promise<Page<RejectedRecord>>;
  /** Up to 2 MiB of a log file, from byte `start`. */
  logFile(id: string, path: string, start?: number): Promise<Uint8Array>;
  /** Slices that are running finish and commit. */
  pause(id: string): Promise<JobStatus>;
  /** Goes on with a paused, failed or stalled job from its last commits, with fresh retry counts. */
  resume(id: string, options?: { readonly acceptChangedCode?: boolean }): Promise<JobStatus>;
  /** Refused once publishing has started. */
  cancel(id: string): Promise<JobStatus>;
  /** Deletes the temporary objects of a job that has ended. Its status and logs stay. */
  clean(id: string): Promise<JobStatus>;
  /** Changes settings of a job that has started. They apply from each shard's next slice. */
  changeSettings(id: string, change: JobChange): Promise<JobStatus>;
}
