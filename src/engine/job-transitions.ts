import { RequestError } from "../core/errors.js";
import type { JsonObject } from "../core/json.js";
import { limits } from "../core/limits.js";
import { sumTallies, type Tally } from "../core/tally.js";
import {
  type Closer,
  type Draft,
  type Ending,
  type JobError,
  type JobItem,
  jobKey,
  type Sequel,
  type Stage,
  type StageRecord,
} from "./items.js";
import type { EnginePolicy } from "./policy.js";

// Each transition is pure, and returns the job it was given when there is nothing to change.
// That makes it safe to apply again after a write whose fate is unknown.

export type NewJob = Pick<JobItem, "id" | "name" | "fingerprint" | "spec" | "settings" | "closers"> & {
  readonly stages: readonly Stage[];
};

export interface StageTotals {
  readonly counters: Tally;
  readonly statistics: Tally;
  readonly usage: Tally;
  readonly sequel: Sequel | undefined;
}

/**
 * How many wake-ups one queue request carries. A stage with more shards needs `wakeAllAt`, since a crash could leave it
 * half woken.
 */
const WOKEN_AT_ONCE = 10;

const firstOpen = (stages: readonly StageRecord[]): StageRecord | undefined =>
  stages.find((stage) => stage.endedAt === undefined);

export function hasEnded(job: JobItem): boolean {
  return job.status !== "running" && job.status !== "paused";
}

/** The stage that the job is at, or stopped at. */
export function currentStage(job: JobItem): StageRecord | undefined {
  return firstOpen(job.stages);
}

/** The stage whose shards may run now. With none, the job is settled. */
export function activeStage(job: JobItem): StageRecord | undefined {
  if (job.status === "paused") return undefined;
  return firstOpen(hasEnded(job) ? job.closing : job.stages);
}

export function createJob(job: NewJob, run: string, policy: EnginePolicy, now: number): Draft<JobItem> {
  return {
    ...jobKey(job.id),
    ...job,
    expiresAt: policy.itemLifetimeMs && Math.ceil((now + policy.itemLifetimeMs) / 1000),
    run,
    status: "running",
    epoch: 0,
    stages: started(numbered(job.stages, 0), now),
    closing: [],
    nextStageId: job.stages.length,
    facts: {},
    counters: {},
    usage: {},
    cleaned: false,
    createdAt: now,
    resumedAt: now,
  };
}

/**
 * Ends a stage whose shards are all done, and starts the next. A paused job doesn't advance until it is resumed: the
 * next stage might be one that can't be cancelled, and the sweeper doesn't watch paused jobs.
 */
export function finishStage(job: JobItem, stageId: number, totals: StageTotals, now: number): JobItem {
  const list = hasEnded(job) ? "closing" : "stages";
  const stage = activeStage(job);
  if (stage?.id !== stageId) return job;

  const counters = sumTallies([job.counters, totals.counters]);
  const names = Object.keys(counters).length;
  if (names > limits.counters) {
    const message =
      `The job has ${names} counters, and the limit is ${limits.counters}. ` +
      "To count by a value from the data, emit it as a key.";
    return failStage(job, stageId, { name: "JobFailureError", message, stage: stage.name, shard: 0 }, now);
  }

  const { stages: inserted = [], revised } = totals.sequel ?? {};
  const ended = { ...stage, endedAt: now, statistics: totals.statistics };
  const stages = job[list].flatMap((other) =>
    other === stage
      ? [ended, ...numbered(inserted, job.nextStageId)]
      : [other.id === revised?.id ? revised : other],
  );
  const advanced: JobItem = {
    ...job,
    [list]: started(stages, now),
    nextStageId: job.nextStageId + inserted.length,
    facts: { ...job.facts, ...totals.sequel?.facts },
    counters,
    usage: sumTallies([job.usage, totals.usage]),
  };
  return hasEnded(job) || firstOpen(stages) ? dueToWake(advanced, now) : end(advanced, "succeeded", now);
}

/** A shard of the stage has failed for good. A closing stage is given up; any other fails the job. */
export function failStage(job: JobItem, stageId: number, error: JobError, now: number): JobItem {
  const stage = activeStage(job);
  if (stage?.id !== stageId) return job;
  if (!hasEnded(job)) return end({ ...job, error }, "failed", now);
  const closing = job.closing.map((other) => (other === stage ? { ...stage, endedAt: now } : other));
  return { ...job, closing: started(closing, now), notice: `${stage.name} failed: ${error.message}` };
}

export function pauseJob(job: JobItem, notice?: string): JobItem {
  if (hasEnded(job)) throw refusal(job, "paused");
  return job.status === "paused" ? job : { ...job, status: "paused", notice };
}

export function resumeJob(job: JobItem, spec: JsonObject, policy: EnginePolicy, now: number): JobItem {
  if (job.status === "succeeded") return job;
  if (job.status === "cancelled") throw refusal(job, "resumed");
  if (job.cleaned) {
    throw new RequestError("conflict", `Job ${job.id} was cleaned, so its work is gone. Start a new job.`);
  }
  if (hasExpired(job, policy, now)) throw new RequestError("conflict", expiryMessage(job));
  const resumed: JobItem = {
    ...job,
    status: "running",
    epoch: job.epoch + 1,
    spec: { ...job.spec, ...spec },
    closing: [],
    error: undefined,
    notice: undefined,
    resumedAt: now,
    endedAt: undefined,
  };
  return dueToWake(resumed, now);
}

export function cancelJob(job: JobItem, now: number): JobItem {
  if (job.status === "cancelled") return job;
  if (hasEnded(job)) throw refusal(job, "cancelled");
  if (job.stages.some((stage) => stage.irreversible && stage.startedAt !== undefined)) {
    throw new RequestError("conflict", `Job ${job.id} is publishing its output, so it can't be cancelled.`);
  }
  return end({ ...job, notice: undefined }, "cancelled", now);
}

export function cleanJob(job: JobItem, now: number): JobItem {
  if (!hasEnded(job)) {
    throw new RequestError("conflict", `Job ${job.id} is ${job.status}. Cancel it, which cleans it too.`);
  }
  if (job.cleaned && activeStage(job)) return job;
  // The stages of an earlier `clean` are dropped from the list, or repeating the command would grow the item without
  // limit.
  const repeated = new Set(closersAfter(job, "clean").map((closer) => closer.name));
  const closing = job.closing.filter((stage) => !repeated.has(stage.name));
  const isOutdated = [...repeated].some((name) => job.notice?.startsWith(`${name} failed`));
  return close({ ...job, closing, notice: isOutdated ? undefined : job.notice }, "clean", now);
}

/** `null` removes a setting. */
export function changeSettings(job: JobItem, change: JsonObject, now: number): JobItem {
  if (job.cleaned) throw refusal(job, "changed");
  const given = Object.entries(change).filter(([, value]) => value !== undefined);
  const merged = Object.entries({ ...job.settings, ...Object.fromEntries(given) });
  const settings = Object.fromEntries(merged.filter(([, value]) => value !== null));
  return dueToWake({ ...job, settings, changedAt: now }, now);
}

/**
 * Why the job may run no further, if it has reached a cap on its age, running time or slices. The caps stop a job that
 * would never end, which Lambda's own loop detection can't do here, since slices wake each other on purpose.
 */
export function capReached(
  job: JobItem,
  slices: number,
  policy: EnginePolicy,
  now: number,
): string | undefined {
  if (hasEnded(job)) return undefined;
  if (hasExpired(job, policy, now)) return expiryMessage(job);
  if (policy.maxRunMs !== undefined && now - job.resumedAt > policy.maxRunMs) {
    return `The job reached the cap of ${policy.maxRunMs / 3_600_000} hours of running. Resume it to go on.`;
  }
  if (policy.maxSlicesPerShard !== undefined && slices >= policy.maxSlicesPerShard) {
    return `The shard reached the cap of ${policy.maxSlicesPerShard} slices. Resume the job to go on.`;
  }
  return undefined;
}

export function hasExpired(job: JobItem, policy: EnginePolicy, now: number): boolean {
  return policy.objectLifetimeMs !== undefined && now - job.createdAt >= policy.objectLifetimeMs;
}

function expiryMessage(job: JobItem): string {
  return `The temporary objects of job ${job.id} have expired, so it can't go on. Start a new job.`;
}

function end(job: JobItem, status: Ending, now: number): JobItem {
  return close({ ...job, status, endedAt: now, wakeAllAt: undefined }, status, now);
}

function close(job: JobItem, cause: Ending | "clean", now: number): JobItem {
  const closers = closersAfter(job, cause);
  const stages = closers.map(({ name }) => ({ name, shards: 1 }));
  return {
    ...job,
    closing: started([...job.closing, ...numbered(stages, job.nextStageId)], now),
    nextStageId: job.nextStageId + stages.length,
    cleaned: job.cleaned || closers.some((closer) => closer.after.includes("clean")),
  };
}

function closersAfter(job: JobItem, cause: Ending | "clean"): Closer[] {
  return job.closers.filter((closer) => closer.after.includes(cause));
}

function dueToWake(job: JobItem, now: number): JobItem {
  return { ...job, wakeAllAt: (activeStage(job)?.shards ?? 0) > WOKEN_AT_ONCE ? now : undefined };
}

function numbered(stages: readonly Stage[], firstId: number): StageRecord[] {
  return stages.map((stage, index) => ({ ...stage, id: firstId + index }));
}

function started(stages: readonly StageRecord[], now: number): StageRecord[] {
  const open = firstOpen(stages);
  return stages.map((stage) => (stage === open ? { ...stage, startedAt: stage.startedAt ?? now } : stage));
}

function refusal(job: JobItem, action: string): RequestError {
  const state = job.status === "cancelled" ? "was cancelled" : `has ${job.status}`;
  return new RequestError("conflict", `Job ${job.id} ${state}, so it can't be ${action}.`);
}
