import type { JobItem } from "../../engine/items.js";
import { activeStage, hasEnded } from "../../engine/job-transitions.js";
import type { Host } from "../host.js";
import type { Shards } from "./shard-cache.js";

/** Several sweeps, each of which would have sent a lost wake-up again. */
const SILENT_MINUTES = 5;

/** Why nothing is working on a job that has work to do, if that is so. `shards` are those of its current stage. */
export function stallOf({ isUnattended, ports }: Host, job: JobItem, shards: Shards): string | undefined {
  const stage = activeStage(job);
  if (!stage) return undefined;
  if (isUnattended) {
    if (!isUnattended(job.id)) return undefined;
    return hasEnded(job)
      ? `The process that was running this job ended before the ${stage.name} stage was over.`
      : "No process is running this job: the one that was has ended. Resume the job to go on.";
  }
  const dueAt = shards.reduce(
    (latest, shard) => Math.max(latest, shard?.lease?.until ?? shard?.notBefore ?? shard?.updatedAt ?? 0),
    Math.max(stage.startedAt!, job.resumedAt),
  );
  if (hasEnded(job) || ports.clock.now() - dueAt < SILENT_MINUTES * 60_000) return undefined;
  return (
    `No slice of this job has run for over ${SILENT_MINUTES} minutes. Either other work has all the functions, or a ` +
    "wake-up was lost and the sweeper is down. Resume the job to wake it."
  );
}
