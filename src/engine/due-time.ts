import type { Clock } from "../core/ports.js";
import type { JobItem, StageRecord } from "./items.js";
import { activeStage } from "./job-transitions.js";
import type { Ledger } from "./ledger.js";
import { type SliceTiming, sliceMs } from "./slice-timing.js";

/** How often a slice that is longer than usual reads its job's item. */
export const WATCH_EVERY_MS = 5000;

/** When one attempt's slice should commit. */
export class DueTime {
  private dueAt: number;
  private latestDueAt: number;

  constructor(timing: SliceTiming) {
    this.dueAt = timing.dueAt;
    this.latestDueAt = timing.latestDueAt;
  }

  hasCome(now: number): boolean {
    return now >= this.dueAt;
  }

  /** By default, as far as the slice's timeout safely allows. */
  putOff(ms = Number.POSITIVE_INFINITY): void {
    this.dueAt = Math.min(this.dueAt + ms, this.latestDueAt);
  }

  /** Nothing can put it off again. */
  bringToNow(): void {
    this.dueAt = this.latestDueAt = Number.NEGATIVE_INFINITY;
  }

  /** Makes a long slice due once its job is paused, cancelled or changed, or has failed. It ends with `signal`. */
  async watch(
    ledger: Ledger,
    clock: Clock,
    job: JobItem,
    stage: StageRecord,
    signal: AbortSignal,
  ): Promise<void> {
    if (this.dueAt - clock.now() <= sliceMs({})) return;
    for (;;) {
      await clock.sleep(WATCH_EVERY_MS, signal);
      const latest = await ledger.job(job.id).catch(() => job);
      if (!latest || activeStage(latest)?.id !== stage.id || latest.changedAt !== job.changedAt) {
        return this.bringToNow();
      }
    }
  }
}
