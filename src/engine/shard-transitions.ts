import { backOffMs } from "../core/back-off.js";
import type { Recovery } from "../core/errors.js";
import { sumTallies, type Tally } from "../core/tally.js";
import {
  type Draft,
  type EngineSettings,
  type Failure,
  type JobItem,
  type Lease,
  type ShardItem,
  type StageRecord,
  type StoredCheckpoint,
  settingsOf,
  shardKey,
} from "./items.js";
import { lanesOf } from "./lanes.js";
import type { Commit, Wait } from "./program.js";

const NO_ATTEMPTS: ShardItem["attempts"] = { slices: 0, sliceRetries: 0, shardRetries: 0, throttles: 0 };
const FROM_THE_START = { slice: 0, progress: 0, counters: {}, statistics: {}, checkpoint: undefined };
const DEFAULT_SLICE_RETRIES = 5;
const DEFAULT_SHARD_RETRIES = 3;
/** A retry waits at most this many times as long as the first. */
const LONGEST_BACK_OFF = 128;

export function attemptsOf(shard: ShardItem | undefined, job: JobItem): ShardItem["attempts"] {
  return shard?.epoch === job.epoch ? shard.attempts : NO_ATTEMPTS;
}

export function hasFailed(shard: ShardItem, job: JobItem): boolean {
  return shard.status === "failed" && shard.epoch === job.epoch;
}

/** The time before which the shard may not run. */
export function notBeforeOf(shard: ShardItem | undefined, job: JobItem, stage: StageRecord): number {
  const isVoid =
    shard?.awaitedRate !== undefined && shard.awaitedRate !== settingsOf(job, stage).recordsPerSecond;
  return isVoid ? 0 : (shard?.notBefore ?? 0);
}

export interface Claim {
  readonly job: JobItem;
  readonly stage: StageRecord;
  readonly shard: number;
  readonly lease: Lease;
}

/** A missing item is a pending shard, so the first claim creates it. */
export function claimShard(previous: ShardItem | undefined, claim: Claim, now: number): Draft<ShardItem> {
  const { job, stage, shard, lease } = claim;
  return {
    ...(previous ?? {
      ...shardKey(job.id, stage.id, shard),
      ...FROM_THE_START,
      expiresAt: job.expiresAt,
      run: job.run,
      stage: stage.name,
      shard,
      turn: 0,
      failures: 0,
      restarts: 0,
      usage: {},
      startedAt: now,
    }),
    status: "running",
    epoch: job.epoch,
    attempts: attemptsOf(previous, job),
    lease,
    notBefore: undefined,
    awaitedRate: undefined,
    laneClearAt: lanesOf(job, stage),
    updatedAt: now,
  };
}

/** Ends the lease and changes nothing else. */
export function releaseShard(shard: ShardItem, usage: Tally, now: number, wait: Wait = {}): ShardItem {
  return {
    ...shard,
    status: "waiting",
    turn: shard.turn + 1,
    lease: undefined,
    notBefore: wait.notBefore,
    awaitedRate: wait.awaitedRate,
    usage: sumTallies([shard.usage, usage]),
    updatedAt: now,
  };
}

export function commitSlice(
  shard: ShardItem,
  commit: Commit,
  checkpoint: StoredCheckpoint,
  usage: Tally,
  now: number,
): ShardItem {
  return {
    ...releaseShard(shard, usage, now, commit.done ? {} : commit),
    status: commit.done ? "done" : "waiting",
    slice: shard.slice + 1,
    attempts: { ...shard.attempts, slices: shard.attempts.slices + 1, sliceRetries: 0, throttles: 0 },
    progress: commit.done ? 1 : Math.round((commit.progress ?? shard.progress) * 1e8) / 1e8,
    counters: sumTallies([shard.counters, commit.counters]),
    statistics: sumTallies([shard.statistics, commit.statistics]),
    checkpoint,
    sequel: commit.sequel,
  };
}

export interface FailedAttempt {
  readonly failure: Failure;
  /** What the error asked for, if anything. */
  readonly wish: Recovery | undefined;
  readonly allowSliceRetry: boolean;
  readonly usage: Tally;
  /** The first retry's wait. */
  readonly backOffMs: number;
  /** A random number from 0 to 1, passed in so that the transition stays pure. */
  readonly jitter: number;
}

/** Applies the table of failures in docs/lifecycle.md. Returns the shard after the attempt, and what is to be done. */
export function failAttempt(
  shard: ShardItem,
  settings: EngineSettings,
  attempt: FailedAttempt,
  now: number,
): { shard: ShardItem; recovery: Recovery } {
  const usual = attempt.allowSliceRetry ? "retry-slice" : "restart-shard";
  // Throttling is forgiven only where it costs one slice. A restart repeats the whole shard's outside effects.
  const wanted = attempt.wish === "slow-down" && !attempt.allowSliceRetry ? usual : (attempt.wish ?? usual);
  if (wanted === "pause-job") return { shard: releaseShard(shard, attempt.usage, now), recovery: wanted };

  const { maxSliceRetries = DEFAULT_SLICE_RETRIES, maxShardRetries = DEFAULT_SHARD_RETRIES } = settings;
  const used = { ...shard.attempts };
  if (wanted === "retry-slice") used.sliceRetries++;
  if (wanted === "slow-down") used.throttles++;
  if (wanted === "restart-shard") {
    used.shardRetries++;
    used.sliceRetries = 0;
  }
  const fatal =
    wanted === "fail-job" ||
    (wanted === "retry-slice" && used.sliceRetries > maxSliceRetries) ||
    (wanted === "restart-shard" && used.shardRetries > maxShardRetries);
  // The checkpoint is dropped even when the job fails, so that a resume doesn't rerun a slice that may not be retried.
  const restart = wanted === "restart-shard" || (wanted !== "retry-slice" && !attempt.allowSliceRetry);

  const tries = wanted === "restart-shard" ? used.shardRetries : used.sliceRetries + used.throttles;
  const backOff = { firstMs: attempt.backOffMs, longestMs: attempt.backOffMs * LONGEST_BACK_OFF };
  const notBefore = now + Math.ceil(backOffMs(backOff, tries, attempt.jitter));
  return {
    recovery: fatal ? "fail-job" : wanted,
    shard: {
      ...releaseShard(shard, attempt.usage, now, fatal ? {} : { notBefore }),
      ...(restart && { ...FROM_THE_START, restarts: shard.restarts + 1 }),
      status: fatal ? "failed" : "retrying",
      attempts: used,
      failures: shard.failures + 1,
      lastError: attempt.failure,
    },
  };
}
