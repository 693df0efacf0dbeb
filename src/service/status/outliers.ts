import type { ShardStatus } from "../job-service.js";

// The dashboard bundles this file, so it imports only types.

/** How many times the median a shard's time or size must be to stand out. */
export const OUTLIER_RATIO = 2;
/** Among quick shards, twice the median is only noise. */
const LEAST_EXCESS_MS = 1000;
/** A shard's first records say little about its whole. */
const LEAST_PROGRESS = 0.1;

/** The statistics by which shards' sizes are compared, the most telling first. */
export const sizeStatistics = ["bytesIn", "bytesOut", "recordsIn"] as const;
export type SizeStatistic = (typeof sizeStatistics)[number];

/** One shard's time or size. */
export interface Amount {
  readonly shard: number;
  readonly soFar: number;
  /** For an unfinished shard, projected from its progress once that is far enough. */
  readonly whole: number;
}

export interface Comparison {
  readonly amounts: readonly Amount[];
  /** Undefined until two shards have come far enough to be compared. */
  readonly median: number | undefined;
  /** The largest first. */
  readonly outliers: readonly Amount[];
}

/** By the time that shards have worked. Waits for a turn, a rate or a resume don't count. */
export function compareWork(shards: readonly ShardStatus[]): Comparison {
  return compare(shards, ({ workMs, runningMs = 0 }) => [workMs, workMs + runningMs], LEAST_EXCESS_MS);
}

export function compareSizes(shards: readonly ShardStatus[], statistic: SizeStatistic): Comparison {
  return compare(shards, ({ statistics: { [statistic]: size = 0 } }) => [size, size], 0);
}

function compare(
  shards: readonly ShardStatus[],
  measure: (shard: ShardStatus) => [committed: number, soFar: number],
  leastExcess: number,
): Comparison {
  const amounts: Amount[] = [];
  const known: number[] = [];
  for (const shard of shards) {
    const [committed, soFar] = measure(shard);
    const isKnown = shard.progress >= LEAST_PROGRESS;
    const whole = isKnown ? Math.max(soFar, committed / shard.progress) : soFar;
    amounts.push({ shard: shard.shard, soFar, whole });
    if (isKnown) known.push(whole);
  }
  if (known.length < 2) return { amounts, median: undefined, outliers: [] };
  const median = known.sort((a, b) => a - b)[Math.floor((known.length - 1) / 2)]!;
  const threshold = Math.max(median * OUTLIER_RATIO, median + leastExcess);
  const outliers = amounts.filter(({ whole }) => whole > threshold).sort((a, b) => b.whole - a.whole);
  return { amounts, median, outliers };
}
