import type { WakeUp } from "../core/queue.js";
import { Attempt, type Handling } from "./attempt.js";
import type { Outcome } from "./invocation.js";
import type { JobItem, ShardItem, StageRecord } from "./items.js";
import { activeStage, capReached } from "./job-transitions.js";
import { isLaneHead, lanesOf } from "./lanes.js";
import type { Scheduler } from "./scheduler.js";
import { attemptsOf, claimShard, hasFailed, notBeforeOf } from "./shard-transitions.js";
import { settingsAfter, sliceTiming } from "./slice-timing.js";

/** Close to the longest that a timer can be set for. */
const NO_TIMEOUT = { sliceTimeoutSeconds: 20 * 86_400 };

const dropped = (reason: string): Outcome => ({ kind: "dropped", reason });

/** Claims the shard, runs one slice, commits it, and sends the next wake-up. */
export async function handleWakeUp(handling: Handling, wakeUp: WakeUp): Promise<Outcome> {
  const { scheduler, invocation } = handling;
  const { ledger, ports } = scheduler;

  const job = await ledger.job(wakeUp.job);
  const stage = job && activeStage(job);
  if (!job || stage?.id !== wakeUp.stage || wakeUp.shard >= stage.shards)
    return dropped("stage isn't running");
  const { item, version } = await ledger.shard(job, stage.id, wakeUp.shard);
  const obstacle = await obstacleTo(scheduler, job, stage, wakeUp, item);
  if (obstacle) return dropped(obstacle);

  const now = ports.clock.now();
  const timing = sliceTiming(
    { ...settingsAfter(item?.failures ?? 0, job, stage), ...(invocation.isDebugged && NO_TIMEOUT) },
    invocation.deadline,
    now,
  );
  const lease = { holder: invocation.holder, until: timing.leaseUntil, allowSliceRetry: true };
  const claim = claimShard(item, { job, stage, shard: wakeUp.shard, lease }, now);
  const claimed = await ledger.replace<ShardItem>(version, claim);
  if (!claimed) return dropped("another wake-up claimed it");
  invocation.onLease?.(lease.until);

  // Reads the job a second time, now that the lease is stored. If it was cancelled before the claim, it may be cleaned
  // already, and nothing would delete what this slice wrote. If it is cancelled after this read, the clean stage sees
  // the lease and waits. A change of `maxConcurrency` races with the claim in the same way. If the job has changed, or
  // the read fails, the lease is given back.
  const latest = await ledger.job(job.id).catch(() => undefined);
  const attempt = new Attempt(handling, job, stage, claimed, timing);
  const unchanged =
    latest?.epoch === job.epoch &&
    activeStage(latest)?.id === stage.id &&
    lanesOf(latest, stage) === lanesOf(job, stage);
  return unchanged ? attempt.run() : attempt.release();
}

/**
 * Why this wake-up may not run a slice, or undefined if it may. On the way it records an expired lease, fails the stage
 * of a failed shard, or sends an early wake-up again.
 */
async function obstacleTo(
  scheduler: Scheduler,
  job: JobItem,
  stage: StageRecord,
  { shard, turn }: WakeUp,
  item: ShardItem | undefined,
): Promise<string | undefined> {
  const now = scheduler.ports.clock.now();
  if (item?.status === "done") return "shard is done";
  if (item && hasFailed(item, job)) {
    await scheduler.failStage(job, stage, shard, item.lastError!);
    return "shard has failed";
  }
  if (item?.lease) {
    if (item.lease.until > now) return "shard is leased";
    await scheduler.recordLostLease(job, stage, item);
    return "lease had expired";
  }
  // Each wake-up is valid for one turn. Otherwise a doubled wake-up and its original would both run slices and send
  // successors, for the rest of the shard.
  if (turn !== (item?.turn ?? 0)) return "turn is over";
  const cap = capReached(job, attemptsOf(item, job).slices, scheduler.policy, now);
  if (cap) {
    await scheduler.failStage(job, stage, shard, { name: "JobFailureError", message: cap });
    return "cap is reached";
  }
  if (item && notBeforeOf(item, job, stage) > now) {
    await scheduler.wakeWhenDue(job, stage, item);
    return "shard is backing off";
  }
  return (await isLaneHead(scheduler.ledger, job, stage, [shard, item])) ? undefined : "lane is busy";
}
