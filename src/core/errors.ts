/** What the runner does about an error. Without one, `allowSliceRetry` picks a retry or a restart. */
export type Recovery = "retry-slice" | "restart-shard" | "fail-job" | "pause-job" | "slow-down";

/** The base of every error that Shardline throws or gives a meaning to. */
export class ShardlineError extends Error {
  override name = "ShardlineError";
  readonly recovery: Recovery | undefined = undefined;
}

/** Reruns the slice from the last commit, whatever `allowSliceRetry` says. */
export class RecoverableError extends ShardlineError {
  override name = "RecoverableError";
  override readonly recovery = "retry-slice";
}

/** Restarts the shard from its initial state, dropping its output and counters. */
export class ShardFailureError extends ShardlineError {
  override name = "ShardFailureError";
  override readonly recovery = "restart-shard";
}

/** Fails the job at once: for errors that no retry can mend. `resume` goes on from the last commits. */
export class JobFailureError extends ShardlineError {
  override name = "JobFailureError";
  override readonly recovery = "fail-job";
}

/** A service asked us to slow down. The slice is tried again later with no retry spent, if slice retry is allowed. */
export class ThrottledError extends ShardlineError {
  override name = "ThrottledError";
  override readonly recovery = "slow-down";
}

/** Pauses the job with this message as the reason. Thrown only before a slice has done any work. */
export class JobPauseError extends ShardlineError {
  override name = "JobPauseError";
  override readonly recovery = "pause-job";
}

/** Stored bytes fail their checksum. The damage may have happened in transit, so it is retried. */
export class DamagedDataError extends ShardlineError {
  override name = "DamagedDataError";
}

/** More records were unreadable or rejected than `maxBadRecords` allows. */
export class BadRecordError extends JobFailureError {
  override name = "BadRecordError";
}

export class ObjectMissingError extends JobFailureError {
  override name = "ObjectMissingError";

  constructor(readonly location: string) {
    super(`${location} doesn't exist.`);
  }
}

export class ObjectChangedError extends JobFailureError {
  override name = "ObjectChangedError";

  constructor(readonly location: string) {
    super(
      `${location} changed while the job was running. ` +
        "If it is an input whose content is still the same, resume with --accept-touched-input. " +
        "Otherwise start a new job, with `lockInput: false` if it should read whatever is there.",
    );
  }
}

/** One thing that is wrong with a request. */
export interface Mistake {
  /** The path of the offending value, such as "params.top", or "input[1]" for one of several locations. */
  readonly field?: string;
  readonly message: string;
}

/**
 * A request to start or control a job was refused, and changed nothing. `kind` says why, and `field` is the path of the
 * offending value, such as "params.top".
 */
export class RequestError extends ShardlineError {
  override name = "RequestError";
  /** All that was found wrong. The first is the error's own `field` and `message`. */
  readonly mistakes: readonly Mistake[];

  constructor(
    readonly kind: "invalid" | "not-found" | "conflict",
    message: string,
    readonly field?: string,
    others: readonly Mistake[] = [],
  ) {
    super(message);
    this.mistakes = [{ field, message }, ...others];
  }

  /** The refusal of a request with these mistakes, of which there is at least one. */
  static of([first, ...others]: readonly Mistake[]): RequestError {
    return new RequestError("invalid", first!.message, first!.field, others);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/**
 * What the error asks the runner to do, if anything. It looks for the `recovery` field rather than use `instanceof`,
 * because a job's dependency may bring its own copy of Shardline and so of these classes.
 */
export function recoveryOf(error: unknown): Recovery | undefined {
  return error instanceof Error && "recovery" in error && recoveries.has(error.recovery)
    ? (error.recovery as Recovery)
    : undefined;
}

const recoveries: ReadonlySet<unknown> = new Set<Recovery>([
  "retry-slice",
  "restart-shard",
  "fail-job",
  "pause-job",
  "slow-down",
]);

/** Runs `work` and then `close`, like `try` and `finally`, except that an error from `close` can't hide one from `work`. */
export async function closingAfter<T>(work: () => Promise<T>, close: () => Promise<unknown>): Promise<T> {
  let result: T;
  try {
    result = await work();
  } catch (error) {
    await close().catch(() => {});
    throw error;
  }
  await close();
  return result;
}
