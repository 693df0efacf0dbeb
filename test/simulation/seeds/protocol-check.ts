import type { WakeUp } from "../../../src/core/queue.js";
import type { Item } from "../../../src/core/state-store.js";
import { type JobItem, type ShardItem, shardKey, UNSETTLED_JOBS } from "../../../src/engine/items.js";
import type { Request } from "../world/conditions.js";
import { WORK_FOLDER } from "../world/deployment.js";
import type { Process } from "../world/process.js";
import type { World } from "../world/world.js";
import { FOLDER_IS_TAKEN, INPUT_CHANGED } from "./operator.js";
import { OUTPUT } from "./scene.js";
import { INJECTED, type Storm } from "./storm.js";
import type { Violate } from "./violation.js";

const idOf = ({ pk, sk }: Pick<Item, "pk" | "sk">): string => `${pk} ${sk}`;

/** Watches every write and message for what the protocol promises on the way to a result. */
export class ProtocolCheck {
  private readonly items = new Map<string, Item>();
  /** Wake-ups that have led to a claim. */
  private readonly used = new Set<WakeUp>();
  /** Processes that tried to change a job's item, and so may have a stage to wake. */
  private readonly changers = new Set<Process>();
  /** How many more wake-ups each process may send for each job. */
  private readonly allowances = new Map<string, number>();
  /** Temporary objects written under a lease that was still good. */
  private readonly owed = new Set<string>();
  private readonly leaseEnds = new Map<Process, number>();
  private readonly written = new Map<string, Uint8Array>();
  private readonly stoppedAt = new Map<string, number>();
  /** Jobs whose `maxConcurrency` has been changed. */
  private readonly relimited = new Set<string>();

  constructor(
    private readonly world: World,
    private readonly storm: Storm,
    private readonly hasRival: boolean,
    private readonly violate: Violate,
  ) {
    world.on("request", (request) => {
      const { process, service, writes, target } = request;
      if (service === "objects" && writes && process.now() >= this.leaseEnds.get(process)!) {
        violate("one holder", `${process.name} changed ${target} after its lease.`);
      }
      this.checkMessages(request);
    });
    world.on("item", (item, process) => {
      const before = this.items.get(idOf(item));
      this.items.set(idOf(item), item);
      if (item.sk === "job") this.checkJob(before as JobItem | undefined, item as JobItem);
      if (item.sk.startsWith("shard#"))
        this.checkShard(before as ShardItem | undefined, item as ShardItem, process);
      if (item.expiresAt === undefined && item.pk !== UNSETTLED_JOBS) {
        violate("nothing is left", `${idOf(item)} never expires.`);
      }
    });
    world.on("object", (location, bytes, process) => this.checkObject(location, bytes, process));
    world.on("handled", (process, outcome) => {
      if (outcome.kind === "threw" && !String(outcome.error).includes(INJECTED)) {
        violate("no false failure", `${process.name} threw ${(outcome.error as Error).stack}`);
      }
      const overran = outcome.kind === "failed" && outcome.stillRunning;
      if (outcome.kind !== "threw" && !overran && !storm.struck.outage && this.leaseOf(process)) {
        violate("no false failure", `${process.name} returned, and left its lease to expire.`);
      }
    });
  }

  /** The user's code has begun a slice. */
  checkBegin(jobId: string, process: Process): void {
    if (process.startedAt > (this.stoppedAt.get(jobId) ?? Number.POSITIVE_INFINITY)) {
      this.violate(
        "runs only when it may",
        `${process.name} ran though ${jobId} was ${this.world.job(jobId)!.status}.`,
      );
    }
  }

  /** Once every job is over and the sweeper has seen that. The bucket's expiry takes whatever isn't owed. */
  async checkLeftovers(): Promise<void> {
    const { world } = this;
    const left = [...this.owed].filter(
      (location) => !world.siteOf(location.slice(WORK_FOLDER.length).split("/")[0]).isLost,
    );
    for (const { state } of world.sites) {
      left.push(...(await state.query({ pk: UNSETTLED_JOBS, from: "!", to: "~", limit: 9 })).items.map(idOf));
    }
    if (left.length > 0) this.violate("nothing is left", `Still there: ${left.join(", ")}.`);
  }

  private checkJob(before: JobItem | undefined, job: JobItem): void {
    const { now } = this.world.time;
    const isResumed = before?.status === "failed" && !before.cleaned && job.status === "running";
    const isSame = job.status === before?.status && job.endedAt === before.endedAt;
    if (before?.endedAt && !isResumed && !isSame) {
      this.violate("ending is final", `${job.id} had ended as ${before.status}, and is now ${job.status}.`);
    }
    if (job.status === "running") this.stoppedAt.delete(job.id);
    else if (!this.stoppedAt.has(job.id)) this.stoppedAt.set(job.id, now);
    if (before && before.settings.maxConcurrency !== job.settings.maxConcurrency) this.relimited.add(job.id);
  }

  private checkShard(before: ShardItem | undefined, item: ShardItem, process: Process): void {
    const job = this.world.job(item.pk.slice("job#".length))!;
    const name = `Shard ${item.shard} of ${job.id}'s ${item.stage}`;
    if (before?.status === "done")
      this.violate("one holder", `${name} was done, and ${process.name} changed it.`);
    if (item.slice > (before?.slice ?? 0) && before?.lease?.holder !== process.name) {
      this.violate("one holder", `${name} was committed by ${process.name}, which didn't hold it.`);
    }
    if (item.failures > (before?.failures ?? 0) && !job.cleaned && !this.isExplained(item, job)) {
      this.violate("no false failure", `${name}: ${item.lastError!.message}\n${item.lastError!.stack}`);
    }
    if (!item.lease || item.lease.holder === before?.lease?.holder) return;

    if (before?.lease) this.violate("one holder", `${name} was leased when ${process.name} claimed it.`);
    if (this.used.has(process.wakeUp!)) {
      this.violate("messages don't multiply", `${name} was claimed twice by copies of one wake-up.`);
    }
    this.used.add(process.wakeUp!);
    this.leaseEnds.set(process, item.lease.until);
    const isRateChanged = before?.awaitedRate !== undefined && job.changedAt !== undefined;
    if ((before?.notBefore ?? 0) > process.now() && !isRateChanged)
      this.violate("runs only when it may", `${name} was backing off.`);
    if (before?.status === "failed" && before.epoch === job.epoch) {
      this.violate("runs only when it may", `${name} had failed for good.`);
    }
    this.checkConcurrency(job, process.wakeUp!.stage);
  }

  private checkConcurrency(job: JobItem, stageId: number): void {
    const stage = job.stages.find(({ id }) => id === stageId);
    const limit = job.settings.maxConcurrency;
    // Slices that began under another limit finish first. test/simulation/control.test.ts covers a change.
    if (!stage || !limit || this.relimited.has(job.id)) return;
    const shards = Array.from({ length: stage.shards }, (_, shard) => this.shard(job.id, stageId, shard));
    const leases = shards.filter((item) => item?.lease).length;
    if (leases > limit)
      this.violate("runs only when it may", `${leases} shards of ${job.id} run, not ${limit}.`);
  }

  /** Whether one of the seed's faults accounts for the shard's error. */
  private isExplained({ lastError }: ShardItem, job: JobItem): boolean {
    const { name, message } = lastError!;
    const { struck, isHarmless, mostSkewMs } = this.storm;
    if (name === "LostSliceError") return !isHarmless || mostSkewMs > 2_000 || this.mayTimeOut();
    if (name === "SliceTimeoutError") return !isHarmless || this.mayTimeOut();
    if (name === "DamagedDataError") return "damaged read" in struck;
    if (INPUT_CHANGED.test(message)) return "input changes" in struck;
    if (FOLDER_IS_TAKEN.test(message)) return this.hasRival || job.status === "cancelled";
    return message.includes(INJECTED);
  }

  private mayTimeOut(): boolean {
    return ["stalled read", "user code overruns", "slow reply"].some((fault) => fault in this.storm.struck);
  }

  /** A slice wakes one shard. A sweep fills the capacity, and retries each expired lease. */
  private checkMessages({ process, action, body }: Request): void {
    if (process.role === "command" || (action !== "put" && action !== "send")) return;
    const item = body as Item;
    if (item.sk === "job") this.changers.add(process);
    const isSweep = process.role === "sweeper";
    const jobId = action === "send" ? (body as WakeUp[])[0]!.job : item.pk.slice("job#".length);
    const key = `${process.name} ${jobId}`;
    const change = action === "send" ? -(body as WakeUp[]).length : Number(isSweep);
    const left = (this.allowances.get(key) ?? (isSweep ? this.world.platform.policy.capacity : 1)) + change;
    this.allowances.set(key, left);
    const wakesWideStage = isSweep && this.world.job(jobId)?.stages.some(({ shards }) => shards > 10);
    if (left < 0 && !this.changers.has(process) && !wakesWideStage) {
      this.violate("messages don't multiply", `${process.name} sent ${-left} too many wake-ups.`);
    }
  }

  private checkObject(location: string, bytes: Uint8Array | undefined, process: Process): void {
    if (location.startsWith(OUTPUT)) return;
    if (!location.startsWith(WORK_FOLDER)) this.violate("nothing is left", `${location} would never expire.`);
    const { mostSkewMs } = this.storm;
    const isHeld = (this.leaseOf(process)?.until ?? 0) > this.world.time.now + mostSkewMs;
    if (!bytes) return void this.owed.delete(location);
    if (isHeld) this.owed.add(location);
    if (Buffer.compare(this.written.get(location) ?? bytes, bytes) !== 0) {
      this.violate("one holder", `${process.name} wrote other bytes over ${location}.`);
    }
    this.written.set(location, bytes);
  }

  private leaseOf({ wakeUp, name }: Process): ShardItem["lease"] {
    const lease = this.shard(wakeUp!.job, wakeUp!.stage, wakeUp!.shard)?.lease;
    return lease?.holder === name ? lease : undefined;
  }

  private shard(jobId: string, stage: number, shard: number): ShardItem | undefined {
    return this.items.get(idOf(shardKey(jobId, stage, shard))) as ShardItem | undefined;
  }
}
