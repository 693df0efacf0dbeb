import { ThrottledError } from "../../../src/core/errors.js";
import { currentStage } from "../../../src/engine/job-transitions.js";
import { kindOf } from "../../../src/plan/stage-kinds.js";
import { Conditions, type Request } from "../world/conditions.js";
import type { World } from "../world/world.js";
import { OUTPUT } from "./scene.js";

/** After these, no job needs the sweeper. Each has the number of times that it is likelier than the least. */
const HARMLESS = {
  "doubled message": 10,
  "late message": 10,
  "reordered message": 20,
  "slow reply": 2,
  "short page": 8,
  "broken read": 6,
  "damaged read": 6,
  "stalled read": 4,
  "user code throws": 15,
  "user code overruns": 10,
  retryAfter: 20,
  pause: 1,
  resume: 1,
  cancel: 0.5,
  clean: 0.5,
  "settings changed": 1,
  "start repeated": 0.3,
};
const LOSSY = {
  crash: 2,
  "holder outlives its lease": 2,
  "lost message": 8,
  "write lands, but reports failure": 5,
  "write lands after its failure": 3,
  "write lands again, much later": 3,
  "process and its clock stop": 3,
  "runner is lost": 0.5,
  "request fails": 2,
  throttling: 2,
  outage: 0.3,
  "user code always fails": 10,
  "input changes": 0.2,
};
const WEIGHTS = { ...HARMLESS, ...LOSSY };
export type Fault = keyof typeof WEIGHTS;
export const FAULTS = [...Object.keys(WEIGHTS), "clock skew"];

/** Marks the errors that the simulation itself causes. */
export const INJECTED = "injected";
const STAGES = ["plan", "map", "reduce", "collect", "publish", "manifest"];
/** Output pieces are copied without being read, so they carry no checksum. */
const HAS_CHECKSUM =
  /\.(run|checkpoint|manifest|plan|files|publication|boundaries|list|sample|mapped|run-index)$/;

/**
 * The faults of one seed. Each seed has only some kinds, so that no kind hides another, and a budget, so that the
 * storm ends and every job has to. Some storms wait for a stage, or the last stages would seldom meet one.
 */
export class Storm extends Conditions {
  readonly struck: Record<string, number> = {};
  /** Whether only faults that lose no wake-up can occur. */
  readonly isHarmless: boolean;
  readonly mostSkewMs: number;
  lastStruckAt: number;
  readonly watchers: ((fault: Fault) => void)[] = [];
  private readonly chances = new Map<Fault, number>();
  private budget: number;
  private awaitedStage: string | undefined;
  private outage: { service: string; until: number; throttles: boolean } | undefined;

  /** Writes to the output that are still on their way, with the job of each and its chance to land at a change. */
  private readonly delayed = new Map<() => void, { job: string | undefined; chance: number }>();

  constructor(
    private readonly world: World,
    jobId: string,
    /** Whether jobs replace each other's output, which is when a repeated write has the most to spoil. */
    isContested: boolean,
  ) {
    super(world.time, world.dice);
    const { dice } = world;
    this.isHarmless = dice.chance(0.25);
    this.mostSkewMs = dice.pick([0, 0, 2_000, 90_000]);
    this.awaitedStage = dice.chance(0.45)
      ? dice.pick([...STAGES, "publish", "manifest", "manifest"])
      : undefined;
    this.budget = dice.between(2, 20);
    this.lastStruckAt = world.time.now;
    const rate = this.awaitedStage ? dice.pick([0.01, 0.04]) : dice.pick([0.002, 0.005, 0.015]);
    const share = dice.pick([0.15, 0.4, 0.8]);
    for (const [fault, weight] of Object.entries(this.isHarmless ? HARMLESS : WEIGHTS)) {
      if (dice.chance(share)) this.chances.set(fault as Fault, weight * rate);
    }
    if (isContested && !this.isHarmless) this.chances.set("write lands again, much later", 0.015);
    if (this.mostSkewMs > 0) this.struck["clock skew"] = 1;
    // A late write does the most harm in the midst of a later job's swap, which chance alone would seldom hit.
    world.on("object", (location, _bytes, process) => {
      if (!location.startsWith(OUTPUT)) return;
      for (const [land, { job, chance }] of this.delayed) {
        if (job !== process.wakeUp?.job && dice.chance(chance)) world.time.after(0, land);
      }
    });
    world.on("item", () => {
      const job = this.awaitedStage && world.job(jobId);
      const stage = job && currentStage(job);
      // A job may not have the awaited stage, so a later one will do.
      const kind = stage && kindOf(stage);
      const isLate = STAGES.indexOf(kind ?? "") >= STAGES.indexOf(this.awaitedStage!);
      if (kind && isLate) this.awaitedStage = undefined;
    });
  }

  end(): void {
    this.budget = 0;
  }

  strikes(fault: Fault, odds = 1): boolean {
    const chance = odds * (this.chances.get(fault) ?? 0);
    if (!chance || this.budget === 0 || this.awaitedStage || !this.dice.chance(chance)) return false;
    this.budget--;
    this.struck[fault] = (this.struck[fault] ?? 0) + 1;
    this.lastStruckAt = this.time.now;
    for (const watcher of this.watchers) watcher(fault);
    return true;
  }

  override deliveries(): number[] {
    const { dice } = this;
    if (this.strikes("lost message")) return [];
    if (this.strikes("late message")) return [dice.between(5_000, 300_000)];
    if (this.strikes("reordered message")) return [dice.between(50, 1_000)];
    const copies = super.deliveries();
    if (this.strikes("doubled message")) copies.push(dice.between(10, dice.pick([30, 400, 100_000])));
    return copies;
  }

  override skewMs(): number {
    return this.mostSkewMs && this.dice.between(-this.mostSkewMs, this.mostSkewMs);
  }

  override pageSize(asked: number): number {
    return this.strikes("short page") ? 1 : asked;
  }

  override carry<T>(request: Request, perform: () => Promise<T>): Promise<T> {
    const { dice, time } = this;
    const { process, service } = request;
    if (this.strikes("outage")) {
      this.outage = { service, until: time.now + dice.between(500, 40_000), throttles: dice.chance(0.5) };
    }
    if (this.outage?.service === service && this.outage.until > time.now) {
      return this.refuse(request, this.outage.throttles);
    }
    if (this.strikes("request fails")) return this.refuse(request, false);
    if (this.strikes("throttling")) return this.refuse(request, true);
    // Few requests touch the output folder, and they are the ones that can lose data.
    const odds = request.target.startsWith(OUTPUT) && request.writes ? 5 : 1;
    const isApart = process.site !== this.world.siteOf(undefined);
    if (isApart && this.strikes("runner is lost", odds ** 2)) {
      process.site.isLost = true;
      if (dice.chance(0.5)) super.carry(request, perform).catch(() => {});
      return process.crash();
    }
    if (this.strikes("crash", odds)) {
      if (dice.chance(0.5)) super.carry(request, perform).catch(() => {});
      return process.crash();
    }
    if (process.role === "slice" && this.strikes("holder outlives its lease", odds)) {
      process.freeze(dice.between(50_000, dice.pick([70_000, 200_000, 1_200_000])));
    } else if (this.strikes("slow reply")) {
      process.freeze(dice.between(100, 5_000));
    }
    const reply =
      (request.writes ? this.spoilWrite(request, perform, odds) : this.spoilRead(request, perform)) ??
      super.carry(request, perform);
    // Nothing about an output may depend on a lease.
    if (request.target.startsWith(OUTPUT) && this.strikes("process and its clock stop")) {
      time.after(0, () => process.suspend(dice.between(100_000, 400_000)));
    }
    return reply;
  }

  private spoilWrite<T>(request: Request, perform: () => Promise<T>, odds: number): Promise<T> | undefined {
    const { service, action, target } = request;
    if (this.strikes("write lands, but reports failure")) {
      // The SDK's own retry of a conditional write that went through finds the condition false.
      const denies = (action === "put" || action === "replace") && this.dice.chance(0.5);
      return super.carry(request, async () => {
        await perform();
        if (denies) return (action === "put" ? false : undefined) as T;
        throw new Error(`The reply was lost (${INJECTED}).`);
      });
    }
    if (this.strikes("write lands after its failure", odds)) {
      this.landLater(request, perform);
      return this.refuse(request, false);
    }
    // The SDK gave up on a first try, and its second succeeded. It never repeats a create, and a repeated draft is
    // another upload, of which nobody hears.
    const mayRepeat =
      service === "objects" && target.startsWith(OUTPUT) && action !== "create" && action !== "draft";
    const isVisible = !target.includes("/_shardline/");
    if (mayRepeat && this.strikes("write lands again, much later", isVisible ? 6 * odds : odds))
      this.landLater(request, perform);
    return undefined;
  }

  private landLater({ process, target }: Request, perform: () => Promise<unknown>): void {
    const land = (): void => {
      if (this.delayed.delete(land)) perform().catch(() => {});
    };
    const isToOutput = target.startsWith(OUTPUT);
    const delay = this.dice.between(
      1,
      this.dice.pick(isToOutput ? [200, 100_000, 1_200_000, 1_200_000] : [200, 100_000]),
    );
    if (!isToOutput) return void this.time.after(delay, () => perform().catch(() => {}));
    this.delayed.set(land, { job: process.wakeUp?.job, chance: this.dice.pick([0.3, 0.05, 0, 0]) });
    this.time.after(delay, land);
  }

  private spoilRead<T>(request: Request, perform: () => Promise<T>): Promise<T> | undefined {
    const { dice } = this;
    if (request.action !== "read") return undefined;
    if (this.strikes("broken read")) return this.refuse(request, false);
    if (this.strikes("stalled read")) {
      const stall = request.process.sleep(dice.pick([2_000, 100_000]), request.signal);
      return stall.then(() => super.carry(request, perform));
    }
    if (!HAS_CHECKSUM.test(request.target) || !this.strikes("damaged read")) return undefined;
    return super.carry(request, async () => {
      const bytes = (await perform()) as Uint8Array;
      bytes[dice.between(0, bytes.length - 1)]! ^= 1 << dice.between(0, 7);
      return bytes as T;
    });
  }

  private refuse<T>(request: Request, throttles: boolean): Promise<T> {
    const message = `The ${request.service} service refused (${INJECTED}).`;
    return super.carry(request, () =>
      Promise.reject(throttles ? new ThrottledError(message) : new Error(message)),
    );
  }
}
