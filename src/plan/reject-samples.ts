import type { ItemKey } from "../core/state-store.js";
import { type FormattedItem, type JobItem, type StageRecord, shardKey } from "../engine/items.js";

/** `number` counts a shard's rejected records from 0. */
export type RejectSample = { readonly number: number; readonly place: string; readonly reason: string };

/**
 * A shard's first rejected records. They are in the state store because the API may read neither temporary objects nor
 * outputs, and apart from the shard's item because every slice and every status pays for that item's size.
 *
 * An attempt writes its samples before its commit, in place of any that failed attempts left. So those numbered below
 * the shard's committed count of rejects are exactly the committed ones.
 */
export interface RejectSamplesItem extends FormattedItem {
  readonly stage: number;
  readonly shard: number;
  /** That of the attempt which wrote the item. One that has lost its lease must not overwrite a later one's. */
  readonly turn: number;
  readonly samples: readonly RejectSample[];
}

export function samplesPerShard({ shards }: StageRecord): number {
  return Math.max(10, Math.min(100, Math.floor(2000 / shards)));
}

export function samplesPartition({ id, run }: JobItem): string {
  return `rejects#${id}#${run}`;
}

export function samplesKey(job: JobItem, stage: number, shard: number): ItemKey {
  return { pk: samplesPartition(job), sk: shardKey(job.id, stage, shard).sk };
}
