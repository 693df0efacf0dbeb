import type { Recovery } from "../core/errors.js";
import type { Ports } from "../core/ports.js";
import { sumTallies } from "../core/tally.js";
import { passFrontier } from "./frontier.js";
import { type Failure, type JobItem, type ShardItem, type StageRecord, settingsOf } from "./items.js";
import { JobLog } from "./job-log.js";
import { activeStage, failStage, finishStage, hasEnded, pauseJob } from "./job-transitions.js";
import { lanesOf, type NumberedShard, nextInLane, startingOrder } from "./lanes.js";
import { Ledger } from "./ledger.js";
import type { EnginePolicy } from "./policy.js";
import { type FailedAttempt, failAttempt, notBeforeOf } from "./shard-transitions.js";

/** Scheduling touches no objects and no user code, so the API and the sweeper need neither. */
export type SchedulerPorts = Omit<Ports, "objects">;

const LOST_SLICE = "LostSliceError";

const recoveryWords: Record<Recovery, string> = {
  "retry-slice": "The slice will be retried",
  "restart-shard": "The shard will restart",
  "slow-down": "The shard will wait and go on",
  "pause-job": "The job pauses",
  "fail-job": "The shard has failed",
};

/** What follows from each change of state: which shards to wake, and when a stage or a job is over. */
export class Scheduler {
  readonly ledger: Ledger;

  constructor(
    readonly ports: SchedulerPorts,
    readonly policy: EnginePolicy,
  ) {
    this.ledger = new Ledger(ports);
  }

  async wake(job: JobItem, stage: StageRecord, shards: readonly NumberedShard[], delayMs = 0): Promise<void> {
    if (shards.length === 0) return;
    const wakeUps = shards.map(([shard, item]) => ({
      job: job.id,
      stage: stage.id,
      shard,
      turn: item?.turn ?? 0,
    }));
    // A shard may have failed for want of memory, since loading the job's code can take any amount.
    const isLean = stage.isLean && shards.every(([, item]) => item?.lastError?.name !== LOST_SLICE);
    await this.ports.queue.send(wakeUps, { delayMs, memoryBytes: stage.memoryBytes, isLean });
  }

  /**
   * Sends a shard's next wake-up. Call it after the commit: the sweeper replaces a lost wake-up, but an early one would
   * find the lease held and be dropped.
   */
  async wakeWhenDue(job: JobItem, stage: StageRecord, item: ShardItem): Promise<void> {
    // If the rate was changed while the shard was leased, the wake-up that came with the change was dropped.
    const latest = (item.awaitedRate !== undefined && (await this.ledger.job(job.id))) || job;
    const delayMs = Math.max(0, notBeforeOf(item, latest, stage) - this.ports.clock.now());
    return this.wake(job, stage, [[item.shard, item]], delayMs);
  }

  /** Wakes every shard of the active stage that may run, or ends the stage if none is left. */
  async wakeAll(job: JobItem): Promise<void> {
    const stage = activeStage(job);
    if (!stage) return;
    const items = await this.ledger.allShards(job, stage);
    const settings = { ...settingsOf(job, stage), maxConcurrency: lanesOf(job, stage) };
    const { now, later, laterAt } = startingOrder(items, settings);
    if (now.length === 0) return this.endStage(job, stage, items);
    await this.wake(job, stage, now);
    await this.wake(job, stage, later, Math.max(0, laterAt - this.ports.clock.now()));
    if (job.wakeAllAt === undefined) return;
    await this.ledger.replace<JobItem>(job.version, { ...job, wakeAllAt: undefined });
  }

  /** `done` is the shard's item as committed. */
  async afterShardDone(claimedIn: JobItem, stage: StageRecord, done: ShardItem): Promise<void> {
    if (stage.shards === 1) return this.endStage(claimedIn, stage, [done]);
    const { shard } = done;
    // The job is read again after the commit. Someone who changed `maxConcurrency` during the slice saw this shard as
    // unfinished, and left waking its successor to us.
    const job = await this.ledger.existingJob(claimedIn.id);
    const successor = await nextInLane(this.ledger, job, stage, shard);
    if (successor) await this.wake(job, stage, [successor]);
    if (!(await passFrontier(this.ledger, job, stage, shard))) return;
    await this.endStage(job, stage, await this.ledger.allShards(job, stage));
  }

  /** `items` are all the stage's shards, and all done. */
  async endStage(job: JobItem, stage: StageRecord, items: readonly (ShardItem | undefined)[]): Promise<void> {
    const totals = {
      counters: sumTallies(items.map((item) => item?.counters)),
      statistics: sumTallies(items.map((item) => item?.statistics)),
      usage: sumTallies(items.map((item) => item?.usage)),
      sequel: items[0]?.sequel,
    };
    await this.change(job.id, (stored) => finishStage(stored, stage.id, totals, this.ports.clock.now()));
  }

  /**
   * Fails the job, or gives up a closing stage, and returns whether it did. It does neither if the job has been resumed
   * since `job` was read, or is paused.
   */
  failStage(job: JobItem, stage: StageRecord, shard: number, failure: Failure): Promise<boolean> {
    const error = { ...failure, stage: stage.name, shard };
    return this.change(job.id, (stored) =>
      stored.epoch === job.epoch ? failStage(stored, stage.id, error, this.ports.clock.now()) : stored,
    );
  }

  /** Ends `item`'s lease as a failed attempt. Returns what was done, or undefined if the lease had moved on. */
  async recordFailure(
    job: JobItem,
    stage: StageRecord,
    item: ShardItem,
    attempt: Omit<FailedAttempt, "backOffMs" | "jitter">,
  ): Promise<Recovery | undefined> {
    const { clock, random } = this.ports;
    const wait = { backOffMs: this.policy.backOffMs, jitter: random.fraction() };
    const wish = attempt.wish === "pause-job" && hasEnded(job) ? "fail-job" : attempt.wish;
    // Closing stages get the default retries: a job with `maxSliceRetries: 0` must still be cleaned and announced.
    const settings = hasEnded(job) ? {} : settingsOf(job, stage);
    const { shard, recovery } = failAttempt(item, settings, { ...attempt, wish, ...wait }, clock.now());
    const written = await this.ledger.replace<ShardItem>(item.version, shard);
    if (!written) return undefined;

    const log = new JobLog(this.ports, job, stage, item.shard);
    log.add({ event: "retry", message: `${recoveryWords[recovery]}: ${attempt.failure.message}` });
    await log.store();

    if (recovery === "pause-job") {
      await this.ledger.updateJob(job.id, (stored) =>
        stored.epoch === job.epoch && !hasEnded(stored) ? pauseJob(stored, attempt.failure.message) : stored,
      );
    }
    const jobFailed =
      recovery === "fail-job" &&
      written.epoch === job.epoch &&
      (await this.failStage(job, stage, item.shard, attempt.failure));
    // Even a shard that failed is woken if the job didn't fail with it. The job may have been resumed while this lease
    // was held, and the wake-up that the resume sent was then dropped.
    if (!jobFailed) await this.wakeWhenDue(job, stage, written);
    return recovery;
  }

  /** The holder of `item`'s lease is gone, or out of time. */
  async recordLostLease(job: JobItem, stage: StageRecord, item: ShardItem, cause?: string): Promise<void> {
    const message =
      cause ?? "The slice's process ended without a word: it timed out, ran out of memory or was killed.";
    await this.recordFailure(job, stage, item, {
      failure: { name: LOST_SLICE, message },
      wish: undefined,
      allowSliceRetry: item.lease?.allowSliceRetry ?? false,
      usage: { invocations: 1 },
    });
  }

  /**
   * Applies a transition to the job. Several processes may try the same one, and only the one whose write wins wakes
   * the next stage.
   */
  private async change(id: string, transition: (job: JobItem) => JobItem): Promise<boolean> {
    const { job, changed } = await this.ledger.updateJob(id, transition);
    if (changed) await this.wakeAll(job);
    return changed;
  }
}
