import { type FormattedItem, jobKey } from "../engine/items.js";
import type { Slice } from "../engine/program.js";
import { settingsIn } from "../plan/spec.js";

/** A wait up to this long is slept. A longer one ends the slice and becomes a delayed wake-up. */
const LONGEST_SLEEP_MS = 500;
/** A shard that is told to wait for hours asks again this often, since bookings may be given back or worked off sooner. */
const LONGEST_POSTPONEMENT_MS = 60_000;
/** About how many times a second, in the whole job, a waiting shard asks again. */
const ASKS_PER_SECOND = 8;

/** Not an error: the slice must stop here, and may go on at `until`. */
export class Postponed {
  constructor(readonly until: number) {}
}

interface AllowanceItem extends FormattedItem {
  readonly perSecond: number;
  /** The allowance is spoken for until then. */
  readonly freeAt: number;
}

/**
 * A job-wide allowance of so many units a second, kept in one item. Shards book consecutive stretches of
 * time on it, so the rate holds however many of them are running.
 */
export class RateLimit {
  /** Time spent booking and sleeping. */
  waitMs = 0;

  constructor(
    private readonly slice: Slice,
    private readonly name: string,
    private readonly perSecond: number,
  ) {}

  /** Resolves when the units may be used. If that is too far off, it throws `Postponed` with nothing booked. */
  async take(
    units: number,
    longestWaitMs = LONGEST_SLEEP_MS,
    signal = this.slice.scratch.signal,
  ): Promise<void> {
    const { clock } = this.slice;
    const askedAt = clock.now();
    let startAt = 0;
    const booked = await this.move((freeAt, now) => {
      startAt = freeAt;
      return freeAt - now > longestWaitMs ? undefined : freeAt + this.timeFor(units);
    });
    if (!booked) throw new Postponed(this.comeBackAt(startAt));
    if (startAt > clock.now()) await clock.sleep(startAt - clock.now(), signal);
    this.waitMs += clock.now() - askedAt;
  }

  async giveBack(units: number): Promise<void> {
    await this.move((freeAt, now) => (freeAt > now ? freeAt - this.timeFor(units) : undefined));
  }

  private timeFor(units: number): number {
    return (units * 1000) / this.perSecond;
  }

  private comeBackAt(freeAt: number): number {
    const { clock, random, stage } = this.slice;
    const waiting = Math.min(stage.shards, settingsIn(this.slice).maxConcurrency ?? stage.shards);
    const spread = ((waiting - 1) * 2000 * random.fraction()) / ASKS_PER_SECOND;
    return Math.min(freeAt, clock.now() + LONGEST_POSTPONEMENT_MS) + spread;
  }

  private async move(change: (freeAt: number, now: number) => number | undefined): Promise<boolean> {
    const { job, ledger, clock } = this.slice;
    const { perSecond } = this;
    const key = { pk: jobKey(job.id).pk, sk: `rate#${encodeURIComponent(this.name)}` };
    const { changed } = await ledger.update<AllowanceItem>(key, (item) => {
      const now = clock.now();
      // What was booked at another rate is worked off at this one.
      const backlog = item ? (Math.max(0, item.freeAt - now) * item.perSecond) / perSecond : 0;
      const freeAt = change(now + backlog, now);
      return freeAt === undefined ? undefined : { ...key, expiresAt: job.expiresAt, perSecond, freeAt };
    });
    return changed;
  }
}
