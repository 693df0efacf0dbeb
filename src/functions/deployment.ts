import type { Tier } from "../backends/aws/queue.js";
import type { Mistake } from "../core/errors.js";
import type { EnginePolicy } from "../engine/policy.js";
import type { StartRequest } from "../service/job-service.js";

// What the construct and its functions agree on. The construct loads this file, so it imports only types.

/** Given to every function, as JSON in the variable `DEPLOYMENT_VARIABLE`. */
export interface Deployment {
  /** Tells this runner's metrics and events from those of others in the account. */
  readonly runner: string;
  readonly table: string;
  readonly bucket: string;
  readonly tiers: readonly Tier[];
  readonly policy: EnginePolicy;
  /** The part of a slice's disk that the job's own code doesn't need. */
  readonly stagingBytes: number;
  /** Secrets' ARNs, by the variable that gets the value. The API has only those that a job reads as it loads. */
  readonly secrets?: Readonly<Record<string, string>>;
  /** The ids of the queues' triggers, the usual tier's first, if they are to fit the quota. Only for the sweeper. */
  readonly fittedTriggers?: readonly string[];
  /** The name of the slice function that checks a request's locations. Only for the API. */
  readonly checker?: string;
}

/** What the API function sends to its `checker`. */
export interface Preflight {
  readonly preflight: StartRequest;
}

export interface PreflightReply {
  readonly mistakes: readonly Mistake[];
}

/** What a schedule sends to the API function. */
export interface Tick {
  readonly schedule: string;
  /** ISO 8601, and the same for every delivery of one tick. */
  readonly scheduledTime: string;
  readonly timeZone: string;
  readonly lagMs: number;
  readonly request: Omit<StartRequest, "id">;
}

/** What a Step Functions task sends to the API function. Times are ISO 8601. */
export interface TaskStart extends Pick<Tick, "timeZone" | "lagMs" | "request"> {
  readonly task: string;
  readonly taskToken: string;
  readonly execution: string;
  readonly executionStartTime: string;
  /** When the execution entered the state. A retry doesn't change it, and the next round of a loop does. */
  readonly enteredTime: string;
  readonly retryCount: number;
  readonly cancelOnStop: boolean;
}

/** What tells the sweeper that a job has ended, in a runner that has tasks. */
export interface EndNotice {
  readonly endedJob: string;
}

/** The errors with which a task can fail. */
export const TASK_ERRORS = {
  refused: "Shardline.JobRefused",
  failed: "Shardline.JobFailed",
  cancelled: "Shardline.JobCancelled",
} as const;

/** What may stand in braces in the request of a schedule or a task, as a regular expression. */
export const TIME_NAMES = "date|year|month|day|hour|minute";
/** In a task's request, it comes before each of those names that the app itself wrote. */
export const TASK_TIME_MARK = "shardline:";

export const DEPLOYMENT_VARIABLE = "SHARDLINE_DEPLOYMENT";

/** Prefixes in the runner's bucket. */
export const WORK_PREFIX = "work/";
export const LOG_PREFIX = "logs/";

/** In the functions' code: the folder of the bundled jobs, and the list of them inside it. */
export const JOBS_FOLDER = "jobs";
export const JOB_LIST = "_jobs.json";

export const METRIC_NAMESPACE = "Shardline";
/** The CloudWatch metrics that a runner publishes. docs/monitoring.md says what each counts. */
export type MetricName = "Slices" | "Retries" | "Throttles" | "FailedJobs";

export const EVENT_SOURCE = "shardline";
export const JOB_ENDED = "Job Ended";

export function readDeployment(): Deployment {
  return JSON.parse(process.env[DEPLOYMENT_VARIABLE]!);
}
