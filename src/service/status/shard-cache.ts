import type { Clock } from "../../core/ports.js";
import type { JobItem, ShardItem } from "../../engine/items.js";
import { currentStage } from "../../engine/job-transitions.js";
import type { Ledger } from "../../engine/ledger.js";

export type Shards = readonly (ShardItem | undefined)[];

const SMALLEST_CACHED = 500;

/**
 * A status reads every shard of the current stage. For a large running stage the answer is kept for a
 * millisecond a shard, so that someone watching can't use up the read capacity that the job itself needs.
 */
export class ShardCache {
  private readonly kept = new Map<string, { until: number; shards: Shards }>();

  constructor(
    private readonly ledger: Ledger,
    private readonly clock: Clock,
  ) {}

  async currentShards(job: JobItem): Promise<Shards> {
    const stage = currentStage(job);
    if (!stage) return [];
    for (const [key, { until }] of this.kept) if (until <= this.clock.now()) this.kept.delete(key);
    const key = `${job.version}#${stage.id}`;
    const kept = this.kept.get(key);
    if (kept) return kept.shards;
    const shards = await this.ledger.allShards(job, stage);
    if (stage.shards >= SMALLEST_CACHED)
      this.kept.set(key, { until: this.clock.now() + stage.shards, shards });
    return shards;
  }
}
