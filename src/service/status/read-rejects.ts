import pMap from "p-map";
import type { JobItem } from "../../engine/items.js";
import type { Ledger } from "../../engine/ledger.js";
import { type RejectSamplesItem, samplesPartition } from "../../plan/reject-samples.js";
import type { Page, RejectedRecord } from "../job-service.js";
import { uncommittedRejectsOf } from "./describe-job.js";
import { invalidCursor } from "./read-logs.js";

/** Each costs a read of its shard's item too. */
const SHARDS_PER_PAGE = 100;

/** A cursor is an item's sort key, and the number of the sample to start at. */
export async function readRejects(
  ledger: Ledger,
  job: JobItem,
  cursor: string | undefined,
  limit: number,
): Promise<Page<RejectedRecord>> {
  const [, from = "0", first = "0"] =
    /^(shard#\d+#\d+|0)\.(\d{1,16})$/.exec(cursor ?? "0.0") ?? invalidCursor();
  const page = await ledger.query<RejectSamplesItem>({
    pk: samplesPartition(job),
    from,
    limit: Math.min(limit + 1, SHARDS_PER_PAGE),
  });
  const shards = await pMap(page.items, ({ stage, shard }) => ledger.shard(job, stage, shard), {
    concurrency: 16,
  });
  const items: RejectedRecord[] = [];
  for (const [index, { sk, samples, turn }] of page.items.entries()) {
    const shard = shards[index]!.item;
    if (!shard) continue;
    const committed = shard.statistics.rejected ?? 0;
    const isOfLastAttempt = turn === shard.turn - 1;
    const end = committed + (isOfLastAttempt ? uncommittedRejectsOf(job, shard) : 0);
    for (const { number, place, reason } of samples) {
      if (number >= end || (sk === from && number < Number(first))) continue;
      if (items.length === limit) return { items, next: `${sk}.${number}` };
      items.push({ stage: shard.stage, shard: shard.shard, place, reason, committed: number < committed });
    }
  }
  const last = page.next === undefined ? undefined : page.items.at(-1);
  return { items, next: last && `${last.sk}.${Number.MAX_SAFE_INTEGER}` };
}
