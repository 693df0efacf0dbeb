import type { Slice, Wait } from "../engine/program.js";
import { settingsIn } from "../plan/spec.js";
import { Postponed, RateLimit } from "./rate-limit.js";

/** The most records between two looks at the clock. */
const LONGEST_STRIDE = 64;
/** A loop that never waits would starve uploads, prefetches and timers. */
const YIELD_EVERY_MS = 8;
const REPORT_EVERY_MS = 200;
/** Each booking of the job's rate covers this share of a second. */
const BOOKINGS_PER_SECOND = 10;

/**
 * The one place that decides when a slice is due. Every record loop asks it before each record:
 *
 *     if (!pacer.admits(1) && !(await pacer.admitsAfterPause(1))) return;
 *
 * The first call is a few comparisons, so that a synchronous worker pays for no promise. While records are quick,
 * it reads the clock only once in many.
 */
export class Pacer {
  /** Records admitted in this slice. */
  records = 0;
  /** The same, without the latest admission. */
  recordsBeforeLast = 0;
  /** Lets a loop overrule the slice's own due time, as one with calls in flight does. */
  adjustDue: ((isDue: boolean, now: number) => boolean) | undefined;
  private readonly maxRecords: number;
  private readonly rate: RateLimit | undefined;
  private readonly booking: number;
  private permits: number;
  /** When the next slice may start, if the rate ended this one. */
  private notBefore: number | undefined;
  private lookAt = 1;
  private stride = 1;
  private lookedAt: number;
  private yieldedAt: number;
  private reportedAt: number;

  /** `largestWeight` is the most records that one admission will ask for, or 0 if `recordsPerSecond` doesn't apply. */
  constructor(
    private readonly slice: Slice,
    largestWeight: number,
    private readonly progress: () => number,
    endAfter = Number.POSITIVE_INFINITY,
  ) {
    const { sliceRecords = Number.POSITIVE_INFINITY, recordsPerSecond } = settingsIn(slice);
    const wanted = Math.min((recordsPerSecond ?? 0) / BOOKINGS_PER_SECOND, sliceRecords);
    this.maxRecords = Math.min(sliceRecords, endAfter);
    this.rate =
      recordsPerSecond && largestWeight > 0 ? new RateLimit(slice, "records", recordsPerSecond) : undefined;
    this.booking = Math.ceil(wanted / largestWeight) * largestWeight;
    this.permits = this.rate ? 0 : Number.POSITIVE_INFINITY;
    this.lookedAt = this.yieldedAt = this.reportedAt = slice.clock.now();
  }

  get waitMs(): number {
    return this.rate?.waitMs ?? 0;
  }

  /** Call it before any hook. False if the job's rate leaves no room for a first record yet. */
  async start(): Promise<boolean> {
    return this.rate === undefined || this.book();
  }

  /** False means only that the loop must call `admitsAfterPause`. */
  admits(weight: number): boolean {
    if (this.records + weight > this.permits || (this.records >= this.lookAt && !this.look())) return false;
    this.recordsBeforeLast = this.records;
    this.records += weight;
    return true;
  }

  /** Lets I/O and timers run, and waits for the job's rate. False if the slice is due. */
  async admitsAfterPause(weight: number): Promise<boolean> {
    const { clock, scratch } = this.slice;
    await clock.sleep(0);
    scratch.signal.throwIfAborted();
    const now = clock.now();
    this.yieldedAt = now;
    if (now - this.reportedAt >= REPORT_EVERY_MS) {
      this.reportedAt = now;
      this.slice.reportProgress(this.progress(), this.records);
    }
    if (this.records > 0 && this.isOver(now)) return false;
    if (this.records + weight > this.permits && !(await this.book())) return false;
    this.recordsBeforeLast = this.records;
    this.records += weight;
    return true;
  }

  /** For a loop that has no rate, and lets I/O run by itself. False if the slice is due. */
  admitsWithoutPause(): boolean {
    if (this.records >= this.lookAt && !this.look() && this.isOver(this.lookedAt)) return false;
    this.records++;
    return true;
  }

  /** For a loop that has no record to ask about, such as one whose reader is still searching. */
  isDue(): boolean {
    return this.isDueAt(this.slice.clock.now());
  }

  /** Reads the clock before the next record. An async call may take any time, however quick those before it were. */
  lookNext(): void {
    this.lookAt = this.records;
  }

  /** When the next slice may start. `heldUntil` is what the loop asks for, apart from the rate. */
  nextStart(heldUntil?: number): Wait {
    const { slice, notBefore } = this;
    if (notBefore === undefined) return { notBefore: heldUntil };
    if (heldUntil && heldUntil > slice.clock.now()) return { notBefore: Math.max(heldUntil, notBefore) };
    return { notBefore, awaitedRate: settingsIn(slice).recordsPerSecond };
  }

  /** Gives back what was booked of the job's rate and not used. */
  async finish(): Promise<void> {
    if (this.rate && this.permits > this.records) await this.rate.giveBack(this.permits - this.records);
  }

  /** Whether the loop may go straight on. */
  private look(): boolean {
    const now = this.slice.clock.now();
    this.stride = now - this.lookedAt <= 1 ? Math.min(this.stride * 2, LONGEST_STRIDE) : 1;
    this.lookedAt = now;
    this.lookAt = Math.min(this.records + this.stride, this.maxRecords);
    return now - this.yieldedAt < YIELD_EVERY_MS && !this.isOver(now);
  }

  private isOver(now: number): boolean {
    return this.records >= this.maxRecords || this.isDueAt(now);
  }

  private isDueAt(now: number): boolean {
    const isDue = this.slice.isDue(now);
    return this.adjustDue ? this.adjustDue(isDue, now) : isDue;
  }

  private async book(): Promise<boolean> {
    try {
      await this.rate!.take(this.booking);
      this.permits += this.booking;
      return true;
    } catch (error) {
      if (!(error instanceof Postponed)) throw error;
      this.notBefore = error.until;
      return false;
    }
  }
}
