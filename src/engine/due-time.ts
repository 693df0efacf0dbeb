import type { JobItem, StageRecord } from "./items.js";
import { activeStage } from "./job-transitions.js";
import type { Ledger } from "./ledger.js";
import type { SliceTiming } from "./slice-timing.js";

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

  /** Makes the slice due if its job has been paused, cancelled or changed, or has failed. It never rejects. */
  async heed(ledger: Ledger, job: JobItem, stage: StageRecord): Promise<void> {
    const latest = await ledger.job(job.id).catch(() => job);
    if (!latest || activeStage(latest)?.id !== stage.id || latest.changedAt !== job.changedAt)
      this.bringToNow();
  }
}
