import { sumTallies } from "../../core/tally.js";
import type { JobItem, ShardItem, StageRecord } from "../../engine/items.js";
import { activeStage, currentStage } from "../../engine/job-transitions.js";
import type { Ledger } from "../../engine/ledger.js";
import { hasFailed } from "../../engine/shard-transitions.js";
import { sliceMs } from "../../engine/slice-timing.js";
import { limitOf, settingsIn, specOf } from "../../plan/spec.js";
import { kindOf } from "../../plan/stage-kinds.js";
import { costOf } from "../cost/prices.js";
import type { JobStatus, JobSummary, ShardStatus, StageStatus } from "../job-service.js";
import type { Shards } from "./shard-cache.js";
import { temporaryStorage } from "./temporary-storage.js";
import { secondsLeft } from "./time-left.js";
import { workMsOf } from "./time-uses.js";

const iso = (at: number | undefined): string | undefined =>
  at === undefined ? undefined : new Date(at).toISOString();

export async function readStatus(ledger: Ledger, job: JobItem, now: number): Promise<JobStatus> {
  const stage = currentStage(job);
  return describeJob(job, stage ? await ledger.allShards(job, stage) : [], now);
}

/** `shards` are those of the current stage, whose commits aren't in the job's item yet. `stall` is why it is stalled. */
export function describeJob(job: JobItem, shards: Shards, now: number, stall?: string): JobStatus {
  const spec = specOf(job);
  const current = currentStage(job);
  const stages = [...job.stages, ...job.closing].map((stage) =>
    describeStage(job, stage, stage === current ? shards : [], stall !== undefined),
  );
  const atStage = stages.find((stage) => stage.id === current?.id);
  const { input, output, outputs, rejected, params, partitions } = spec;
  const ofChain = partitions === undefined ? {} : { partitions };
  const settings = { ...settingsIn({ job, stage: current ?? job.stages.at(-1)! }), ...ofChain };
  const totalOf = (name: string): number =>
    stages.reduce((total, stage) => total + (stage.statistics[name] ?? 0), 0);
  const skipped = { files: totalOf("skippedFiles"), titleLines: totalOf("titleLines") };
  const uncommittedRejects = shards.reduce((total, shard) => total + uncommittedRejectsOf(job, shard), 0);
  const temporary = temporaryStorage(
    job,
    ({ id }) => stages.find((stage) => stage.id === id)!.statistics,
    now,
  );
  return {
    id: job.id,
    run: job.run,
    name: job.name,
    status: job.status,
    settled: activeStage(job) === undefined,
    stalled: stall === undefined ? undefined : true,
    cleaned: job.cleaned,
    dryRun: settings.dryRun || undefined,
    limit: limitOf(job),
    stage: current?.name,
    progress: overallProgress(job, atStage?.progress ?? 0),
    createdAt: iso(job.createdAt)!,
    endedAt: iso(job.endedAt),
    request: { job: spec.job, id: job.id, input, output, outputs, rejected, params, settings },
    overrides: { ...job.settings, ...ofChain },
    counters: sumTallies([job.counters, ...shards.map((shard) => shard?.counters)]),
    error: job.error ?? null,
    notice: stall ?? job.notice,
    stages,
    secondsLeft: current && !stall ? secondsLeft(job, current, atStage!, shards, now) : undefined,
    rejected: totalOf("rejected"),
    uncommittedRejects: uncommittedRejects || undefined,
    rejectedFolder: settings.dryRun ? undefined : spec.rejectedFolder,
    ...((skipped.files > 0 || skipped.titleLines > 0) && { skipped }),
    temporaryBytes: temporary.bytes,
    cost: costOf(sumTallies([job.usage, temporary.usage, ...shards.map((shard) => shard?.usage)])),
  };
}

export function summarize(job: JobStatus): JobSummary {
  const { id, name, status, settled, stalled, cleaned, dryRun, limit, stage, progress, createdAt, endedAt } =
    job;
  return { id, name, status, settled, stalled, cleaned, dryRun, limit, stage, progress, createdAt, endedAt };
}

/** How many records the shard had rejected since its last commit, if it has failed on the job's budget. */
export function uncommittedRejectsOf(job: JobItem, shard: ShardItem | undefined): number {
  if (!shard || !hasFailed(shard, job)) return 0;
  return Math.max(0, (shard.lastError?.rejected ?? 0) - (shard.statistics.rejected ?? 0));
}

/** `isUnattended` says that no process is running the job, so that any lease is a dead one's. */
export function describeShard(
  job: JobItem,
  stage: StageRecord,
  shard: number,
  item: ShardItem | undefined,
  { now, isUnattended }: { now: number; isUnattended: boolean },
): ShardStatus {
  const forgiven = item?.status === "failed" && item.epoch !== job.epoch;
  const isCutOff = item?.lease !== undefined && (isUnattended || item.lease.until <= now);
  return {
    stage: stage.id,
    shard,
    status: forgiven ? "retrying" : isCutOff ? "waiting" : (item?.status ?? "pending"),
    slices: item?.slice ?? 0,
    failures: item?.failures ?? 0,
    restarts: item?.restarts ?? 0,
    progress: item?.progress ?? 0,
    counters: item?.counters ?? {},
    statistics: item?.statistics ?? {},
    workMs: workMsOf(item?.statistics ?? {}),
    runningMs: item?.lease && !isCutOff ? runningMsOf(job, stage, item, now) : undefined,
    lastError: item?.lastError,
    startedAt: iso(item?.startedAt),
    updatedAt: iso(item?.updatedAt),
  };
}

function runningMsOf(
  job: JobItem,
  stage: StageRecord,
  { updatedAt, statistics }: ShardItem,
  now: number,
): number {
  const settings = settingsIn({ job, stage });
  // Under a rate a slice may only be waiting, until it is due to commit.
  const mayWait = settings.recordsPerSecond !== undefined || "throttledMs" in statistics;
  return Math.max(0, now - updatedAt - (mayWait ? sliceMs(settings) : 0));
}

function describeStage(job: JobItem, stage: StageRecord, shards: Shards, isStalled: boolean): StageStatus {
  const ended = stage.endedAt !== undefined;
  const open =
    stage === activeStage(job) && !isStalled
      ? "running"
      : stage.startedAt === undefined
        ? "pending"
        : "stopped";
  // A closing stage that was given up has ended, but has no totals.
  const done = ended && stage.statistics !== undefined;
  return {
    id: stage.id,
    name: stage.name,
    shards: stage.shards,
    status: done ? "done" : open,
    shardsDone: done ? stage.shards : shards.filter((shard) => shard?.status === "done").length,
    progress: done ? 1 : shards.reduce((total, shard) => total + (shard?.progress ?? 0), 0) / stage.shards,
    statistics: stage.statistics ?? sumTallies(shards.map((shard) => shard?.statistics)),
    startedAt: iso(stage.startedAt),
    endedAt: iso(stage.endedAt),
  };
}

/** A rough share of the whole. The stages that handle every record count most. */
function overallProgress(job: JobItem, ofCurrent: number): number {
  const current = currentStage(job);
  let done = 0;
  let all = 0;
  for (const stage of job.stages) {
    const kind = kindOf(stage);
    const standsForUnplanned = kind === "plan" && stage.endedAt === undefined;
    const weight = standsForUnplanned ? 2 : kind === "map" || kind === "sort" || kind === "reduce" ? 1 : 0.01;
    all += weight;
    done += weight * (stage.endedAt !== undefined ? 1 : stage === current ? ofCurrent : 0);
  }
  return done / all;
}
