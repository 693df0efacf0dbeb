import { sumTallies, type Tally } from "../../core/tally.js";
import type { JobItem, StageRecord } from "../../engine/items.js";
import { kindOf } from "../../plan/stage-kinds.js";
import { bytesOf, stocksOf } from "../../plan/temporary-objects.js";
import { storageUsage } from "../cost/prices.js";

/** The temporary objects that a job's commits have named: the bytes still kept, and their storage until the job ended. */
export function temporaryStorage(
  job: JobItem,
  statisticsOf: (stage: StageRecord) => Tally,
  now: number,
): { readonly bytes: number; readonly usage: Tally } {
  const until = job.endedAt ?? now;
  // A closing stage that was given up has no statistics.
  const isCleaned = job.closing.some((stage) => kindOf(stage) === "clean" && stage.statistics);
  let bytes = 0;
  const usage = stocksOf(job).map((stock) => {
    const { maker, discarder } = stock;
    const size = bytesOf(stock, statisticsOf(maker));
    const goneAt = discarder?.startedAt;
    if (goneAt === undefined && !isCleaned) bytes += size;
    const halfMadeAt = ((maker.startedAt ?? until) + (maker.endedAt ?? until)) / 2;
    return storageUsage(size, Math.max(0, (goneAt ?? until) - halfMadeAt) / 1000);
  });
  return { bytes, usage: sumTallies(usage) };
}
