import type { JobItem, StageRecord } from "../../engine/items.js";
import { recentPace } from "../../engine/pace.js";
import { settingsIn } from "../../plan/spec.js";
import { kindOf } from "../../plan/stage-kinds.js";
import type { StageStatus } from "../job-service.js";
import type { Shards } from "./shard-cache.js";
import { workMsOf } from "./time-uses.js";

export function secondsLeft(
  job: JobItem,
  stage: StageRecord,
  { progress, statistics }: StageStatus,
  shards: Shards,
  now: number,
): number | undefined {
  if (job.status !== "running" || progress <= 0) return undefined;
  const pace = recentPace(job, stage, shards, now);
  const running = Math.max(1, shards.filter((shard) => shard?.lease).length);
  // Until the first commit after a resume or a change of settings, only the work done so far can tell.
  const wholeMs = pace ? 1 / pace : workMsOf(statistics) / running / progress;
  // A reducer's rate may count keys, which the statistics don't.
  const rate = ["map", "sort"].includes(kindOf(stage)) && settingsIn({ job, stage }).recordsPerSecond;
  const leastSeconds = rate ? (statistics.recordsIn ?? 0) / progress / rate : 0;
  return Math.round(Math.max(wholeMs / 1000, leastSeconds) * (1 - progress));
}
