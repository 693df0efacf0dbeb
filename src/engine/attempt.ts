import { setMaxListeners } from "node:events";
import { recoveryOf } from "../core/errors.js";
import { attemptObjects } from "./attempt-objects.js";
import { loadCheckpoint, storeCheckpoint } from "./checkpoints.js";
import { describeFailure } from "./describe-failure.js";
import { DueTime } from "./due-time.js";
import type { Invocation, Outcome } from "./invocation.js";
import type { JobItem, ShardItem, StageRecord, StoredCheckpoint } from "./items.js";
import { JobLog } from "./job-log.js";
import { activeStage, hasEnded } from "./job-transitions.js";
import { gainsAfter } from "./pace.js";
import {
  type Commit,
  type Postponement,
  type Program,
  type Slice,
  TaskFailure,
  type Wait,
} from "./program.js";
import type { Scheduler } from "./scheduler.js";
import { commitSlice, releaseShard } from "./shard-transitions.js";
import { SliceTimeoutError, type SliceTiming, withinDeadline } from "./slice-timing.js";
import type { UsageMeter } from "./usage-meter.js";

/** The services and facts that the handling of one wake-up shares. */
export interface Handling {
  readonly scheduler: Scheduler;
  readonly meter: UsageMeter;
  readonly program: Program;
  readonly workFolder: string;
  readonly invocation: Invocation;
}

/** All of a job's temporary objects lie under this. */
export function jobFolder(workFolder: string, job: JobItem): string {
  return `${workFolder}${job.id}/${job.run}/`;
}

export function stageFolder(workFolder: string, job: JobItem, stage: StageRecord): string {
  return `${jobFolder(workFolder, job)}${stage.id}-${stage.name}/`;
}

/** One slice under one lease: from the claim to the commit, or to the recorded failure. */
export class Attempt {
  private readonly log: JobLog;
  private readonly due: DueTime;

  constructor(
    private readonly handling: Handling,
    private readonly job: JobItem,
    private readonly stage: StageRecord,
    /** The item that holds our lease. Every write is conditional on its version. */
    private item: ShardItem,
    private readonly timing: SliceTiming,
  ) {
    this.log = new JobLog(handling.meter.ports, job, stage, item.shard);
    this.due = new DueTime(timing);
  }

  async run(): Promise<Outcome> {
    const { meter, scheduler } = this.handling;
    let result: Postponement | (Commit & { stored: StoredCheckpoint });
    try {
      result = await withinDeadline(
        this.timing,
        meter.ports.clock,
        (signal) => this.work(signal),
        () => void this.due.heed(scheduler.ledger, this.job, this.stage),
      );
    } catch (error) {
      await this.log.store();
      return this.fail(error);
    }
    await this.log.store();
    if ("stored" in result) return this.commit(result, result.stored);
    return this.release({ notBefore: result.postponedUntil, awaitedRate: result.awaitedRate });
  }

  /** Ends the lease without a commit or a failure, and wakes the shard again after the wait. */
  async release(wait?: Wait): Promise<Outcome> {
    const { scheduler, meter } = this.handling;
    const released = releaseShard(this.item, meter.total(this.item), meter.ports.clock.now(), wait);
    const written = await scheduler.ledger.replace<ShardItem>(this.item.version, released);
    if (written) await scheduler.wakeWhenDue(this.job, this.stage, written);
    return { kind: "dropped", reason: "postponed" };
  }

  private async work(signal: AbortSignal): Promise<Postponement | (Commit & { stored: StoredCheckpoint })> {
    const slice = await this.openSlice(signal);
    const task = await this.handling.program.task(slice);
    if (!task.allowSliceRetry) await this.forbidRetry(signal);
    const result = await task.run();
    if ("postponedUntil" in result) return result;
    return { ...result, stored: await storeCheckpoint(result.checkpoint, slice.scratch) };
  }

  private async openSlice(signal: AbortSignal): Promise<Slice> {
    const { scheduler, meter, invocation, workFolder } = this.handling;
    const { clock, random } = meter.ports;
    // Under throttling, a slice can use all of `sliceSeconds` just to open its input. If it committed then, the next
    // slice would repeat those reads and get no further. So the first throttled request moves the due time to the
    // latest that is safe.
    const { due } = this;
    const labels = new Map<string, string>();
    const stored: Record<string, number> = {};
    const objects = attemptObjects(meter.ports, signal, this.timing.giveUpAt, {
      onThrottled: () => due.putOff(),
      onStored(location, bytes) {
        const label = labels.get(location);
        if (label !== undefined) stored[label] = (stored[label] ?? 0) + bytes;
      },
    });
    // `isDue` runs after every record, and reads this flag rather than `stop.aborted`. V8 gives each AbortSignal a
    // hidden class of its own, so reading a new slice's signal would make it deoptimize the record loop.
    let isStopped = invocation.stop?.aborted === true;
    invocation.stop?.addEventListener("abort", () => (isStopped = true), { signal });
    const { job, stage, item } = this;
    const shardPrefix = `${stageFolder(workFolder, job, stage)}${item.shard}`;
    const prefix = `${shardPrefix}-${random.token()}`;
    const newLocation = (label: string): string => {
      const location = `${prefix}-${labels.size}.${label}`;
      labels.set(location, label);
      return location;
    };
    // Every read and upload in flight listens to the signal, which is more listeners than Node allows without a
    // warning.
    setMaxListeners(0, signal);
    return {
      job,
      stage,
      shard: item.shard,
      number: item.slice,
      checkpoint: item.checkpoint && (await loadCheckpoint(item.checkpoint, objects)),
      counters: item.counters,
      statistics: item.statistics,
      failures: item.failures,
      turn: item.turn,
      timing: this.timing,
      scratch: { objects, signal, newLocation },
      stored,
      sharedFolder: `${shardPrefix}-shared/${item.restarts}-${item.slice}/`,
      isStopped: () => isStopped,
      ledger: scheduler.ledger,
      clock,
      random,
      isDue: (now) => due.hasCome(now) || isStopped,
      runOnFor: (ms) => due.putOff(ms),
      endEarly: () => due.bringToNow(),
      log: (line) => this.log.add(line),
      failJob: (error) => this.failJob(error),
      reportProgress: (progress, records) => invocation.onProgress?.(progress, records),
    };
  }

  /**
   * Records in the lease that this slice must not be retried. The claim is written before the user's code is loaded, so
   * it always allows a retry; this corrects it before any work is done.
   */
  private async forbidRetry(signal: AbortSignal): Promise<void> {
    const lease = { ...this.item.lease!, allowSliceRetry: false };
    const written = await this.handling.scheduler.ledger.replace<ShardItem>(this.item.version, {
      ...this.item,
      lease,
    });
    if (!written) throw new SliceTimeoutError(false);
    this.item = written;
    signal.throwIfAborted();
  }

  private async failJob(error: unknown): Promise<boolean> {
    const { scheduler } = this.handling;
    const job = await scheduler.ledger.job(this.job.id);
    const stage = job?.run === this.job.run && !hasEnded(job) && activeStage(job);
    return stage
      ? scheduler.failStage(job, stage, this.item.shard, describeFailure(error, undefined))
      : false;
  }

  private async commit(commit: Commit, checkpoint: StoredCheckpoint): Promise<Outcome> {
    const { scheduler, meter } = this.handling;
    const { job, stage, item } = this;
    const next = commitSlice(
      item,
      commit,
      checkpoint,
      meter.total(item, commit.done),
      meter.ports.clock.now(),
    );
    const committed = { ...next, gains: gainsAfter(job, stage, item, next) };
    const written = await scheduler.ledger.replace<ShardItem>(item.version, committed);
    if (!written) return { kind: "superseded", stage: stage.name };
    if (commit.done) await scheduler.afterShardDone(job, stage, written);
    else await scheduler.wakeWhenDue(job, stage, written);
    return { kind: "committed", stage: stage.name, done: commit.done };
  }

  private async fail(thrown: unknown): Promise<Outcome> {
    const { scheduler, meter } = this.handling;
    const { job, stage, item } = this;
    const { cause: error, details } = thrown instanceof TaskFailure ? thrown : new TaskFailure(thrown, {});
    const recovery = await scheduler.recordFailure(job, stage, item, {
      failure: {
        ...describeFailure(error, details.record),
        ...(details.rejected && { rejected: details.rejected }),
      },
      wish: recoveryOf(error) ?? details.recovery,
      allowSliceRetry: details.allowSliceRetry ?? item.lease!.allowSliceRetry,
      usage: meter.total(item),
    });
    const stillRunning = error instanceof SliceTimeoutError && error.stillRunning;
    if (!recovery && !stillRunning) return { kind: "superseded", stage: stage.name };
    return { kind: "failed", stage: stage.name, error, recovery: recovery ?? "retry-slice", stillRunning };
  }
}
